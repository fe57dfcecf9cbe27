/* Reads a run's call profile, for the commands that show or export it. */
#pragma once

#include "cli/reading.h"
#include "lib/analysis/calls/calls.h"

/* Replays an open reading. NULL if that fails, or if the run was recorded without calls. */
PgCallProfile *cli_read_calls(CliReading *reading, GError **error);
