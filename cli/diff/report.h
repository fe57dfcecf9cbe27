/* Prints what `pagein diff` found. */
#pragma once

#include "cli/diff/compared.h"
#include "lib/analysis/diff/diff.h"
#include "lib/report/document.h"

void cli_diff_report(PgDocument *document, const PgDiff *diff, CliComparedRun first,
                     CliComparedRun second);

/* Puts a table of `count` changes, of which people see at most `row_room`. */
#define CLI_DIFF_PUT_TABLE(document, key, title, count, row_room)                                  \
    PG_PUT_TABLE (document, key, pg_text(title),                                                   \
                  pg_if((count) > (row_room), PG_PHRASE("{} of {} changes; all with --json",       \
                                                        pg_count(row_room), pg_count(count))),     \
                  .max_rows = (row_room))
