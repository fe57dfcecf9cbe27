#include "table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "json_stream.h"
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

static void append_row(json_t *row, void *rows)
{
    json_array_append(rows, row);
}

CliRowSink cli_sink_into(json_t *rows)
{
    return (CliRowSink){append_row, rows};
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

void cli_set_count_if(json_t *row, const char *key, gboolean is_known, uint64_t count)
{
    if (is_known)
        cli_set_count(row, key, count);
    else
        cli_set_null(row, key);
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
    CliColumn wanted;
    double largest; /* of a bar's values */
    size_t width;
} Column;

/* A table is drawn in two passes over its rows: one measures the columns, and one writes them. */
typedef struct {
    GArray *columns;
    CliLayout layout;
    size_t row_count;
    GString *text;
    FILE *stream; /* if it is not NULL, each line goes on from `text` to it */
} Table;

static void measure_row(json_t *row, void *data)
{
    Table *table = data;
    table->row_count++;
    for (guint i = 0; i < table->columns->len; i++) {
        Column *column = &g_array_index(table->columns, Column, i);
        const json_t *value = json_object_get(row, column->wanted.key);
        if (column->wanted.type == CLI_BAR)
            column->largest = fmax(column->largest, json_number_value(value));
        g_autofree char *cell = format_cell(column->wanted.type, value, fmax(column->largest, 1));
        column->width = MAX(column->width, text_width(cell));
    }
}

static void drop_empty_columns(Table *table)
{
    for (guint i = table->columns->len; i-- > 0;) {
        Column *column = &g_array_index(table->columns, Column, i);
        if (table->row_count && !column->width)
            g_array_remove_index(table->columns, i);
        else
            column->width = MAX(column->width, text_width(column->wanted.title));
    }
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
            if (column->wanted.type == CLI_TEXT &&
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

/* Without a row, it writes the titles. */
static void append_line(json_t *row, void *data)
{
    const Table *table = data;
    GString *text = table->text;
    size_t pending = table->layout.indent;
    for (guint i = 0; i < table->columns->len; i++) {
        const Column *column = &g_array_index(table->columns, Column, i);
        CliType type = column->wanted.type;
        g_autofree char *cell = row ? format_cell(type, json_object_get(row, column->wanted.key),
                                                  fmax(column->largest, 1))
                                    : g_strdup(column->wanted.title);
        size_t width = text_width(cell);
        size_t padding = column->width - MIN(width, column->width);
        gboolean is_left = type == CLI_TEXT || type == CLI_BAR;
        if (!*cell) {
            pending += padding + GAP_WIDTH;
            continue;
        }
        append_spaces(text, pending + (is_left ? 0 : padding));
        if (table->layout.width && width > column->width && type == CLI_TEXT)
            padding = column->width - append_shortened(text, cell, column->width);
        else
            g_string_append(text, cell);
        pending = (is_left ? padding : 0) + GAP_WIDTH;
    }
    g_string_append_c(text, '\n');
    if (table->stream) {
        fputs(text->str, table->stream);
        g_string_truncate(text, 0);
    }
}

static void measure(Table *table, const CliColumn *columns, CliRowSource rows)
{
    for (; columns->key; columns++)
        g_array_append_vals(table->columns, &(Column){.wanted = *columns}, 1);
    rows.give(rows.data, (CliRowSink){measure_row, table});
    drop_empty_columns(table);
    fit(table->columns, table->layout);
}

static void draw(Table *table, CliRowSource rows)
{
    append_line(NULL, table);
    rows.give(rows.data, (CliRowSink){append_line, table});
}

typedef struct {
    const json_t *rows;
    size_t count;
} FirstRows;

static void give_first_rows(const void *data, CliRowSink sink)
{
    const FirstRows *first = data;
    for (size_t i = 0; i < first->count; i++)
        sink.take(json_array_get(first->rows, i), sink.data);
}

void cli_table_append(GString *text, const CliColumn *columns, const json_t *rows, CliLayout layout)
{
    FirstRows first = {rows, MIN(json_array_size(rows), layout.max_rows ?: SIZE_MAX)};
    CliRowSource source = {give_first_rows, &first};
    g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(Column));
    Table table = {.columns = shown, .layout = layout, .text = text};
    measure(&table, columns, source);
    draw(&table, source);
}

size_t cli_table_print(const CliColumn *columns, CliRowSource rows)
{
    g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(Column));
    g_autoptr(GString) line = g_string_new(NULL);
    Table table = {
        .columns = shown, .layout.width = cli_terminal_width(), .text = line, .stream = stdout};
    measure(&table, columns, rows);
    if (table.row_count)
        draw(&table, rows);
    return table.row_count;
}

size_t cli_terminal_width(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void cli_print_json(const json_t *value)
{
    cli_json_put(&(CliJsonStream){0}, NULL, value);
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
