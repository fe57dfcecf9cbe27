/* Prints what `pagein diff` found. */
#pragma once

#include "lib/analysis/diff/diff.h"
#include "lib/report/document.h"

void cli_diff_report(PgDocument *document, const PgDiff *diff, const PgUsage *before,
                     const PgUsage *after);
