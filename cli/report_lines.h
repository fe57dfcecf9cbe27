/* `pagein report --by line`. */
#pragma once

#include "analysis/summary.h"
#include "reading.h"

/* Replays the source, prints the rows, and returns the exit status. */
int cli_report_lines(CliReading *reading, const PgWindow *window, gboolean json, GError **error);
