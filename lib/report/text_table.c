#include "lib/report/text_table.h"

#include <math.h>
#include <string.h>

#define GAP_WIDTH 2
#define BAR_WIDTH 20
#define MIN_TEXT_WIDTH 12
#define MAX_PADDED_WIDTH 64 /* One long C++ name must not push every row's next column away. */

typedef struct {
    const char *title; /* It is NULL for a bar. */
    gboolean is_text;
    uint64_t largest; /* This is the largest count of a bar. */
    size_t width;     /* It is 0 for a column that is left out. */
    GString *cell;    /* This is the cell of the present row. */
} Column;

struct PgTextTable {
    GArray *columns;
    guint next; /* The next cell most likely belongs to this column. */
    size_t indent;
    size_t width;
    gboolean is_drawing;
};

static void clear_column(void *column)
{
    g_string_free(((Column *)column)->cell, TRUE);
}

PgTextTable *pg_text_table_new(size_t indent, size_t width)
{
    PgTextTable table = {g_array_new(FALSE, FALSE, sizeof(Column)), 0, indent, width, FALSE};
    g_array_set_clear_func(table.columns, clear_column);
    return g_memdup2(&table, sizeof table);
}

void pg_text_table_free(PgTextTable *table)
{
    g_array_unref(table->columns);
    g_free(table);
}

static Column *column_at(const PgTextTable *table, guint index)
{
    return &g_array_index(table->columns, Column, index);
}

static void append_bar(GString *bar, double share)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    gboolean is_utf8 = g_get_charset(NULL);
    unsigned length = (unsigned)ceil(CLAMP(share, 0, 1) * BAR_WIDTH * 8);
    for (; length >= 8; length -= 8)
        g_string_append(bar, is_utf8 ? "█" : "#");
    g_string_append(bar, is_utf8 || !length ? eighths[length] : "#");
}

static size_t character_width(const char *text)
{
    gunichar character = g_utf8_get_char(text);
    if (character < 0x80)
        return 1;
    return g_unichar_iszerowidth(character) ? 0 : 1 + !!g_unichar_iswide(character);
}

static size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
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
    size_t left = text_width(text);
    while (left >= width && start < end) {
        if (is_path) {
            left -= character_width(start);
            start = g_utf8_next_char(start);
        } else {
            end = g_utf8_prev_char(end);
            left -= character_width(end);
        }
    }
    g_string_append(line, is_path ? dots : "");
    g_string_append_len(line, start, end - start);
    g_string_append(line, is_path ? "" : dots);
    return left + 1;
}

/*
 * Returns the column of a title, and adds it if it is new. A row may skip columns. A new column
 * goes after the last one that the row has filled.
 */
static Column *find_column(PgTextTable *table, const char *title)
{
    guint index = table->next;
    while (title && index < table->columns->len &&
           g_strcmp0(column_at(table, index)->title, title) != 0)
        index++;
    if (index == table->columns->len || (!title && column_at(table, index)->title))
        g_array_insert_val(table->columns, index = table->next,
                           ((Column){.title = title, .cell = g_string_new(NULL)}));
    table->next = index + 1;
    return column_at(table, index);
}

void pg_text_table_put(PgTextTable *table, const char *title, const PgValue *value)
{
    Column *column = find_column(table, title);
    if (title) {
        pg_value_append(column->cell, value, FALSE);
        column->is_text |= column->cell->len && !value->is_right &&
                           (value->type == PG_VALUE_TEXT || value->type == PG_VALUE_COMMAND ||
                            value->type == PG_VALUE_PHRASE);
    } else if (value->is_known && value->type == PG_VALUE_SHARE) {
        append_bar(column->cell, value->real);
    } else if (value->is_known) {
        column->largest = MAX(column->largest, value->number);
        append_bar(column->cell, (double)value->number / (double)MAX(column->largest, 1));
    }
}

static void append_spaces(GString *text, size_t count)
{
    while (count--)
        g_string_append_c(text, ' ');
}

static void draw_row(const PgTextTable *table, FILE *out)
{
    g_autoptr(GString) line = g_string_sized_new(200);
    size_t pending = table->indent;
    for (guint i = 0; i < table->columns->len; i++) {
        const Column *column = column_at(table, i);
        size_t width = text_width(column->cell->str);
        size_t padding = column->width - MIN(width, column->width);
        gboolean is_left = column->is_text || !column->title;
        if (!column->cell->len) {
            pending += column->width ? padding + GAP_WIDTH : 0;
            continue;
        }
        append_spaces(line, pending + (is_left ? 0 : padding));
        if (table->width && width > column->width && column->is_text)
            padding = column->width - append_shortened(line, column->cell->str, column->width);
        else
            g_string_append(line, column->cell->str);
        pending = (is_left ? padding : 0) + GAP_WIDTH;
    }
    fprintf(out, "%s\n", line->str);
}

void pg_text_table_end_row(PgTextTable *table, FILE *out)
{
    if (table->is_drawing)
        draw_row(table, out);
    for (guint i = 0; i < table->columns->len; i++) {
        Column *column = column_at(table, i);
        if (!table->is_drawing)
            column->width = MAX(column->width, text_width(column->cell->str));
        g_string_truncate(column->cell, 0);
    }
    table->next = 0;
}

/* Narrows the widest column of text, again and again, until the table fits. */
static void fit(PgTextTable *table, size_t total)
{
    for (; table->width && total > table->width; total--) {
        Column *widest = NULL;
        for (guint i = 0; i < table->columns->len; i++) {
            Column *column = column_at(table, i);
            if (column->is_text && column->width > (widest ? widest->width : MIN_TEXT_WIDTH))
                widest = column;
        }
        if (!widest)
            return;
        widest->width--;
    }
}

void pg_text_table_begin_drawing(PgTextTable *table, FILE *out)
{
    size_t total = table->indent;
    for (guint i = 0; i < table->columns->len; i++) {
        Column *column = column_at(table, i);
        if (!column->width)
            continue;
        g_string_assign(column->cell, column->title ?: "");
        column->width = MIN(MAX(column->width, text_width(column->cell->str)),
                            table->width ?: MAX_PADDED_WIDTH);
        total += column->width + GAP_WIDTH;
    }
    fit(table, total - MIN(total, GAP_WIDTH));
    table->is_drawing = TRUE;
    pg_text_table_end_row(table, out);
}
