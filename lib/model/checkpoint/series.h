/*
 * Follows a run for as long as it lasts, in bounded memory, and saves a checkpoint whenever it is
 * asked to. The collector, `pagein pull` and a reader's index of a file all make theirs this way.
 */
#pragma once

#include "lib/model/model.h"
#include "lib/recording/long_run.h"

/* A run gets a checkpoint this often by its own clock, as far as the next rule allows. */
#define PG_CHECKPOINT_INTERVAL_NS (15 * PG_MINUTE_NS)
/* A checkpoint is worth its room once the batches since the last one outweigh it this many times.
 */
#define PG_CHECKPOINT_SPAN_PER_SIZE 4

/* Read the fields of the first group freely. */
typedef struct {
    PgModel *model;
    uint64_t batch_count;
    uint64_t event_count; /* This includes the events of missing batches. */
    /* These describe the latest checkpoint that was played or saved, or else the run's start. */
    uint64_t checkpoint_ns;
    uint64_t checkpoint_bytes;
    uint64_t span_bytes; /* This is the size of the batches since then. */

    uint64_t limit_bytes;
    uint64_t fresh_bytes; /* This was the model's size when it was last restored. */
    const char *gap_cause;
} PgCheckpointSeries;

/*
 * Returns a new series, whose model may take `limit_bytes` unless PAGEIN_MEMORY_LIMIT is set. It
 * borrows `gap_cause`, which is the cause of the loss that it notes where batches are missing.
 */
PgCheckpointSeries *pg_series_new(const Pagein__RunHeader *header, uint64_t limit_bytes,
                                  const char *gap_cause);
void pg_series_free(PgCheckpointSeries *series);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgCheckpointSeries, pg_series_free)

/*
 * Plays a batch, or a part of the checkpoint from which the series starts, and ignores any other
 * frame. A batch that is missing or unreadable counts as lost. After a failure, the series can only
 * be freed.
 */
gboolean pg_series_play(PgCheckpointSeries *series, const Pagein__Frame *frame, GError **error);

/* Tells whether batches of this length and size call for a checkpoint after one of this size. */
static inline gboolean pg_checkpoint_is_due(uint64_t span_ns, uint64_t span_bytes,
                                            uint64_t checkpoint_bytes)
{
    return span_ns >= PG_CHECKPOINT_INTERVAL_NS &&
           span_bytes > PG_CHECKPOINT_SPAN_PER_SIZE * checkpoint_bytes;
}

gboolean pg_series_is_due(const PgCheckpointSeries *series);

/*
 * Returns a new array of a checkpoint's encoded parts, as pg_checkpoint_save() does. `file_offset`
 * is 0 except in an index. After a failure, the series can only be freed.
 */
GPtrArray *pg_series_save(PgCheckpointSeries *series, uint64_t file_offset, GError **error);

/* Returns a new array of the Pagein__Frames of such encoded parts. */
GPtrArray *pg_checkpoint_decode(const GPtrArray *parts, GError **error);
