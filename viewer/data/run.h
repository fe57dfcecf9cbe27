/*
 * One open run. A thread reads and decodes its source, and another applies the items to the newest
 * model, so that neither a network nor a disk ever holds up the window.
 */
#pragma once

#include "viewer/data/history.h"
#include "viewer/data/ledger.h"
#include "viewer/data/plot.h"
#include "viewer/data/run_span.h"
#include "viewer/data/snapshots.h"
#include "viewer/data/trail.h"

#define RUN_DEFAULT_MIB 256
#define RUN_SLICE_ITEMS 1024 /* This many items are applied each time that the lock is taken. */

typedef enum {
    RUN_OPENING,
    RUN_LOADING,
    RUN_LIVE,
    RUN_RECONNECTING,
    RUN_INTERRUPTED, /* The run's producer is away. */
    RUN_COMPLETE,
    RUN_STOPPED, /* The user stopped the reading part of the way through. */
    RUN_FULL,    /* One part is held, which is as large as the options allow. */
    RUN_FAILED,
} RunState;

typedef struct {
    const char *key_file;
    gboolean insecure;
    gboolean patient; /* Keep trying a collector that cannot be reached. */
    /*
     * Batches and snapshots may take this much memory. In a run that is held in parts, what the
     * model keeps of the past, such as ended processes, may take as much again.
     */
    uint64_t memory_bytes;
    uint64_t from_time_ns; /* This has the same meaning as in PgSourceOptions. */
    RunSpan span;          /* If this has either end, it decides `from_time_ns`. */
} RunOptions;

typedef struct {
    /* These never change. */
    char *source;
    History *history;

    /* Read these between run_lock() and run_unlock(). */
    RunState state;
    char *name;    /* This is the source as it names itself, or NULL until it is open. */
    char *message; /* This explains the state, or is NULL. */
    char *damage;  /* This says how the source is damaged, or is NULL. */
    GError *error; /* This is the cause of RUN_FAILED. */
    double progress;
    gboolean caught_up;
    gboolean has_complained; /* The program has already printed why the run cannot be opened. */
    gboolean is_held; /* Once this is set, neither the model nor the state changes any more. */
    /* This is the newest model. It, `pass` and its results are NULL until the source is open. */
    PgModel *head;
    uint64_t position;      /* `head` has had this many items. */
    uint64_t origin_ns;     /* This is the time that is shown as 0. */
    uint64_t start_ns;      /* This is the earliest moment that can be shown. */
    uint64_t checkpoint_ns; /* This is the time of `checkpoint`. */
    gboolean has_earlier;   /* The source has what came before the checkpoint. */
    gboolean has_parts;     /* Another part can be fetched, from a collector or a long file. */
    RunPlace place;         /* This is where the options' span lies, or else all zeroes. */
    gboolean is_awaited;    /* The session has yet to go to that place. */
    PgPass *pass;           /* This follows the replay into `head`, and owns the results below. */
    Ledger *ledger;
    struct PgInquiry *inquiry;
    struct PgLevels *levels;
    GPtrArray *checkpoint; /* These are the Pagein__Frames that come before position 0. */
    PgModel *cursor;       /* This is the model where seek_cursor() last went, or NULL. */
    uint64_t cursor_position;
    Snapshots *snapshots;
    Trail *trail;

    GMutex plot_lock;
    Plot *plot; /* This plots the whole run. It is NULL until the run has an item. */

    struct RunPrivate *inner;
} Run;

/* Tunes malloc for decoding runs. A program that opens runs calls this once, at its start. */
void run_tune_allocator(void);

/*
 * Starts to read a source, and returns a new run at once. A failure shows later, as RUN_FAILED.
 * `changed` is called from the main loop, at most 30 times a second, until run_close().
 */
Run *run_open(const char *source, const RunOptions *options, void (*changed)(void *), void *data);
void run_close(Run *run);

/* Replaces the `changed` function and the data that run_open() was given. */
void run_set_listener(Run *run, void (*changed)(void *), void *data);

Run *run_ref(Run *run);
void run_unref(Run *run);

/* The run's lock is fair, and no worker holds it for long. It does not nest. */
void run_lock(Run *run);
void run_unlock(Run *run);

/* Returns whether `changed` is about to be called. */
gboolean run_has_news(const Run *run);

/* These two need the lock. A run's version rises whenever an analysis may have more to say. */
gboolean run_grows(const Run *run);
uint64_t run_version(const Run *run);

/* Stops reading the source, and keeps what has arrived. */
void run_stop(Run *run);

/* Lifts a model's memory budget, so that it can replay what the head has already been through. */
void run_trust_replay(PgModel *model);

/*
 * Plays the items from `first` up to `end` into a model that no other thread uses, after the run's
 * checkpoint if `first` is 0. It needs no lock.
 */
void run_replay(const Run *run, uint64_t first, uint64_t end, PgModel *model,
                const PgObserver *observer, GCancellable *cancel);
