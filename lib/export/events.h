/*
 * Writes page events, or uses of files, as rows of CSV or as lines of JSON. Both formats have the
 * same fields.
 */
#pragma once

#include "lib/analysis/names.h"
#include "lib/model/model.h"
#include "lib/model/step.h"

/* Initialise a writer as {.out = ..., .is_json = ...}. */
typedef struct {
    GString *out;
    gboolean is_json;
    gboolean of_files;
    /* This adds the fields `source`, `line` and `inlined`, which need debug files. */
    gboolean with_lines;
    PgNames *names; /* It must be set to write page events. */

    gboolean is_header;
    size_t column;
} PgRowWriter;

/* Appends the first line of a CSV file. */
void pg_row_writer_append_header(PgRowWriter *row, const PgModel *model);

/* Appends the line of a page event, or with `of_files`, that of a FileUse note. */
void pg_row_writer_append(PgRowWriter *row, const PgStep *step);
