/* Draws a document as GitHub's Markdown, for a pull request or a ticket. */
#include "lib/report/markdown/escape.h"
#include "lib/report/text_curve.h"
#include "lib/report/text_table.h"

/* GitHub takes 65,536 characters in a comment. The rest is left for the words of whoever posts. */
#define ROOM_BYTES 60000
#define MAX_CELL_CHARACTERS 200
#define MAX_PROSE_CHARACTERS 2000
#define CURVE_WIDTH 78

/* No empty line comes between two blocks of the same kind, unless that kind is PARAGRAPH. */
typedef enum {
    PARAGRAPH,
    LIST,
    ROW,
} Block;

typedef struct {
    PgSheet sheet;
    char *head; /* It is NULL once it has been written. */
    Block latest;
} Markdown;

static void write_block(Markdown *markdown, Block block, const GString *text)
{
    if (!pg_sheet_take_room(&markdown->sheet, text->len + 2))
        return;
    fprintf(markdown->sheet.out, "%s%s%s\n", markdown->head ?: "",
            block == PARAGRAPH || block != markdown->latest ? "\n" : "", text->str);
    g_clear_pointer(&markdown->head, g_free);
    markdown->latest = block;
}

static void append_value(GString *out, const PgValue *value)
{
    g_autofree char *whole = pg_value_text(*value);
    g_autofree char *text = pg_text_shorten(whole, MAX_PROSE_CHARACTERS);
    if (value->type == PG_VALUE_COMMAND || value->is_name)
        pg_markdown_append_code(out, text);
    else
        pg_markdown_append_words(out, text);
}

static void prose(PgDocument *document, PgProse kind, const PgValue *value)
{
    static const char *const starts[PG_PROSE_CAVEAT + 1] = {[PG_PROSE_LINE] = "- ",
                                                            [PG_PROSE_HEADING] = "### ",
                                                            [PG_PROSE_POINT] = "- ",
                                                            [PG_PROSE_ADVICE] = "**Try:** ",
                                                            [PG_PROSE_PASSED] = "✅ ",
                                                            [PG_PROSE_FAILED] = "❌ ",
                                                            [PG_PROSE_CAVEAT] = "> **Warning:** "};
    if (!value->is_known)
        return;
    g_autoptr(GString) text = g_string_new(starts[kind]);
    if (kind == PG_PROSE_COMMAND) {
        /* A command has one line, and begins with a word, so it cannot close the fence. */
        pg_value_append(g_string_append(text, "```\n"), value, FALSE);
        g_string_append(text, "\n```");
    } else {
        append_value(text, value);
    }
    write_block((Markdown *)document,
                kind == PG_PROSE_LINE || kind == PG_PROSE_POINT ? LIST : PARAGRAPH, text);
}

static void card(PgDocument *document, const PgCard *head)
{
    Markdown *markdown = (Markdown *)document;
    if (!head)
        return;
    g_autoptr(GString) text = g_string_new("### ");
    if (head->number)
        g_string_append_printf(text, "%u. ", head->number);
    append_value(text, &head->title);
    if (head->cost.is_known)
        append_value(g_string_append(text, ": "), &head->cost);
    write_block(markdown, PARAGRAPH, text);
    markdown->sheet.cut_card_count += markdown->sheet.is_full;
}

static void curve(PgDocument *document, const GArray *counts, const PgValue *first,
                  const PgValue *last)
{
    g_autofree char *first_label = pg_value_text(*first);
    g_autofree char *last_label = pg_value_text(*last);
    g_autoptr(GString) text = g_string_new("```text\n");
    pg_curve_append(text, (const uint64_t *)counts->data, counts->len, CURVE_WIDTH, first_label,
                    last_label);
    write_block((Markdown *)document, PARAGRAPH, g_string_append(text, "```"));
}

static void field(PgSheet *sheet, const char *title, const PgValue *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, *title ? "- **%s:** " : "  - %s", title);
    append_value(text, value);
    write_block((Markdown *)sheet, LIST, text);
}

static void begin_table(PgSheet *sheet, const PgTableStyle *style)
{
    pg_put_heading(&sheet->base, style->title);
    pg_put_paragraph(&sheet->base, pg_if(style->note.is_known, PG_PHRASE("({})", style->note)));
    g_autoptr(GString) titles = g_string_new("|");
    g_autoptr(GString) rule = g_string_new("\n|");
    for (guint i = 0; i < sheet->columns->len; i++) {
        const PgSheetColumn *column = pg_sheet_column(sheet, i);
        if (pg_column_is_empty(column))
            continue;
        g_string_append_printf(titles, " %s |", column->title ?: "");
        g_string_append(rule, column->is_text || !column->title ? " :-- |" : " --: |");
    }
    write_block((Markdown *)sheet, PARAGRAPH, g_string_append(titles, rule->str));
    ((Markdown *)sheet)->latest = ROW;
}

static void row(PgSheet *sheet)
{
    g_autoptr(GString) line = g_string_new("|");
    for (guint i = 0; i < sheet->columns->len; i++) {
        const PgSheetColumn *column = pg_sheet_column(sheet, i);
        if (pg_column_is_empty(column))
            continue;
        g_autofree char *text = pg_text_shorten(column->text->str, MAX_CELL_CHARACTERS);
        g_autoptr(GString) cell = g_string_new(NULL);
        if (!column->title)
            pg_text_bar_append(cell, column->number, TRUE);
        else if (column->is_name)
            pg_markdown_append_code(cell, text);
        else
            pg_markdown_append_words(cell, text);
        /* A row is split into cells before its code spans are read. */
        g_string_replace(cell, "|", "\\|", 0);
        g_string_append_printf(line, " %s |", cell->str);
    }
    write_block((Markdown *)sheet, ROW, line);
}

static void finish(PgDocument *document)
{
    Markdown *markdown = (Markdown *)document;
    pg_sheet_confess_cut(&markdown->sheet);
    g_free(markdown->head);
    g_free(markdown);
}

PgDocument *pg_markdown_document_new(FILE *out, const char *command, const char *subject)
{
    static const PgDrawer drawer = {PG_SHEET_FUNCTIONS,          .free = finish, .prose = prose,
                                    .folded = pg_sheet_unfolded, .curve = curve, .card = card};
    static const PgSheetDrawer parts = {field, begin_table, row, NULL};
    GString *head = g_string_new(NULL);
    g_string_printf(head, "## %s: ", command);
    append_value(head, (PgValue[]){pg_name(pg_text(subject))});
    g_string_append_c(head, '\n');
    Markdown markdown = {.sheet = {.base = {.drawer = &drawer, .is_for_people = TRUE},
                                   .drawer = &parts,
                                   .out = out,
                                   .room_bytes = ROOM_BYTES - head->len}};
    markdown.head = g_string_free(head, FALSE);
    return g_memdup2(&markdown, sizeof markdown);
}
