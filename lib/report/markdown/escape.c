#include "lib/report/markdown/escape.h"

#include <string.h>

#define OPENERS "(\"'"
#define CLOSERS ")\"',.;:"

/* A plain word is a figure, a time of day, or letters and digits. GH-12 and www. begin links. */
#define PLAIN_WORD                                                                                 \
    "^[" OPENERS "]*(?:[-+<]?[0-9][0-9,.]*%?|[0-9]{2}:[0-9]{2}:[0-9]{2}|"                          \
    "(?!(?i:.*gh-[0-9]|.*www))[\\pL\\pN][\\pL\\pN'-]*)[" CLOSERS "]*$"

/* A command that pagein suggests is kept together, as if it were one word. */
#define SUGGESTION "`pagein"
#define WORD "(?:" SUGGESTION "[^`]*`|--by [a-z-]+)[" CLOSERS "]*(?![^ ])|[^ ]+"

void pg_markdown_append_code(GString *out, const char *text)
{
    if (!text[strspn(text, " ")]) {
        g_string_append(out, text);
        return;
    }
    size_t longest = 0;
    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        longest = MAX(longest, strspn(at, "`"));
    g_autofree char *fence = g_strnfill(longest + 1, '`');
    /* A parser takes one space from each end of a span that has a space at both. */
    const char *padding = longest || *text == ' ' ? " " : "";
    g_string_append_printf(out, "%s%s%s%s%s", fence, padding, text, padding, fence);
}

static gboolean is_plain(const char *word)
{
    static GRegex *plain;
    if (g_once_init_enter(&plain))
        g_once_init_leave(&plain, g_regex_new(PLAIN_WORD, 0, 0, NULL));
    return g_regex_match(plain, word, 0, NULL);
}

/* Tells whether a word at the start of a line would begin a numbered list. */
static gboolean begins_list(const char *word)
{
    const char *rest = word + strspn(word, "0123456789");
    return rest != word && (g_str_equal(rest, ".") || g_str_equal(rest, ")"));
}

/* The punctuation of the sentence around a word stays outside its span. */
static void append_odd_word(GString *out, const char *word)
{
    const char *start = word + strspn(word, OPENERS);
    const char *end = start + strlen(start);
    while (end > start && strchr(CLOSERS, end[-1]) && !(end[-1] == ')' && strchr(start, '(')) &&
           !(end[-1] == ':' && *start == ':'))
        end--;
    if (start == end) {
        pg_markdown_append_code(out, word);
        return;
    }
    size_t quote = g_str_has_prefix(start, SUGGESTION " ") && end[-1] == '`';
    g_autofree char *core = g_strndup(start + quote, end - start - 2 * quote);
    pg_markdown_append_code(g_string_append_len(out, word, start - word), core);
    g_string_append(out, end);
}

static gboolean append_word(const GMatchInfo *match, GString *out, void *data G_GNUC_UNUSED)
{
    g_autofree char *word = g_match_info_fetch(match, 0);
    if (is_plain(word) && (out->len || !begins_list(word)))
        g_string_append(out, word);
    else
        append_odd_word(out, word);
    return FALSE;
}

void pg_markdown_append_words(GString *out, const char *text)
{
    static GRegex *word;
    if (g_once_init_enter(&word))
        g_once_init_leave(&word, g_regex_new(WORD, 0, 0, NULL));
    g_autofree char *escaped =
        g_regex_replace_eval(word, text + strspn(text, " "), -1, 0, 0, append_word, NULL, NULL);
    g_string_append(out, escaped);
}
