/* Reads a stored run a little at a time, so that no transaction has to stay open. */
#pragma once

#include "server/store/store.h"

typedef struct {
    uint64_t batch_count; /* that have been read, or that the checkpoint stands for */
    uint64_t next_part;   /* of the checkpoint, if reading starts with one */
    uint64_t part_count;
    uint64_t events_before; /* the place where reading started, with those in gaps */
} Cursor;

/* At the last checkpoint up to `time_ns`; failing that, or if it is 0, as early as possible. */
Cursor cursor_at_time(Database *database, const Run *run, uint64_t time_ns);

/* At the last checkpoint that stands for no more batches than these; failing that, at the start. */
Cursor cursor_at_batch(Database *database, const Run *run, uint64_t batch_count);

/*
 * Adds the next encoded frames, as GBytes, going no further than `last_batch`. Sets `more` if it
 * stopped short of that. Fails if what comes next has been removed.
 */
gboolean cursor_read(Cursor *cursor, Database *database, const Run *run, uint64_t last_batch,
                     GPtrArray *frames, gboolean *more, GError **error);

/* Adds the encoded RunEnd. */
void cursor_read_end(Database *database, const Run *run, GPtrArray *frames);
