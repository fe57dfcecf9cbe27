/* The table that `pagein top` shows: one view of a summary, with each row's present rate. */
#pragma once

#include "lib/analysis/summary/summary.h"
#include "lib/model/model.h"
#include "lib/report/document.h"
#include "lib/report/views.h"

typedef enum {
    CLI_SORT_RATE,
    CLI_SORT_TOTAL,
    CLI_SORT_TIME,
    CLI_SORT_REFAULTS,
    CLI_SORT_COUNT
} CliSort;

/* All zeroes is an empty table. */
typedef struct {
    const PgSummaryView *view;
    PgRows *rows;
    GArray *rated; /* This holds each row and its rate, in the order in which they are shown. */
    /* These are the rows' counts of events at the last update, if the run was live then. */
    GHashTable *counts;
    gint64 taken_us;
    uint64_t run_time_ns; /* This is how far the run had come at the last update. */
    gboolean has_rates;
} CliTopTable;

void cli_top_table_clear(CliTopTable *table);

/*
 * Replaces the table's rows with those of `view` in the summary. The table has rates only after two
 * calls in a row for the same view, while the run is live.
 */
void cli_top_table_update(CliTopTable *table, const PgModel *model, PgSummary *summary,
                          const PgSummaryView *view, gboolean is_live);

/* Puts a table of `count` rows from `first` on, with fewer columns if `width` is small. */
void cli_top_table_put(PgDocument *document, CliTopTable *table, const PgModel *model, CliSort sort,
                       size_t first, size_t count, size_t width);
