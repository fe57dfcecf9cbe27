/* Draws a document as text for a terminal or a log. */
#include <string.h>

#include "lib/base/printable.h"
#include "lib/report/document.h"
#include "lib/report/text_curve.h"
#include "lib/report/text_table.h"

#define INDENT 2
#define LABEL_WIDTH 10
#define CURVE_WIDTH 78
#define MAX_PROSE_WIDTH 100

typedef struct {
    PgSheet sheet;
    size_t width;
    gboolean has_begun; /* Something has been written. */
    int card_indent;    /* It is 0 outside a card. */
    size_t table_indent;
    gboolean is_in_answer; /* The latest prose was an answer, or one of the remarks on it. */
} Text;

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
        size_t column = fprintf(text->sheet.out, "%*s", indent, line == lines ? start : "");
        for (GStrv word = words; *word; word++) {
            if (word != words && column + 1 + strlen(*word) > width)
                column = fprintf(text->sheet.out, "\n%*s", indent, "") - 1;
            else if (word != words)
                column += fprintf(text->sheet.out, " ");
            column += fprintf(text->sheet.out, "%s", *word);
        }
        fputc('\n', text->sheet.out);
    }
    text->has_begun = TRUE;
}

/* Folds a value after `marker`, within the present card. A line end in a name does not break it. */
static void fold_sentences(Text *text, const char *marker, const PgValue *value)
{
    g_autofree char *start = g_strdup_printf("%*s%s", text->card_indent, "", marker);
    g_autofree char *printable = pg_value_text(*value);
    pg_put_folded(&text->sheet.base, start, pg_text(printable), MIN(text->width, MAX_PROSE_WIDTH));
}

static void prose(PgDocument *document, PgProse kind, const PgValue *value)
{
    Text *text = (Text *)document;
    if (!value->is_known || kind == PG_PROSE_CAVEAT)
        return;
    if (kind == PG_PROSE_POINT || kind == PG_PROSE_ADVICE) {
        fold_sentences(text, kind == PG_PROSE_POINT ? "- " : "Try: ", value);
        return;
    }
    gboolean goes_on = kind == PG_PROSE_LINE || kind == PG_PROSE_COMMAND ||
                       (kind == PG_PROSE_REMARK && text->is_in_answer);
    if (text->has_begun && !goes_on && !text->card_indent)
        fputc('\n', text->sheet.out);
    text->is_in_answer = !text->card_indent && (kind == PG_PROSE_ANSWER || kind == PG_PROSE_REMARK);
    if (kind == PG_PROSE_ANSWER || kind == PG_PROSE_REMARK) {
        fold_sentences(text, "", value);
        return;
    }
    g_autofree char *line = pg_value_text(*value);
    fprintf(text->sheet.out, "%*s%s\n",
            text->card_indent + (kind == PG_PROSE_COMMAND ? (int)strlen("Try: ") : 0), "", line);
    text->has_begun = TRUE;
}

static void card(PgDocument *document, const PgCard *head)
{
    Text *text = (Text *)document;
    text->card_indent = 0;
    if (!head)
        return;
    pg_put_heading(document,
                   PG_PHRASE("{}{}{}", pg_if(head->number, PG_PHRASE("{}. ", pg_id(head->number))),
                             head->title,
                             pg_if(head->cost.is_known, PG_PHRASE(": {}", head->cost))));
    text->card_indent = INDENT + !!head->number;
}

static void field(PgSheet *sheet, const char *title, const PgValue *value)
{
    fprintf(sheet->out, "%*s%-*s", INDENT, "", LABEL_WIDTH, title);
    prose(&sheet->base, PG_PROSE_LINE, value);
}

static void begin_table(PgSheet *sheet, const PgTableStyle *style)
{
    Text *text = (Text *)sheet;
    PgValue note = pg_if(style->note.is_known, PG_PHRASE(" ({})", style->note));
    pg_put_heading(&sheet->base,
                   pg_if(style->title.is_known, PG_PHRASE("{}{}", style->title, note)));
    text->table_indent = text->card_indent + (style->title.is_known ? INDENT : style->indent);
    pg_text_table_begin(sheet, text->table_indent, text->width);
    text->has_begun = TRUE;
}

static void row(PgSheet *sheet)
{
    pg_text_table_row(sheet, ((Text *)sheet)->table_indent, ((Text *)sheet)->width);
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
    fputs(picture->str, text->sheet.out);
}

PgDocument *pg_text_document_new(FILE *out, size_t width)
{
    static const PgDrawer drawer = {PG_SHEET_FUNCTIONS, .free = (void (*)(PgDocument *))g_free,
                                    .prose = prose,     .folded = folded,
                                    .curve = curve,     .card = card};
    static const PgSheetDrawer parts = {field, begin_table, row, NULL};
    Text text = {
        .sheet = {.base = {.drawer = &drawer, .is_for_people = TRUE}, .drawer = &parts, .out = out},
        .width = width};
    return g_memdup2(&text, sizeof text);
}
