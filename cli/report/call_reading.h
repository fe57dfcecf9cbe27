/* Reads a run's call profile, for the commands that show or export it. */
#pragma once

#include "cli/reading.h"
#include "lib/analysis/calls/calls.h"

/*
 * Replays an open reading, and returns a new profile. Returns NULL if the replay fails, if the run
 * was recorded without calls, or if the filters include --kind or --mapping.
 */
PgCallProfile *cli_read_calls(CliReading *reading, GError **error);
