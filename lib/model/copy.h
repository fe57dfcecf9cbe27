/* Cheap snapshots of a model, from which a replay can go on. */
#pragma once

#include "lib/model/model.h"

/*
 * Settles the model, and returns a new copy of it. Copying takes time for each process and each
 * shared frame, but not for each page.
 *
 * The two models share their files and stacks for good, and share their tables until one writes to
 * them. So only one thread at a time may use either model.
 *
 * For a living process, the copy has no history of mappings: each region becomes a mapping of its
 * own. For an ended process, the copy borrows the mappings, and so sees any late change to them.
 */
PgModel *pg_model_copy(PgModel *model);
