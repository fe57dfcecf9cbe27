/* Draws a document as text for a terminal or a log. */
#include <string.h>

#include "lib/base/printable.h"
#include "lib/report/document.h"
#include "lib/report/text_curve.h"
#include "lib/report/text_table.h"

#define INDENT 2
#define LABEL_WIDTH 10
#define CURVE_WIDTH 78

typedef struct {
    PgDocument base;
    FILE *out;
    size_t width;
    gboolean has_begun; /* Something has been written. */

    /* These are for the table that is being measured or drawn. */
    PgTextTable *table;
    const char *const *omitted;
    size_t max_rows;
    guint depth;        /* It counts the lists and objects that are open within the table. */
    gboolean is_in_row; /* A row has begun, and it is one of those that are shown. */
} Text;

static void prose(PgDocument *document, PgProse kind, const PgValue *value)
{
    Text *text = (Text *)document;
    if (!value->is_known)
        return;
    g_autofree char *line = pg_value_text(*value);
    fprintf(text->out, "%s%s\n", text->has_begun && kind != PG_PROSE_LINE ? "\n" : "", line);
    text->has_begun = TRUE;
}

static void put(PgDocument *document, const char *key, const char *title, const PgValue *value)
{
    Text *text = (Text *)document;
    if (title && text->is_in_row &&
        !(key && text->omitted && g_strv_contains(text->omitted, key))) {
        pg_text_table_put(text->table, title, value);
    } else if (title && !text->table && value->is_known) {
        fprintf(text->out, "%*s%-*s", INDENT, "", LABEL_WIDTH, title);
        prose(document, PG_PROSE_LINE, value);
    }
}

static void bar(PgDocument *document, const PgValue *value)
{
    Text *text = (Text *)document;
    if (text->is_in_row)
        pg_text_table_put(text->table, NULL, value);
}

static void open_level(PgDocument *document, const char *key G_GNUC_UNUSED,
                       gboolean is_list G_GNUC_UNUSED)
{
    ((Text *)document)->depth++;
}

static void close_level(PgDocument *document)
{
    ((Text *)document)->depth--;
}

static void end_row(Text *text)
{
    if (text->is_in_row)
        pg_text_table_end_row(text->table, text->out);
    text->is_in_row = FALSE;
}

static void row(PgDocument *document)
{
    Text *text = (Text *)document;
    end_row(text);
    document->row_count += text->table && text->depth == 0;
    text->is_in_row = text->table && (!text->max_rows || document->row_count <= text->max_rows);
}

/* The first pass measures the columns, and the second draws them. A table of no rows is not drawn.
 */
static gboolean pass(PgDocument *document, const PgTableStyle *style, guint pass_count)
{
    Text *text = (Text *)document;
    end_row(text);
    if (pass_count == 0) {
        text->table =
            pg_text_table_new(style->title.is_known ? INDENT : style->indent, text->width);
    } else if (pass_count == 1 && document->row_count) {
        prose(document, PG_PROSE_HEADING, &style->title);
        pg_text_table_begin_drawing(text->table, text->out);
        text->has_begun = TRUE;
    } else {
        g_clear_pointer(&text->table, pg_text_table_free);
        return FALSE;
    }
    text->omitted = style->omitted;
    text->max_rows = style->max_rows;
    text->depth = document->row_count = 0;
    return TRUE;
}

static void folded(PgDocument *document, const char *start, const PgValue *value, size_t width)
{
    Text *text = (Text *)document;
    width = width ?: text->width ?: SIZE_MAX;
    int indent = (int)strlen(start);
    g_autoptr(GString) raw = g_string_new(NULL);
    pg_value_append(raw, value, TRUE);
    g_auto(GStrv) lines = g_strsplit(raw->str, "\n", 0);
    for (GStrv line = lines; *line; line++) {
        g_autofree char *printable = pg_printable(*line);
        g_auto(GStrv) words = g_strsplit(printable, " ", 0);
        size_t column = fprintf(text->out, "%*s", indent, line == lines ? start : "");
        for (GStrv word = words; *word; word++) {
            if (word != words && column + 1 + strlen(*word) > width)
                column = fprintf(text->out, "\n%*s", indent, "") - 1;
            else if (word != words)
                column += fprintf(text->out, " ");
            column += fprintf(text->out, "%s", *word);
        }
        fputc('\n', text->out);
    }
    text->has_begun = TRUE;
}

static void curve(PgDocument *document, const GArray *counts, const PgValue *first,
                  const PgValue *last)
{
    const Text *text = (Text *)document;
    g_autofree char *first_label = pg_value_text(*first);
    g_autofree char *last_label = pg_value_text(*last);
    g_autoptr(GString) picture = g_string_new(NULL);
    pg_curve_append(picture, (const uint64_t *)counts->data, counts->len,
                    MIN(text->width ?: CURVE_WIDTH, CURVE_WIDTH), first_label, last_label);
    fputs(picture->str, text->out);
}

PgDocument *pg_text_document_new(FILE *out, size_t width)
{
    static const PgDrawer drawer = {
        put, open_level, row,    close_level, pass, (void (*)(PgDocument *))g_free,
        bar, prose,      folded, curve};
    Text text = {.base = {.drawer = &drawer, .is_for_people = TRUE}, .out = out, .width = width};
    return g_memdup2(&text, sizeof text);
}
