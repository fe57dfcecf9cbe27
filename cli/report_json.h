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

/* Each returns a new value. */

json_t *cli_json_rows(const PgModel *model, PgView view, const PgRows *rows);

/* The rows of any view: at most `max_rows` unless that is 0, and then the most active ones. */
json_t *cli_report_view(const CliReport *report, unsigned view, size_t max_rows, size_t *row_count);

json_t *cli_report_totals(const CliReport *report);

/* The run, its totals and every view. */
json_t *cli_report_json(const CliReport *report);
