/* The verdict of `pagein diff --fail-above`. */
#pragma once

#include "cli/reading.h"
#include "lib/analysis/diff/usage.h"

typedef struct {
    const CliReading *reading;
    const PgUsage *usage;
} CliGatedRun;

/*
 * Passes only if both runs are whole, both show that the program did its work, and the memory grew
 * by at most `percent`. When it passes, it says what the runs could not have shown.
 */
gboolean cli_diff_gate(CliGatedRun before, CliGatedRun after, double percent, GError **error);
