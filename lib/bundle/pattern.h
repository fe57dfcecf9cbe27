/* A regular expression over bytes, which is compiled when it is first used and then kept. */
#pragma once

#include <glib.h>

/* Define a pattern as `static PgPattern name = {.text = "..."}`. */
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

/* Tells whether the pattern matches anywhere in the bytes. `size_bytes` is -1 for a C string. */
static inline gboolean pg_pattern_is_in(PgPattern *pattern, const char *bytes, gssize size_bytes)
{
    return g_regex_match_full(pg_pattern_regex(pattern), bytes, size_bytes, 0, 0, NULL, NULL);
}
