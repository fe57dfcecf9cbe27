#include "table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "stream/bytes.h"
#include "stream/quantity.h"

#define GAP_WIDTH 2
#define BAR_WIDTH 20
#define MIN_TEXT_WIDTH 12
#define MAX_PADDED_WIDTH 64 /* one long C++ name must not push every row's next column away */

json_t *cli_add_row(json_t *rows)
{
    json_t *row = json_object();
    json_array_append_new(rows, row);
    return row;
}

json_t *cli_json_text(const char *text)
{
    if (!text)
        return json_null();
    if (g_utf8_validate(text, -1, NULL))
        return json_string_nocheck(text);
    g_autofree char *printable = pg_printable(text);
    return json_string_nocheck(printable);
}

void cli_set_text(json_t *row, const char *key, const char *text)
{
    json_object_set_new_nocheck(row, key, cli_json_text(text));
}

void cli_set_string(json_t *row, const char *key, ProtobufCBinaryData string)
{
    g_autofree char *text = pg_bytes_dup(string);
    cli_set_text(row, key, *text ? text : NULL);
}

void cli_set_count(json_t *row, const char *key, uint64_t count)
{
    json_object_set_new_nocheck(row, key, json_integer((json_int_t)MIN(count, INT64_MAX)));
}

void cli_set_null(json_t *row, const char *key)
{
    json_object_set_new_nocheck(row, key, json_null());
}

void cli_set_address(json_t *row, const char *key, uint64_t address)
{
    json_object_set_new_nocheck(row, key, json_sprintf("0x%" PRIx64, address));
}

static char *format_scaled(uint64_t value, unsigned step, const char *const *units)
{
    if (value < step)
        return g_strdup_printf("%" PRIu64 " %s", value, *units);
    double scaled = (double)value;
    for (; scaled >= step - 0.5 && units[1]; units++)
        scaled /= step;
    return g_strdup_printf("%.*f %s", scaled < 99.95, scaled, *units);
}

char *cli_format(CliType type, uint64_t value)
{
    switch (type) {
    case CLI_NONZERO:
        return value ? pg_format_count(value) : g_strdup("");
    case CLI_COUNT:
        return pg_format_count(value);
    case CLI_HEX:
        return g_strdup_printf("0x%" PRIx64, value);
    case CLI_BYTES:
        return format_scaled(value, 1024, (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
    case CLI_DURATION:
        return format_scaled(value, 1000, (const char *[]){"ns", "us", "ms", "s", NULL});
    default:
        return g_strdup_printf("%" PRIu64, value);
    }
}

char *cli_format_share(double share)
{
    if (share > 0 && share < 0.01)
        return g_strdup("<1%");
    return g_strdup_printf("%.0f%%", share < 1 ? MIN(share * 100, 99) : share * 100);
}

static char *format_bar(double share)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    unsigned length = (unsigned)ceil(CLAMP(share, 0, 1) * BAR_WIDTH * 8);
    if (!g_get_charset(NULL))
        return g_strnfill((length + 7) / 8, '#');
    GString *bar = g_string_new(NULL);
    for (; length >= 8; length -= 8)
        g_string_append(bar, "█");
    return g_string_free(g_string_append(bar, eighths[length]), FALSE);
}

static char *format_cell(CliType type, const json_t *value, double largest)
{
    if (json_is_string(value))
        return pg_printable(json_string_value(value));
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "yes" : "no");
    if (!json_is_number(value))
        return g_strdup("");
    if (type == CLI_BAR)
        return format_bar(json_number_value(value) / largest);
    if (json_is_real(value))
        return cli_format_share(json_real_value(value));
    return cli_format(type, json_integer_value(value));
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

/* A path keeps its end, and anything else its start. Returns the width that was appended. */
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

typedef struct {
    CliType type;
    GPtrArray *cells; /* the title, then the rows */
    size_t width;
} Column;

static void column_clear(void *column)
{
    g_ptr_array_unref(((Column *)column)->cells);
}

static void add_column(GArray *columns, const CliColumn *wanted, const json_t *rows, size_t count)
{
    double largest = 1;
    for (size_t i = 0; wanted->type == CLI_BAR && i < count; i++)
        largest =
            fmax(largest, json_number_value(json_object_get(json_array_get(rows, i), wanted->key)));

    Column column = {wanted->type, g_ptr_array_new_with_free_func(g_free), 0};
    g_ptr_array_add(column.cells, g_strdup(wanted->title));
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_object_get(json_array_get(rows, i), wanted->key);
        char *cell = format_cell(wanted->type, value, largest);
        size_t width = text_width(cell);
        g_ptr_array_add(column.cells, cell);
        column.width = MAX(column.width, width);
    }
    if (count && !column.width) {
        column_clear(&column);
        return;
    }
    column.width = MAX(column.width, text_width(wanted->title));
    g_array_append_val(columns, column);
}

static void fit(GArray *columns, CliLayout layout)
{
    size_t total = layout.indent;
    for (guint i = 0; i < columns->len; i++) {
        Column *column = &g_array_index(columns, Column, i);
        column->width = MIN(column->width, layout.width ? layout.width : MAX_PADDED_WIDTH);
        total += column->width + (i ? GAP_WIDTH : 0);
    }
    for (; layout.width && total > layout.width; total--) {
        Column *widest = NULL;
        for (guint i = 0; i < columns->len; i++) {
            Column *column = &g_array_index(columns, Column, i);
            if (column->type == CLI_TEXT &&
                column->width > (widest ? widest->width : MIN_TEXT_WIDTH))
                widest = column;
        }
        if (!widest)
            return;
        widest->width--;
    }
}

static void append_spaces(GString *text, size_t count)
{
    while (count--)
        g_string_append_c(text, ' ');
}

static void append_line(GString *text, const GArray *columns, size_t index, CliLayout layout)
{
    size_t pending = layout.indent;
    for (guint i = 0; i < columns->len; i++) {
        const Column *column = &g_array_index(columns, Column, i);
        const char *cell = g_ptr_array_index(column->cells, index);
        size_t width = text_width(cell);
        size_t padding = column->width - MIN(width, column->width);
        gboolean is_left = column->type == CLI_TEXT || column->type == CLI_BAR;
        if (!*cell) {
            pending += padding + GAP_WIDTH;
            continue;
        }
        append_spaces(text, pending + (is_left ? 0 : padding));
        if (layout.width && width > column->width && column->type == CLI_TEXT)
            padding = column->width - append_shortened(text, cell, column->width);
        else
            g_string_append(text, cell);
        pending = (is_left ? padding : 0) + GAP_WIDTH;
    }
    g_string_append_c(text, '\n');
}

void cli_table_append(GString *text, const CliColumn *columns, const json_t *rows, CliLayout layout)
{
    size_t count = MIN(json_array_size(rows), layout.max_rows ? layout.max_rows : SIZE_MAX);
    g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(Column));
    g_array_set_clear_func(shown, column_clear);
    for (; columns->key; columns++)
        add_column(shown, columns, rows, count);
    fit(shown, layout);
    for (size_t i = 0; i <= count; i++)
        append_line(text, shown, i, layout);
}

size_t cli_terminal_width(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void cli_print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
}

void cli_print_rows(const CliColumn *columns, const json_t *rows, gboolean json)
{
    if (json) {
        cli_print_json(rows);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    cli_table_append(text, columns, rows, (CliLayout){.width = cli_terminal_width()});
    fputs(text->str, stdout);
}
