/* What the model tells its observers of each item that it applies. */
#pragma once

#include "lib/model/process.h"
#include "lib/recording/item.h"

typedef enum {
    /* An address of the item's process may now lie in another mapping, or have another name. */
    PG_CHANGED_ADDRESSES = 1 << 0,
    /* The item's process has started, or has a new pid, command, name or cgroup. */
    PG_CHANGED_PROCESS = 1 << 1,
    /* A process or a file that the model knew already may now be called something else. */
    PG_CHANGED_NAMES = 1 << 2,
    /* A file has a new symbol, which may name an address of any process. */
    PG_CHANGED_SYMBOLS = 1 << 3,
    /* A thread of the item's process has started, has a new name, or has ended. */
    PG_CHANGED_THREADS = 1 << 4,
} PgChanges;

/* The parts of a filter that an item can fail. */
typedef enum {
    PG_OTHER_TIME = 1 << 0,
    PG_OTHER_PROCESS = 1 << 1,
    PG_OTHER_MAPPING = 1 << 2,
    PG_OTHER_KIND = 1 << 3, /* This stands for the kind and for the cause. */
    PG_OTHER_THREAD = 1 << 4,
} PgLeftOut;

/* A step, and all that it points to, lasts only until the observer returns. */
typedef struct {
    const struct PgModel *model; /* It has applied the item. */
    const PgItem *item;
    const PgItem *next;       /* The item that follows at once, or NULL if that is not known. */
    const PgProcess *process; /* It is NULL if the item belongs to no address space. */
    PgChanges changes;
    /* If a note has emptied a range of pages, this is the mapping at its start, or else NULL. */
    const PgMapping *vacated;
    /* A fault has copied this many pages, which the process had shared since a fork. */
    uint32_t copied_pages;
    PgLeftOut left_out; /* It is 0 unless a filter leaves the item out. */
    /*
     * `weight` is the number of times that the item counts. It is 0 if the item is left out, and
     * for an event on a page that is there only because of Valgrind.
     */
    uint64_t weight;
} PgStep;

/* A living process has begun or ceased to hold a resident page. */
typedef struct {
    const PgProcess *process;
    uint64_t table_index; /* pg_aliases_reverse() turns this into the page's index by address. */
    uint64_t frame;       /* It is 0 if it is not known. */
    int change;           /* It is 1 or -1. */
    gboolean is_alone;    /* No other page holds the frame, so the resident memory has changed. */
} PgHold;

/* Each function of an observer may be NULL. None is called for the items of a checkpoint. */
typedef struct {
    void (*step)(void *data, const PgStep *step);
    /*
     * An event has put one page into another state, frame or slot. This comes before the event's
     * step. The page may be any process's, since an event on a frame changes all that map it. A
     * note changes whole ranges of its own process, and is not reported page by page.
     */
    void (*page_changed)(void *data, const PgProcess *process, PgPage before, PgPage after);
    /*
     * This is told of every change to what is resident, by an event or by a note, before the item's
     * step. It is not told of the page of zeroes. A forked child begins to hold a page only once
     * either process changes the page, or the model is settled.
     */
    void (*hold_changed)(void *data, const PgHold *hold);
    /* A frame of a source has been played. FALSE stops the replay, which then succeeds. */
    gboolean (*frame)(void *data, const Pagein__Frame *frame);
    void *data;
} PgObserver;
