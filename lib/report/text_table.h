/* Aligns the columns of a sheet as text. */
#pragma once

#include "lib/report/sheet.h"

/*
 * Settles the widths of the measured columns, and writes the line of titles. Text is shortened to
 * fit `width` columns, unless `width` is 0.
 */
void pg_text_table_begin(PgSheet *sheet, size_t indent, size_t width);

/* Writes the present row. It takes the same `indent` and `width` as pg_text_table_begin() did. */
void pg_text_table_row(PgSheet *sheet, size_t indent, size_t width);

/* Appends a bar that fills `share` of its full width. */
void pg_text_bar_append(GString *bar, double share, gboolean is_utf8);
