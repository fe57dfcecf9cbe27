/* Works out which file of one run is which of another, though it has moved or been rebuilt. */
#pragma once

#include "lib/analysis/diff/usage.h"

/*
 * Returns a new table that maps each PgUsageFile of either run to its counterpart in the other run.
 * A file without a counterpart is not in the table. The table borrows the files.
 */
GHashTable *pg_counterparts_find(const PgUsage *before, const PgUsage *after);

/*
 * Returns a new table that maps the path of each such file in the earlier run to that in the later.
 */
GHashTable *pg_counterparts_find_paths(const PgUsage *before, const PgUsage *after);

/* Adds to such a table the pairs among two sets of paths, of whose files nothing else is known. */
void pg_counterparts_add_paths(GHashTable *new_paths, GHashTable *before, GHashTable *after);

/* Tells whether the two files have the same content, as far as the runs say. */
gboolean pg_is_same_build(const PgUsageFile *a, const PgUsageFile *b);
