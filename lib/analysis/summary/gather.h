/* Collects the rows that answer a query, keeping no more of them than it must. */
#pragma once

#include "lib/analysis/summary/summary.h"

typedef struct {
    PgSummary *summary;
    const PgQuery *query;
    GPtrArray *processes; /* the PgProcessTally of each selected process, oldest first */
    PgRows *result;
} PgGather;

void pg_gather_begin(PgGather *gather, PgSummary *summary, const PgQuery *query);

/* Adds a copy of a row. What the row points to is borrowed until pg_gather_end(). */
void pg_gather_add(PgGather *gather, const PgRow *row);

/* Ends the gathering, and returns the sorted rows, which the caller owns. */
PgRows *pg_gather_end(PgGather *gather);

/* Adds the pages, bytes and counts of `row` to `sum`. */
void pg_row_add(PgRow *sum, const PgRow *row);

void pg_rows_sort(PgRows *rows, PgOrder order);
