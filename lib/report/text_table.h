/*
 * Aligns a table's cells as text. The caller puts the cells twice: to measure them, then to draw.
 */
#pragma once

#include <stdio.h>

#include "lib/report/value.h"

typedef struct PgTextTable PgTextTable;

/* Returns a new table, whose text is shortened to fit `width` columns, unless `width` is 0. */
PgTextTable *pg_text_table_new(size_t indent, size_t width);
void pg_text_table_free(PgTextTable *table);

/* Takes a cell of the present row. A cell without a title is a bar beside the cell before it. */
void pg_text_table_put(PgTextTable *table, const char *title, const PgValue *value);

/* Ends the present row. Once the table has been measured, this writes its line. */
void pg_text_table_end_row(PgTextTable *table, FILE *out);

/* Ends the measuring, and writes the line of titles. */
void pg_text_table_begin_drawing(PgTextTable *table, FILE *out);
