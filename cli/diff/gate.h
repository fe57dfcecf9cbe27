/* The verdict of `pagein diff --fail-above`. */
#pragma once

#include "cli/reading.h"
#include "lib/analysis/diff/usage.h"

typedef struct {
    const CliReading *reading;
    const PgUsage *usage;
} CliGatedRun;

/*
 * Returns TRUE only if both runs are whole, both show that the program did its work, and the memory
 * grew by at most `percent`. Otherwise `error` says which test failed. When the runs pass, it adds
 * a new sentence to `caveats` for anything that they could not have shown.
 */
gboolean cli_diff_gate(CliGatedRun before, CliGatedRun after, double percent, GPtrArray *caveats,
                       GError **error);
