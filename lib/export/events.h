/* Page events, or uses of files, as rows of CSV or as lines of JSON, with the same fields in both.
 */
#pragma once

#include "lib/analysis/names.h"
#include "lib/model/model.h"
#include "lib/model/step.h"

/* Start it as {.out = ..., .is_json = ...}. */
typedef struct {
    GString *out;
    gboolean is_json;
    gboolean of_files;
    /* It adds the fields `source`, `line` and `inlined`, which take debug files to fill. */
    gboolean with_lines;
    PgNames *names; /* Page events need it. */

    gboolean is_header;
    size_t column;
} PgRowWriter;

/* Appends the first line of a CSV file. */
void pg_row_writer_append_header(PgRowWriter *row, const PgModel *model);

/* Appends the line of a page event, or with `of_files`, that of a FileUse note. */
void pg_row_writer_append(PgRowWriter *row, const PgStep *step);
