/* Replays a stored run up to its next checkpoint, and saves that. One thread at a time may use it.
 */
#pragma once

#include <stdatomic.h>

#include "server/server.h"

typedef struct CheckpointMaker CheckpointMaker;

gboolean checkpoint_is_due(const Settings *settings, const Run *run);

/* It keeps the run's model, so that one checkpoint after another costs no restoring. */
CheckpointMaker *checkpoint_maker_new(const Settings *settings, uint64_t run);
void checkpoint_maker_free(CheckpointMaker *maker);

/* Uses short transactions of its own. After a failure the maker can only be freed. */
gboolean checkpoint_maker_make(CheckpointMaker *maker, Database *database,
                               const atomic_bool *cancelled, GError **error);

/* Stores what was made, within the writer's transaction, and gives the run as it is then. */
Run checkpoint_maker_store(CheckpointMaker *maker, Database *database, GError **error);
