/*
 * Writes text so that GitHub's Markdown shows it as it is. A backslash is not enough, since a forge
 * looks for @names, #numbers, :emoji: and addresses after it has parsed the Markdown. It leaves
 * only code spans alone, so all that is not a plain word goes into one.
 */
#pragma once

#include <glib.h>

/* Appends printable text as one code span. */
void pg_markdown_append_code(GString *out, const char *text);

/* Appends printable text, with a code span around each word that could have a meaning. */
void pg_markdown_append_words(GString *out, const char *text);
