/* Cheap snapshots of a model, from which a replay can go on. */
#pragma once

#include "lib/model/model.h"

/*
 * Settles the model, and then takes time for each process and shared frame, but not for each page.
 * The two share their files and stacks for good, and their tables until written to: one thread at a
 * time may use either. The copy has no history of a living process's mappings, each of whose
 * regions is a mapping of its own. It borrows those of an ended process, and so sees any late
 * change to them.
 */
PgModel *pg_model_copy(PgModel *model);
