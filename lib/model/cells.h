/*
 * Keeps the owners of cells, which are the frames of memory or the slots of one swap device. Only
 * the model calls these functions.
 */
#pragma once

#include "lib/model/memory.h"

typedef struct {
    uint64_t page_index;
    uint32_t space;
} PgOwner;

void pg_cells_clear(PgCells *cells);

/* Returns the memory that the cells have added to `*used_bytes`. */
uint64_t pg_cells_bytes(const PgCells *cells);

/* Turns a shallow copy of a PgCells, whose pointers are still the original's, into a real copy. */
void pg_cells_unshare(PgCells *cells, uint64_t *used_bytes);

/* Returns the cell at `index`, and allocates it if need be. */
PgCell *pg_cells_get(PgCells *cells, uint64_t index, uint64_t *used_bytes);

/* Adds an owner to a cell, and returns the cell. The page must not own the cell already. */
PgCell *pg_cells_attach(PgCells *cells, uint64_t index, PgOwner owner, uint64_t *used_bytes);

/*
 * Removes an owner from a cell, and returns whether it was the last. A cell with no owner left, and
 * outside the page cache, is free.
 */
gboolean pg_cells_detach(PgCells *cells, uint64_t index, PgOwner owner, uint64_t *used_bytes);

/* Puts `owner` in the place of `old`, which must be an owner. */
void pg_cells_replace(PgCells *cells, uint64_t index, PgOwner old, PgOwner owner,
                      uint64_t *used_bytes);

/* Sets `*owner` to one of the cell's owners. Returns FALSE if the cell has none. */
gboolean pg_cells_owner(const PgCells *cells, uint64_t index, PgOwner *owner);
