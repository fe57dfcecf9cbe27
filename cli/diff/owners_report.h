/* Prints how the owners of resident memory differ between the peaks of two runs. */
#pragma once

#include "cli/diff/compared.h"
#include "lib/report/document.h"

/* Puts the sentences and the table. If either run lacks its memory, programs get a null. */
void cli_diff_put_owners(PgDocument *document, CliComparedRun before, CliComparedRun after,
                         size_t max_rows);
