/* The default report: what a run was, and the first rows of the views that it has. */
#pragma once

#include "report_json.h"

/* `width` is as in CliLayout. */
void cli_report_append(GString *text, const CliReport *report, size_t width);

/* Only the lines that sum up the touches or the faults. */
void cli_report_append_totals(GString *text, const CliReport *report);
