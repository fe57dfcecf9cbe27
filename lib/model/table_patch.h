/*
 * The entries in which a table differs from a later state of itself, compressed. That takes far
 * less memory than a copy, which keeps a whole chunk for each entry that has changed since.
 */
#pragma once

#include "lib/base/table.h"

typedef struct PgTablePatch PgTablePatch;

/*
 * Returns a new patch that turns the content of `later` into that of `earlier`, or NULL if they are
 * the same. The size of an entry must be a multiple of 4 bytes, and at most 64. This only reads the
 * tables, as pg_table_compare() does.
 */
PgTablePatch *pg_table_patch_new(const PgTable *earlier, const PgTable *later);
void pg_table_patch_free(PgTablePatch *patch);

uint64_t pg_table_patch_bytes(const PgTablePatch *patch);
uint64_t pg_table_patch_chunk_count(const PgTablePatch *patch);

/* `table` must have the content that `later` had. */
void pg_table_patch_apply(const PgTablePatch *patch, PgTable *table);
