/* Works out which file of one run is which of another, though it has moved or been rebuilt. */
#pragma once

#include "lib/analysis/diff/usage.h"

/* A new table that gives each PgUsageFile of either run the other's, if it has one. */
GHashTable *pg_counterparts_find(const PgUsage *before, const PgUsage *after);

/* Whether the two have the same content, as far as the runs say. */
gboolean pg_is_same_build(const PgUsageFile *a, const PgUsageFile *b);
