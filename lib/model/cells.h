/* Keeps the owners of frames, or of one device's slots. Only the model calls these. */
#pragma once

#include "lib/model/memory.h"

typedef struct {
    uint64_t page_index;
    uint32_t space;
} PgOwner;

void pg_cells_clear(PgCells *cells);

/* What it has added to `*used_bytes`. */
uint64_t pg_cells_bytes(const PgCells *cells);

/* Makes a plain copy of the cells, whose pointers are still the original's, into one of its own. */
void pg_cells_unshare(PgCells *cells, uint64_t *used_bytes);

/* The cell, allocated if need be. */
PgCell *pg_cells_get(PgCells *cells, uint64_t index, uint64_t *used_bytes);

/* Adds an owner, which must not be one already. */
PgCell *pg_cells_attach(PgCells *cells, uint64_t index, PgOwner owner, uint64_t *used_bytes);

/* Removes an owner. A cell with none left, and outside the page cache, is free. */
void pg_cells_detach(PgCells *cells, uint64_t index, PgOwner owner, uint64_t *used_bytes);

/* Puts `owner` in the place of `old`, which must be an owner. */
void pg_cells_replace(PgCells *cells, uint64_t index, PgOwner old, PgOwner owner,
                      uint64_t *used_bytes);

/* FALSE if the cell has no owner. */
gboolean pg_cells_owner(const PgCells *cells, uint64_t index, PgOwner *owner);
