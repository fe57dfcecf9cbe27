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
    GArray *rated;      /* each row's index and rate, in the order in which they are shown */
    GHashTable *counts; /* each row's events when it was taken, if the run was live then */
    gint64 taken_us;
    gboolean has_rates;
} CliTopTable;

void cli_top_table_clear(CliTopTable *table);

/* Takes new rows. Rates come from two calls in a row for the same view, while the run is live. */
void cli_top_table_update(CliTopTable *table, PgSummary *summary, const PgSummaryView *view,
                          gboolean is_live);

/* Puts a table of `count` rows from `first` on, with fewer columns if `width` is small. */
void cli_top_table_put(PgDocument *document, CliTopTable *table, const PgModel *model, CliSort sort,
                       size_t first, size_t count, size_t width);
