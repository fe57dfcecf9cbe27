#include "lib/base/printable.h"

#include <string.h>

/* Line separators and the overrides of writing direction rearrange the text around them. */
static gboolean is_printable(gunichar character)
{
    return g_unichar_validate(character) && !g_unichar_iscntrl(character) && character != 0x061c &&
           character != 0x200e && character != 0x200f &&
           !(character >= 0x2028 && character <= 0x202e) &&
           !(character >= 0x2066 && character <= 0x2069);
}

char *pg_printable(const char *text)
{
    GString *result = g_string_sized_new(strlen(text));
    while (*text) {
        if (g_ascii_isprint(*text)) {
            g_string_append_c(result, *text++);
        } else if (is_printable(g_utf8_get_char_validated(text, -1))) {
            const char *next = g_utf8_next_char(text);
            g_string_append_len(result, text, next - text);
            text = next;
        } else {
            g_string_append_printf(result, "\\x%02x", (guchar)*text++);
        }
    }
    return g_string_free(result, FALSE);
}

static gboolean needs_quotes(const char *word)
{
    return !*word || strpbrk(word, " \t\n'\"\\$`*?[]{}()<>|&;#~!");
}

/* Only within $'...' does a shell turn \xNN back into its byte. */
static char *quote(const char *word)
{
    g_autofree char *printable = pg_printable(word);
    if (g_str_equal(printable, word))
        return needs_quotes(word) ? g_shell_quote(word) : g_strdup(word);
    g_autoptr(GString) escaped = g_string_new(word);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "'", "\\'", 0);
    g_autofree char *inner = pg_printable(escaped->str);
    return g_strconcat("$'", inner, "'", NULL);
}

char *pg_printable_command(const char *const *words)
{
    GString *line = g_string_new(NULL);
    for (; words && *words; words++) {
        g_autofree char *quoted = quote(*words);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", quoted);
    }
    return g_string_free(line, FALSE);
}

char *pg_printable_basename(const char *path)
{
    const char *slash = path[0] == '/' ? strrchr(path, '/') : NULL;
    return pg_printable(slash && slash[1] ? slash + 1 : path);
}
