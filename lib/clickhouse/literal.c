#include "lib/clickhouse/literal.h"

#include <string.h>

static void append_text(GString *sql, const char *text)
{
    g_string_append_c(sql, '\'');
    for (; *text; text++)
        g_string_append_printf(sql, "\\x%02x", (guchar)*text);
    g_string_append_c(sql, '\'');
}

void pg_sql_append_match(GString *sql, const char *column, const char *pattern)
{
    /* The server's regular expressions must be UTF-8, so other patterns are compared exactly. */
    if (!strpbrk(pattern, "*?") || !g_utf8_validate(pattern, -1, NULL)) {
        g_string_append_printf(sql, "%s = ", column);
        append_text(sql, pattern);
        return;
    }
    g_autoptr(GString) expression = g_string_new("^");
    for (; *pattern; pattern++) {
        if (*pattern == '\\' && (pattern[1] == '*' || pattern[1] == '?'))
            g_string_append_printf(expression, "\\%c", *++pattern);
        else if (*pattern == '*')
            g_string_append(expression, "\\C*");
        else if (*pattern == '?')
            g_string_append(expression, "(.|\n)");
        else
            g_string_append_printf(expression, "%s%c",
                                   strchr("\\.+^$|()[]{}", *pattern) ? "\\" : "", *pattern);
    }
    g_string_append_printf(sql, "match(%s, ", column);
    append_text(sql, g_string_append_c(expression, '$')->str);
    g_string_append_c(sql, ')');
}
