/*
 * One open run. A thread reads and decodes its source, and another applies the items to the newest
 * model, so that neither a network nor a disk ever holds up the window.
 */
#pragma once

#include "viewer/data/history.h"
#include "viewer/data/ledger.h"
#include "viewer/data/plot.h"
#include "viewer/data/snapshots.h"

#define RUN_DEFAULT_MIB 256
#define RUN_SLICE_ITEMS 1024 /* applied for each taking of the lock */

typedef enum {
    RUN_OPENING,
    RUN_LOADING,
    RUN_LIVE,
    RUN_RECONNECTING,
    RUN_INTERRUPTED, /* its producer is away */
    RUN_COMPLETE,
    RUN_STOPPED, /* by the user, part of the way */
    RUN_FULL,    /* a collector's run, of which it holds as much as `memory_bytes` allows */
    RUN_FAILED,
} RunState;

typedef struct {
    const char *key_file;
    gboolean insecure;
    gboolean patient;      /* keep trying a collector that cannot be reached */
    uint64_t memory_bytes; /* for batches and snapshots, and as much again for what ended */
    uint64_t from_time_ns; /* as in PgSourceOptions */
} RunOptions;

typedef struct {
    /* These never change. */
    char *source;
    History *history;

    /* Read these between run_lock() and run_unlock(). */
    RunState state;
    char *name;    /* the source as it names itself, or NULL */
    char *message; /* about the state, or NULL */
    char *damage;  /* or NULL */
    GError *error; /* of RUN_FAILED */
    double progress;
    gboolean caught_up;
    gboolean has_complained; /* the program has printed why it cannot be opened */
    gboolean is_held;        /* set it, and neither the model nor the state changes any more */
    PgModel *head;           /* NULL until the source is open; the same goes for `ledger` */
    uint64_t position;       /* of `head` */
    uint64_t origin_ns;      /* the time that is shown as 0 */
    uint64_t start_ns;       /* the earliest moment that can be shown */
    uint64_t checkpoint_ns;  /* of `checkpoint` */
    gboolean has_earlier;    /* the collector has what came before that */
    Ledger *ledger;
    GPtrArray *checkpoint; /* the Pagein__Frames that come before position 0 */
    PgModel *cursor;       /* where seek_cursor() last went, or NULL */
    uint64_t cursor_position;
    Snapshots *snapshots;

    GMutex plot_lock;
    Plot *plot; /* of the whole run; NULL until it has an item */

    struct RunPrivate *inner;
} Run;

/* For the start of a program that opens runs. */
void run_tune_allocator(void);

/* `changed` is called from the main loop, at most 30 times a second, until run_close(). */
Run *run_open(const char *source, const RunOptions *options, void (*changed)(void *), void *data);
void run_close(Run *run);

/* Has another function called in its place. */
void run_set_listener(Run *run, void (*changed)(void *), void *data);

Run *run_ref(Run *run);
void run_unref(Run *run);

/* A fair lock, which no worker holds for long. It does not nest. */
void run_lock(Run *run);
void run_unlock(Run *run);

/* Whether `changed` is about to be called. */
gboolean run_has_news(const Run *run);

/* Reads no more, and keeps what has come. */
void run_stop(Run *run);

/* Frees a model from its budget, to replay what the head has already been through. */
void run_trust_replay(PgModel *model);
