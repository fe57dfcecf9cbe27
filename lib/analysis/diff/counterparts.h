/* Works out which file of one run is which of another, though it has moved or been rebuilt. */
#pragma once

#include "lib/analysis/diff/usage.h"

/*
 * Returns a new table that maps each PgUsageFile of either run to its counterpart in the other run.
 * A file without a counterpart is not in the table. The table borrows the files.
 */
GHashTable *pg_counterparts_find(const PgUsage *before, const PgUsage *after);

/* Tells whether the two files have the same content, as far as the runs say. */
gboolean pg_is_same_build(const PgUsageFile *a, const PgUsageFile *b);
