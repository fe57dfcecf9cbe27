#include "lib/report/text_table.h"

#include <math.h>
#include <string.h>

#define GAP_WIDTH 2
#define BAR_WIDTH 20
#define MIN_TEXT_WIDTH 12
#define MAX_PADDED_WIDTH 64 /* One long C++ name must not push every row's next column away. */

void pg_text_bar_append(GString *bar, double share, gboolean is_utf8)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    unsigned length = (unsigned)ceil(share * BAR_WIDTH * 8);
    for (; length >= 8; length -= 8)
        g_string_append(bar, is_utf8 ? "█" : "#");
    g_string_append(bar, is_utf8 || !length ? eighths[length] : "#");
}

/*
 * Appends text that is shortened to `width`, and returns the width that was appended. A path keeps
 * its end, and any other text keeps its start.
 */
static size_t append_shortened(GString *line, const char *text, size_t width)
{
    const char *dots = g_get_charset(NULL) ? "…" : "~";
    const char *start = text;
    const char *end = text + strlen(text);
    gboolean is_path = *text == '/' && !strchr(text, ' ');
    size_t left = pg_text_width(text);
    while (left >= width && start < end) {
        if (is_path) {
            left -= pg_character_width(start);
            start = g_utf8_next_char(start);
        } else {
            end = g_utf8_prev_char(end);
            left -= pg_character_width(end);
        }
    }
    g_string_append(line, is_path ? dots : "");
    g_string_append_len(line, start, end - start);
    g_string_append(line, is_path ? "" : dots);
    return left + 1;
}

static void append_spaces(GString *text, size_t count)
{
    while (count--)
        g_string_append_c(text, ' ');
}

static void draw_line(const PgSheet *sheet, size_t indent, gboolean shortens)
{
    g_autoptr(GString) line = g_string_sized_new(200);
    size_t pending = indent;
    for (guint i = 0; i < sheet->columns->len; i++) {
        const PgSheetColumn *column = pg_sheet_column(sheet, i);
        size_t width = pg_text_width(column->text->str);
        size_t padding = column->width - MIN(width, column->width);
        gboolean is_left = column->is_text || !column->title;
        if (!column->text->len) {
            pending += column->width ? padding + GAP_WIDTH : 0;
            continue;
        }
        append_spaces(line, pending + (is_left ? 0 : padding));
        if (shortens && width > column->width && column->is_text)
            padding = column->width - append_shortened(line, column->text->str, column->width);
        else
            g_string_append(line, column->text->str);
        pending = (is_left ? padding : 0) + GAP_WIDTH;
    }
    fprintf(sheet->out, "%s\n", line->str);
}

void pg_text_table_row(PgSheet *sheet, size_t indent, size_t width)
{
    for (guint i = 0; i < sheet->columns->len; i++) {
        PgSheetColumn *column = pg_sheet_column(sheet, i);
        if (!column->title)
            pg_text_bar_append(column->text, column->number, g_get_charset(NULL));
    }
    draw_line(sheet, indent, width != 0);
}

/* Narrows the widest column of text, again and again, until the table fits. */
static void fit(PgSheet *sheet, size_t total, size_t width)
{
    for (; width && total > width; total--) {
        PgSheetColumn *widest = NULL;
        for (guint i = 0; i < sheet->columns->len; i++) {
            PgSheetColumn *column = pg_sheet_column(sheet, i);
            if (column->is_text && column->width > (widest ? widest->width : MIN_TEXT_WIDTH))
                widest = column;
        }
        if (!widest)
            return;
        widest->width--;
    }
}

void pg_text_table_begin(PgSheet *sheet, size_t indent, size_t width)
{
    size_t total = indent;
    for (guint i = 0; i < sheet->columns->len; i++) {
        PgSheetColumn *column = pg_sheet_column(sheet, i);
        if (pg_column_is_empty(column))
            continue;
        g_string_assign(column->text, column->title ?: "");
        size_t least = column->title ? pg_text_width(column->title)
                                     : (size_t)ceil(column->widest_bar * BAR_WIDTH);
        column->width = MIN(MAX(column->width, least), width ?: MAX_PADDED_WIDTH);
        total += column->width + GAP_WIDTH;
    }
    fit(sheet, total - MIN(total, GAP_WIDTH), width);
    draw_line(sheet, indent, width != 0);
    for (guint i = 0; i < sheet->columns->len; i++)
        g_string_truncate(pg_sheet_column(sheet, i)->text, 0);
}
