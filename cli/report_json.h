/* A summary's results as JSON, which the text is then made from. docs/reports.md has the fields. */
#pragma once

#include "reading.h"
#include "views.h"

typedef struct {
    const CliReading *reading;
    PgSummary *summary;
    PgWindow window;
    uint64_t start_time_ns; /* of the window */
    uint64_t end_time_ns;
} CliReport;

/* A new array of `rows`. */
json_t *cli_json_rows(const PgModel *model, PgView view, const PgRows *rows);

/*
 * A new array of a view's `max_rows` most active rows, or of all its rows if it is one of intervals
 * or of latencies. `row_count` is set to the number that it has in all.
 */
json_t *cli_report_view(const CliReport *report, unsigned view, size_t max_rows, size_t *row_count);

/* Gives every row of a view, in the view's own order, and keeps none of them. */
void cli_report_give_view(const CliReport *report, unsigned view, CliRowSink sink);

/* A new object of the run's totals. */
json_t *cli_report_totals(const CliReport *report);

/* Prints one view as an array, and returns the number of its rows. */
size_t cli_report_print_view_json(const CliReport *report, unsigned view);

/* Prints the run, its totals and every view. */
void cli_report_print_json(const CliReport *report);
