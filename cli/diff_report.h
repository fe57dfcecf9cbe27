/* Prints what `pagein diff` found. */
#pragma once

#include "analysis/diff.h"

void cli_diff_report(const PgDiff *diff, const PgUsage *before, const PgUsage *after,
                     gboolean json);
