/* Queues the frames of a run that is made from another tool's file, for its source to hand out. */
#pragma once

#include "lib/recording/batch_writer.h"

/* A PgMadeRun must not move once it is initialised, because its writer points to it. */
typedef struct {
    PgBatchWriter *writer; /* The importer adds the run's items to this writer. */
    GQueue frames;         /* Whoever takes a frame from here frees it with pg_frame_free(). */
} PgMadeRun;

void pg_made_run_init(PgMadeRun *run);
void pg_made_run_clear(PgMadeRun *run);

/* Queues a copy of the header, with a new id. */
void pg_made_run_begin(PgMadeRun *run, Pagein__RunHeader header);

/*
 * Queues the last batch. If `is_whole` says that nothing is missing, it queues the run's end too.
 */
void pg_made_run_finish(PgMadeRun *run, gboolean is_whole);
