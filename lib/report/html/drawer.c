/* Draws a document's prose, cards and tables as HTML, all of which can be read without script. */
#include "lib/report/html/page.h"

/* With its style and its script, a page stays under 2,000,000 bytes. */
#define ROOM_BYTES 1900000

static void prose(PgDocument *document, PgProse kind, const PgValue *value)
{
    static const char *const tags[][2] = {
        [PG_PROSE_LINE] = {"<p class=\"line\">", "</p>"},
        [PG_PROSE_PARAGRAPH] = {"<p>", "</p>"},
        [PG_PROSE_HEADING] = {"<h2>", "</h2>"},
        [PG_PROSE_ANSWER] = {"<p class=\"answer\">", "</p>"},
        [PG_PROSE_POINT] = {"<li>", "</li>"},
        [PG_PROSE_ADVICE] = {"<p class=\"advice\"><b>Try:</b> ", "</p>"},
        [PG_PROSE_REMARK] = {"<p class=\"remark\">", "</p>"},
        [PG_PROSE_PASSED] = {"<p class=\"banner passed\">", "</p>"},
        [PG_PROSE_FAILED] = {"<p class=\"banner failed\">", "</p>"},
        [PG_PROSE_CAVEAT] = {"<p class=\"banner caveat\"><b>Warning:</b> ", "</p>"},
    };
    if (!value->is_known)
        return;
    g_autoptr(GString) markup = g_string_new(NULL);
    if (kind == PG_PROSE_COMMAND) {
        g_autofree char *line = pg_value_text(*value);
        g_autofree char *escaped = g_markup_escape_text(line, -1);
        g_string_printf(markup, "<p class=\"command\"><code>%s</code></p>", escaped);
        pg_html_write((PgHtml *)document, PG_HTML_ALONE, markup);
        return;
    }
    pg_html_append(markup, tags[kind][0], *value, tags[kind][1]);
    /* A command that a sentence suggests is set as code. */
    static GRegex *suggestion;
    if (g_once_init_enter(&suggestion))
        g_once_init_leave(&suggestion, g_regex_new("`(pagein [^`]*)`", 0, 0, NULL));
    g_autofree char *styled =
        g_regex_replace(suggestion, markup->str, -1, 0, "<code>\\1</code>", 0, NULL);
    g_string_assign(markup, styled);
    pg_html_write((PgHtml *)document, kind == PG_PROSE_POINT ? PG_HTML_POINT : PG_HTML_ALONE,
                  markup);
}

static void card(PgDocument *document, const PgCard *head)
{
    PgHtml *html = (PgHtml *)document;
    pg_html_close(html, TRUE);
    if (!head)
        return;
    g_autoptr(GString) markup = g_string_new("<article><h2>");
    if (head->number)
        g_string_printf(markup, "<article id=\"finding-%u\"><h2><span class=\"number\">%u</span> ",
                        head->number, head->number);
    pg_html_append(markup, "<span>", head->title, "</span>");
    if (head->cost.is_known)
        pg_html_append(markup, " <span class=\"cost\">", head->cost, "</span>");
    html->is_in_card = pg_html_write(html, PG_HTML_ALONE, g_string_append(markup, "</h2>"));
    html->sheet.cut_card_count += !html->is_in_card;
}

static void field(PgSheet *sheet, const char *title, const PgValue *value)
{
    g_autoptr(GString) markup = g_string_new(NULL);
    if (*title)
        pg_html_append(markup, "<dt>", pg_text(title), "</dt>");
    pg_html_append(markup, "<dd>", *value, "</dd>");
    pg_html_write((PgHtml *)sheet, PG_HTML_FIELD, markup);
}

static const char *class_of(const PgSheetColumn *column)
{
    return !column->title        ? " class=\"bar\""
           : column->is_name     ? " class=\"name\""
           : column->is_text     ? " class=\"text\""
           : column->sign == '+' ? " class=\"more\""
           : column->sign == '-' ? " class=\"less\""
                                 : "";
}

