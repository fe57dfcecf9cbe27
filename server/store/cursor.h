/* Reads a stored run a little at a time, so that no transaction has to stay open. */
#pragma once

#include "server/store/store.h"

typedef struct {
    uint64_t batch_count; /* the batches that were read, or that the checkpoint stands for */
    uint64_t next_part;   /* the checkpoint's next part, if reading starts with a checkpoint */
    uint64_t part_count;
    uint64_t events_before; /* the events before where reading started, with those in gaps */
} Cursor;

/*
 * Returns a cursor at the last checkpoint up to `time_ns`. If there is none, or if `time_ns` is 0,
 * the cursor is at the earliest place that the store still has.
 */
Cursor cursor_at_time(Database *database, const Run *run, uint64_t time_ns);

/*
 * Returns a cursor at the last checkpoint that stands for at most `batch_count` batches. If there
 * is none, the cursor is at the run's start.
 */
Cursor cursor_at_batch(Database *database, const Run *run, uint64_t batch_count);

/*
 * Appends the next encoded frames to `frames`, as GBytes, going no further than `last_batch`. Sets
 * `more` if it stopped short of that. Fails if what comes next has been removed.
 */
gboolean cursor_read(Cursor *cursor, Database *database, const Run *run, uint64_t last_batch,
                     GPtrArray *frames, gboolean *more, GError **error);

/* Appends the run's encoded RunEnd to `frames`, if the store has one. */
void cursor_read_end(Database *database, const Run *run, GPtrArray *frames);
