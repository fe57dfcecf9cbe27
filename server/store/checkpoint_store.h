/* Checkpoints in the database. */
#pragma once

#include "server/server.h"

/* Retention can cut a run in at least about this many places within each of its limits. */
#define CUTS_PER_LIMIT 8

typedef struct {
    GPtrArray *parts; /* encoded frames */
    uint64_t batch_count;
    uint64_t event_count; /* with those in gaps */
    uint64_t time_ns;
    RunTail covered; /* the batches since the checkpoint before */
} NewCheckpoint;

/* Also drops an older checkpoint that takes more room than it is worth. Updates `run`. */
gboolean checkpoint_store_add(Database *database, const Settings *settings, Run *run,
                              const NewCheckpoint *checkpoint, GError **error);
