/* Prints what `pagein diff` found. */
#pragma once

#include "analysis/diff.h"
#include "formats/document.h"

void cli_diff_report(PgDocument *document, const PgDiff *diff, const PgUsage *before,
                     const PgUsage *after);
