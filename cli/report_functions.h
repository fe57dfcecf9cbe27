/* `pagein report` for a breakpoint recording, which has functions and no page events. */
#pragma once

#include "reading.h"

/* Replays an opened reading, and prints one view, or all for NULL. Returns the exit status. */
int cli_report_functions(CliReading *reading, const char *view, gboolean json, GError **error);
