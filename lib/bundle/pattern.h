/* A regular expression over bytes, which is compiled when it is first used and then kept. */
#pragma once

#include <glib.h>

/* Define one as `static PgPattern name = {.text = "..."}`. */
typedef struct {
    const char *text;
    GRegex *regex;
} PgPattern;

static inline const GRegex *pg_pattern_regex(PgPattern *pattern)
{
    if (!pattern->regex)
        pattern->regex = g_regex_new(pattern->text, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    g_assert(pattern->regex);
    return pattern->regex;
}

/* `size_bytes` is -1 for a string. */
static inline gboolean pg_pattern_is_in(PgPattern *pattern, const char *bytes, gssize size_bytes)
{
    return g_regex_match_full(pg_pattern_regex(pattern), bytes, size_bytes, 0, 0, NULL, NULL);
}
