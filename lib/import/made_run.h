/* The frames of a run that is being made from another tool's file, for its source to hand out. */
#pragma once

#include "lib/recording/batch_writer.h"

/* It must not move. */
typedef struct {
    PgBatchWriter *writer; /* for the items */
    GQueue frames;         /* each for pg_frame_free() */
} PgMadeRun;

void pg_made_run_init(PgMadeRun *run);
void pg_made_run_clear(PgMadeRun *run);

/* Queues a copy of the header, with a new id. */
void pg_made_run_begin(PgMadeRun *run, Pagein__RunHeader header);

/* Queues the last batch, and the run's end if nothing is missing. */
void pg_made_run_finish(PgMadeRun *run, gboolean is_whole);
