/*
 * One compilation unit's DWARF line table, as its sequences of rows. libdw sorts all of a unit's
 * rows together, which mixes the lines of code that the linker dropped into those of live code.
 */
#pragma once

#include "lib/symbols/cursor.h"

typedef struct {
    uint64_t address;
    uint32_t file; /* an index into the unit's files */
    uint32_t line; /* It is 0 for code that belongs to no line. */
} PgLineRow;

/* The rows of one stretch of code, by address. There is at least one. */
typedef struct {
    uint64_t end;
    size_t count;
    PgLineRow rows[];
} PgLineSequence;

/*
 * Returns a new array of PgLineSequence, read from the table at the cursor. If the table is
 * damaged, the array has the sequences before the damage.
 */
GPtrArray *pg_line_table_read(PgCursor table);

/* Returns the row for an address, or NULL if the sequence does not cover the address. */
const PgLineRow *pg_line_sequence_find(const PgLineSequence *sequence, uint64_t address);
