/* Any bytes in SQL. They are spelled in hex, so nothing in them can be read as SQL. */
#pragma once

#include <glib.h>

/* A condition: `column` matches. * is any text and ? any character, unless a \ is before it. */
void pg_sql_append_match(GString *sql, const char *column, const char *pattern);
