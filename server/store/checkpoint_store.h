/* Keeps checkpoints in the store. */
#pragma once

#include "server/server.h"

/*
 * Checkpoints are close enough for retention to cut a run in about this many places, or more,
 * within each of --max-age and --max-size.
 */
#define CUTS_PER_LIMIT 8

typedef struct {
    GPtrArray *parts; /* encoded frames */
    uint64_t size_bytes;
    uint64_t batch_count;
    uint64_t event_count; /* includes the events in gaps */
    uint64_t time_ns;
    RunTail covered; /* the batches since the checkpoint before */
} NewCheckpoint;

/*
 * Adds a checkpoint to the store, and updates `run`. It also drops an older checkpoint that takes
 * more room than it is worth. Fails if the disk is full.
 */
gboolean checkpoint_store_add(Database *database, const Settings *settings, Run *run,
                              const NewCheckpoint *checkpoint, GError **error);

/*
 * Returns the time of the run's last checkpoint, or else of its start, on the run's own clock.
 * Returns UINT64_MAX if the run does not say when it started.
 */
uint64_t checkpoint_store_tail_start_ns(Database *database, const Run *run);
