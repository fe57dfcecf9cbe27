/* The touches and faults of each source line. Valgrind's own pages count nowhere. */
#pragma once

#include "analysis/names.h"
#include "stream/item.h"

typedef struct {
    const PgFrames *frames; /* the line, and the functions into which it was inlined */
    const char *file;       /* the module; NULL if unknown */
    uint64_t touches;
    uint64_t minor_faults;
    uint64_t major_faults;
} PgLineCount;

typedef struct PgLineCounts PgLineCounts;

/* Borrows `names`, which the rows point into. */
PgLineCounts *pg_line_counts_new(PgNames *names);
void pg_line_counts_free(PgLineCounts *counts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgLineCounts, pg_line_counts_free)

/* Counts an item that `model` has just applied. */
void pg_line_counts_add(PgLineCounts *counts, const PgModel *model, const PgItem *item);

/* A new array of borrowed PgLineCount, the busiest first. */
GPtrArray *pg_line_counts_rows(const PgLineCounts *counts);
