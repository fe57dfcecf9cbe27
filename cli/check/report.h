/* The document of `pagein check`. docs/reference/check.md lists its fields. */
#pragma once

#include "cli/check/verdict.h"

void cli_check_report(PgDocument *document, const CliReading *reading, const PgSpan *span,
                      const CliVerdict *verdict);
