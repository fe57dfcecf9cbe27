/* Puts any bytes into SQL. They are spelled in hex, so nothing in them can be read as SQL. */
#pragma once

#include <glib.h>

/*
 * Appends the condition that `column` matches `pattern`. In the pattern, * stands for any text and
 * ? for any one character, unless a \ comes before it.
 */
void pg_sql_append_match(GString *sql, const char *column, const char *pattern);
