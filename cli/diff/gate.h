/* The verdict of `pagein diff --fail-above` and `--fail-peak-above`. */
#pragma once

#include "cli/diff/compared.h"

/* Each limit is a growth in per cent, and is NAN if it was not given. */
typedef struct {
    double brought_in;
    double peak;
} CliDiffLimits;

/*
 * Returns TRUE only if both runs are whole, both show that the program did its work, and the memory
 * grew by no more than the limits allow. Otherwise `error` says which test failed. When the runs
 * pass, it adds a new sentence to `caveats` for anything that they could not have shown.
 */
gboolean cli_diff_gate(CliComparedRun before, CliComparedRun after, CliDiffLimits limits,
                       GPtrArray *caveats, GError **error);
