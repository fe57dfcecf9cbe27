/*
 * One compilation unit's DWARF line table, as its sequences of rows. libdw sorts all of a unit's
 * rows together, which mixes the lines of code that the linker dropped into those of live code.
 */
#pragma once

#include "lib/symbols/cursor.h"

typedef struct {
    uint64_t address;
    uint32_t file; /* an index into the unit's files */
    uint32_t line; /* 0 for code of no line */
} PgLineRow;

/* The rows of one stretch of code, by address. There is at least one. */
typedef struct {
    uint64_t end;
    size_t count;
    PgLineRow rows[];
} PgLineSequence;

/* A new array of PgLineSequence, from the table at the cursor. It ends where the table is damaged.
 */
GPtrArray *pg_line_table_read(PgCursor table);

/* The row for an address; NULL if the sequence does not cover it. */
const PgLineRow *pg_line_sequence_find(const PgLineSequence *sequence, uint64_t address);
