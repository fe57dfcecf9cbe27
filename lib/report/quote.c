#include "lib/report/quote.h"

#include <string.h>

#include "lib/base/printable.h"

/*
 * Tabs and line ends are kept, since CSV can carry them. Other control characters are escaped,
 * since they would drive a terminal.
 */
static void append_printable(GString *out, const char *text)
{
    while (*text) {
        const char *end = text;
        while (g_ascii_isprint(*end) && *end != '"')
            end++;
        g_string_append_len(out, text, end - text);
        text = end;
        size_t length = strcspn(text, "\"\t\r\n");
        if (length) {
            g_autofree char *part = g_strndup(text, length);
            g_autofree char *printable = pg_printable(part);
            g_string_append(out, printable);
            text += length;
        } else if (*text) {
            if (*text == '"')
                g_string_append_c(out, '"');
            g_string_append_c(out, *text++);
        }
    }
}

/*
 * Tells whether a spreadsheet would run the text as a formula, turn it into a number, a date or a
 * truth value, or drop its first character.
 */
static gboolean needs_apostrophe(const char *text)
{
    text += strspn(text, " ");
    if (!*text || strchr("=+-@#'\t\r\n", *text))
        return *text != 0;
    if (g_ascii_isdigit(text[strspn(text, ".$(")]))
        return !text[strspn(text, "0123456789 .,:/+-%$()eE")];
    return g_ascii_strcasecmp(text, "true") == 0 || g_ascii_strcasecmp(text, "false") == 0;
}

void pg_quote_csv(GString *out, const char *text)
{
    /* Gnumeric would take the / or [ that follows a quoted field for the file's separator. */
    gboolean follows_quote = out->len >= 2 && strcmp(out->str + out->len - 2, "\",") == 0;
    gboolean quoted = follows_quote || strpbrk(text, ",;\"\t\r\n");
    if (quoted)
        g_string_append_c(out, '"');
    if (needs_apostrophe(text))
        g_string_append_c(out, '\'');
    append_printable(out, text);
    if (quoted)
        g_string_append_c(out, '"');
}

void pg_quote_json(GString *out, const char *text)
{
    g_autofree char *printable = g_utf8_validate(text, -1, NULL) ? NULL : pg_printable(text);
    g_string_append_c(out, '"');
    for (const char *at = printable ? printable : text; *at; at++) {
        static const char escaped[] = "\"\\\b\f\n\r\t";
        if (!g_ascii_iscntrl(*at) && *at != '"' && *at != '\\')
            g_string_append_c(out, *at);
        else if (strchr(escaped, *at))
            g_string_append_printf(out, "\\%c", "\"\\bfnrt"[strchr(escaped, *at) - escaped]);
        else
            g_string_append_printf(out, "\\u%04x", *at);
    }
    g_string_append_c(out, '"');
}
