/*
 * Replays a stored run up to its next checkpoint, and saves that checkpoint. Only one thread at a
 * time may use a maker.
 */
#pragma once

#include <stdatomic.h>

#include "server/server.h"

typedef struct CheckpointMaker CheckpointMaker;

/* `tail_start_ns` is what checkpoint_store_tail_start_ns() returns for the run. */
gboolean checkpoint_is_due(const Settings *settings, const Run *run, uint64_t tail_start_ns);

/*
 * Returns a new maker, which borrows `settings`. The maker keeps the run's model, so that it need
 * not restore the model for each further checkpoint.
 */
CheckpointMaker *checkpoint_maker_new(const Settings *settings, uint64_t run);
void checkpoint_maker_free(CheckpointMaker *maker);

/*
 * Makes the run's next checkpoint in memory, using short transactions of its own. After a failure
 * the maker can only be freed.
 */
gboolean checkpoint_maker_make(CheckpointMaker *maker, Database *database,
                               const atomic_bool *cancelled, GError **error);

/* Returns the bytes of the checkpoint that was made. */
size_t checkpoint_maker_size(const CheckpointMaker *maker);

/*
 * Stores the checkpoint that was made, within the writer's transaction. Returns the run as it is
 * afterwards. Fails if the run is gone or the disk is full.
 */
Run checkpoint_maker_store(CheckpointMaker *maker, Database *database, GError **error);