static void append_title(GString *markup, const PgSheetColumn *column)
{
    g_string_append_printf(markup, "<th scope=\"col\"%s>", class_of(column));
    pg_html_append(markup, "", pg_text(column->title), "</th>");
}

/* A figure carries its exact value, by which the script sorts. */
static void append_cell(GString *markup, const PgSheetColumn *column)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(markup, "<td%s", class_of(column));
    if (column->has_number)
        g_string_append_printf(markup, " data-value=\"%s\"",
                               g_ascii_dtostr(digits, sizeof digits, column->number));
    g_string_append_c(markup, '>');
    if (!column->title && column->number > 0)
        g_string_append_printf(
            markup, "<svg aria-hidden=\"true\"><rect width=\"%s%%\"/></svg>",
            g_ascii_formatd(digits, sizeof digits, "%.1f", MAX(100 * column->number, 0.5)));
    pg_html_append_text(markup, column->text->str);
    g_string_append(markup, "</td>");
}

static void append_columns(GString *markup, const PgHtml *html,
                           void (*append)(GString *, const PgSheetColumn *))
{
    for (guint place = 0; place < html->sheet.columns->len; place++) {
        guint index = place ? place - (place <= html->leading_column) : html->leading_column;
        const PgSheetColumn *column = pg_sheet_column(&html->sheet, index);
        if (!pg_column_is_empty(column))
            append(markup, column);
    }
}

static void begin_table(PgSheet *sheet, const PgTableStyle *style)
{
    PgHtml *html = (PgHtml *)sheet;
    g_autoptr(GString) markup = g_string_new(NULL);
    if (style->title.is_known) {
        pg_html_append(markup, "<h2>", style->title, "</h2>");
        if (style->note.is_known)
            pg_html_append(markup, "<p class=\"note\">", style->note, "</p>");
        pg_html_write(html, PG_HTML_ALONE, markup);
    }
    /* The name that a row is about comes first, where a narrow screen shows it. */
    html->leading_column = 0;
    for (guint i = sheet->columns->len; i-- > 0;)
        if (pg_sheet_column(sheet, i)->is_name && !pg_column_is_empty(pg_sheet_column(sheet, i)))
            html->leading_column = i;
    append_columns(g_string_assign(markup, "<thead><tr>"), html, append_title);
    pg_html_write(html, PG_HTML_TABLE, g_string_append(markup, "</tr></thead>"));
}

/* Each row begins a group, which the rows under it share, so that sorting moves them together. */
static void row(PgSheet *sheet)
{
    g_autoptr(GString) markup = g_string_new(sheet->is_subrow ? "<tr>" : "<tbody><tr>");
    append_columns(markup, (PgHtml *)sheet, append_cell);
    pg_html_write((PgHtml *)sheet, PG_HTML_TABLE, g_string_append(markup, "</tr>"));
}

static void end_table(PgSheet *sheet)
{
    pg_html_close((PgHtml *)sheet, FALSE);
}

PgDocument *pg_html_document_new(FILE *out, const char *command, const char *subject)
{
    static const PgDrawer drawer = {
        PG_SHEET_FUNCTIONS,           .free = pg_html_finish, .prose = prose,
        .folded = pg_sheet_unfolded,  .curve = pg_html_curve, .card = card,
        .timeline = pg_html_timeline, .flame = pg_html_flame, .limit_curve = pg_html_limit_curve};
    static const PgSheetDrawer parts = {field, begin_table, row, end_table};
    PgHtml html = {.sheet = {.base = {.drawer = &drawer, .is_for_people = TRUE},
                             .drawer = &parts,
                             .out = out,
                             .room_bytes = ROOM_BYTES},
                   .command = g_strdup(command),
                   .subject = g_strdup(subject)};
    return g_memdup2(&html, sizeof html);
}
