/* Collects the rows that answer a query, keeping no more of them than it must. */
#pragma once

#include "lib/analysis/summary/summary.h"

typedef struct {
    PgSummary *summary;
    const PgQuery *query;
    GPtrArray *processes; /* the PgProcessTally of each that the query selects, oldest first */
    PgRows *result;
} PgGather;

void pg_gather_begin(PgGather *gather, PgSummary *summary, const PgQuery *query);

/* Borrows what the row points to, until pg_gather_end(). */
void pg_gather_add(PgGather *gather, const PgRow *row);

PgRows *pg_gather_end(PgGather *gather);

/* Adds the pages, bytes and counts. */
void pg_row_add(PgRow *sum, const PgRow *row);
