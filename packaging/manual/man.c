#include "packaging/manual/man.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

char *man_name(const Help *help)
{
    return g_strdelimit(g_strdup(help->name), " ", '-');
}

/* What is typed must come out as ASCII, so that it can be searched for and pasted. */
static void append_text(GString *page, const char *text, gboolean is_prose)
{
    gboolean in_code = FALSE;
    if (*text == '.')
        g_string_append(page, "\\&");
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar letter = g_utf8_get_char(text);
        const char *escape = letter == '\\'   ? "\\e"
                             : letter == '-'  ? "\\-"
                             : letter == '\'' ? "\\(aq"
                             : letter == '"'  ? "\\(dq"
                             : letter == '~'  ? "\\(ti"
                             : letter == '^'  ? "\\(ha"
                             : letter == '`'  ? "\\(ga"
                                              : NULL;
        if (letter == '`' && is_prose)
            escape = (in_code = !in_code) ? "\\fB" : "\\fR";
        if (escape)
            g_string_append(page, escape);
        else
            g_string_append_printf(page, letter < 0x80 ? "%c" : "\\[u%04X]", letter);
    }
}

static void append_line(GString *page, const char *before, const char *text, gboolean is_prose)
{
    g_string_append(page, before);
    append_text(page, text, is_prose);
    g_string_append_c(page, '\n');
}

static void append_literal(GString *page, const HelpBlock *block)
{
    g_string_append(page, ".nf\n");
    for (guint i = 0; i < block->lines->len; i++)
        append_line(page, "", block->lines->pdata[i], FALSE);
    g_string_append(page, ".fi\n");
}

static gboolean is_examples(const HelpBlock *block)
{
    return block->heading && g_str_has_prefix(block->heading, "Example");
}

static void append_list(GString *page, const HelpBlock *block)
{
    for (guint i = 0; i < block->lines->len; i++) {
        g_autofree char *line = g_strdup(block->lines->pdata[i]);
        g_auto(GStrv) entry = help_split_entry(line);
        if (entry)
            append_line(page, ".TP\n.B ", entry[0], FALSE);
        append_line(page, "", entry ? entry[1] : g_strchug(line), TRUE);
    }
}

static void append_block(GString *page, const HelpBlock *block)
{
    if (block->heading)
        append_line(page, ".SS ", block->heading, FALSE);
    g_auto(GStrv) entry = block->lines->len ? help_split_entry(block->lines->pdata[0]) : NULL;
    if (block->indented && entry) {
        append_list(page, block);
        return;
    }
    if (!block->heading)
        g_string_append(page, ".PP\n");
    if (block->indented)
        append_literal(page, block);
    for (guint i = 0; !block->indented && i < block->lines->len; i++)
        append_line(page, "", block->lines->pdata[i], TRUE);
}

static void append_option(GString *page, const HelpOption *option)
{
    g_string_append(page, ".TP\n");
    if (option->letter)
        g_string_append_printf(page, "\\fB\\-%c\\fR, ", option->letter);
    g_string_append(page, "\\fB\\-\\-");
    append_text(page, option->name, FALSE);
    if (option->value) {
        g_string_append(page, "\\fR=\\fI");
        append_text(page, option->value, FALSE);
    }
    append_line(page, "\\fR\n", option->text, TRUE);
}

static void append_head(GString *page, const Help *help)
{
    const char *epoch = g_getenv("SOURCE_DATE_EPOCH"); /* for a reproducible build */
    g_autoptr(GDateTime) now =
        g_date_time_new_from_unix_utc(epoch ? g_ascii_strtoll(epoch, NULL, 10) : time(NULL));
    g_autofree char *date = g_date_time_format(now, "%F");
    g_autofree char *name = man_name(help);
    g_autofree char *title = g_ascii_strup(name, -1);
    g_string_append_printf(page, ".TH %s 1 %s \"pagein " PAGEIN_VERSION "\" \"pagein manual\"\n",
                           title, date);
    g_string_append_printf(page, ".nh\n.ad l\n.SH NAME\n%s \\- %c", name,
                           g_ascii_tolower(help->summary[0]));
    append_line(page, "", help->summary + 1, TRUE);

    g_autofree char *typed = g_strndup(help->usage, strcspn(help->usage, "[(ABCDEFGHIJKLMNOPRS"));
    const char *rest = help->usage + strlen(typed);
    append_line(page, ".SH SYNOPSIS\n.B ", g_strchomp(typed), FALSE);
    append_line(page, "", rest, FALSE);
    g_autofree char *sentence = g_strconcat(help->summary, ".", NULL);
    append_line(page, ".SH DESCRIPTION\n", sentence, TRUE);
}

static void append_references(GString *page, const Help *help, const Help *parent)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (parent || !g_str_equal(help->name, "pagein"))
        g_ptr_array_add(names, parent ? man_name(parent) : g_strdup("pagein"));
    for (guint i = 0; i < help->children->len; i++)
        if (!((const Help *)help->children->pdata[i])->repeats_parent)
            g_ptr_array_add(names, man_name(help->children->pdata[i]));
    g_string_append(page, ".SH SEE ALSO\n");
    for (guint i = 0; i < names->len; i++)
        g_string_append_printf(page, ".BR %s (1)%s\n", (const char *)names->pdata[i],
                               i + 1 < names->len ? "," : "");
    g_string_append(page, ".PP\nThe guides are installed with\n.BR pagein ,\nunder\n"
                          ".IR share/doc/pagein .\n");
}

char *man_page(const Help *help, const Help *parent, const char *prose)
{
    GString *page = g_string_new(NULL);
    append_head(page, help);
    /* Paragraphs go first: after a list, they would seem to be part of it. */
    for (gboolean headed = FALSE; headed <= TRUE; headed++)
        for (guint i = 0; i < help->blocks->len; i++) {
            const HelpBlock *block = help->blocks->pdata[i];
            if ((block->heading != NULL) == headed && !is_examples(block))
                append_block(page, block);
        }
    g_string_append(page, ".SH OPTIONS\n");
    for (guint i = 0; i < help->options->len; i++)
        append_option(page, help->options->pdata[i]);
    for (guint i = 0; i < help->blocks->len; i++)
        if (is_examples(help->blocks->pdata[i])) {
            g_string_append(page, ".SH EXAMPLES\n");
            append_literal(page, help->blocks->pdata[i]);
        }
    g_string_append(page, prose ? prose : "");
    append_references(page, help, parent);
    return g_string_free(page, FALSE);
}
