#include "diff_report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "views.h"

#define DIFF_VERSION 1
#define SHOWN_ROWS 15

static const char *const CHANGES[] = {"none", "added", "removed", "changed"};

static const struct {
    const char *key;
    const char *bytes;
    const char *pages;
    const char *functions;
} KINDS[] = {
    [PG_USAGE_TOUCHES] = {"touches", "Memory touched", "Pages touched", "Functions that ran"},
    [PG_USAGE_TEXT] = {"touches", "Memory touched", "Pages touched",
                       "Functions that touched a page"},
    [PG_USAGE_FAULTS] = {"faults", "Memory brought in", "Pages faulted on",
                         "Functions that faulted"},
    [PG_USAGE_FUNCTIONS] = {"functions", "Memory under functions that ran",
                            "Pages under functions that ran", "Functions that ran"},
};

static json_t *add_change(json_t *rows, PgChange change, const char *path)
{
    json_t *row = cli_add_row(rows);
    cli_set_text(row, "change", CHANGES[change]);
    cli_set_text(row, "file", path);
    return row;
}

static json_t *file_rows(const GArray *files)
{
    json_t *rows = json_array();
    for (guint i = 0; i < files->len; i++) {
        const PgFileChange *file = &g_array_index(files, PgFileChange, i);
        json_t *row = add_change(rows, file->change, file->path);
        cli_set_text(row, "old_file", file->old_path);
        json_object_set_new(row, "rebuilt", json_boolean(file->is_rebuilt));
        cli_set_count(row, "pages_before", file->pages_before);
        cli_set_count(row, "pages_after", file->pages_after);
        cli_set_count(row, "bytes_before", file->bytes_before);
        cli_set_count(row, "bytes_after", file->bytes_after);
    }
    return rows;
}

static json_t *function_rows(const GArray *functions, unsigned page_shift)
{
    json_t *rows = json_array();
    for (guint i = 0; i < functions->len; i++) {
        const PgFunctionChange *function = &g_array_index(functions, PgFunctionChange, i);
        json_t *row = add_change(rows, function->change, function->path);
        cli_set_text(row, "function", function->name);
        cli_set_count(row, "memory_pages_before", function->memory_pages_before);
        cli_set_count(row, "memory_pages_after", function->memory_pages_after);
        cli_set_count(row, "bytes_before", function->memory_pages_before << page_shift);
        cli_set_count(row, "bytes_after", function->memory_pages_after << page_shift);
    }
    return rows;
}

static json_t *page_rows(const GArray *pages)
{
    json_t *rows = json_array();
    for (guint i = 0; i < pages->len; i++) {
        const PgPageChange *page = &g_array_index(pages, PgPageChange, i);
        json_t *row = add_change(rows, page->change, page->path);
        cli_set_count(row, "offset", page->offset);
        cli_set_text(row, "symbol", page->name);
    }
    return rows;
}

static json_t *totals(const PgUsage *usage)
{
    json_t *object = json_object();
    cli_set_count(object, "bytes", usage->size_bytes);
    cli_set_count(object, "pages", usage->page_count);
    if (usage->kind == PG_USAGE_FAULTS)
        cli_set_faults(object, usage->model, usage->minor_faults, usage->major_faults);
    return object;
}

static char *format_growth(CliType type, int64_t growth)
{
    g_autofree char *size = cli_format(type, ABS(growth));
    return g_strconcat(growth > 0 ? "+" : growth < 0 ? "-" : "", size, NULL);
}

static int64_t count_in(const json_t *row, const char *key)
{
    return json_integer_value(json_object_get(row, key));
}

/* Appends nothing if the runs do not know that total. */
static void append_total(GString *text, const json_t *all, CliColumn total)
{
    if (!json_is_integer(json_object_get(json_object_get(all, "after"), total.key)))
        return;
    int64_t before = count_in(json_object_get(all, "before"), total.key);
    int64_t after = count_in(json_object_get(all, "after"), total.key);
    g_autofree char *old = cli_format(total.type, before);
    g_autofree char *new = cli_format(total.type, after);
    g_autofree char *change = format_growth(total.type, after - before);
    g_string_append_printf(text, "%s: %s before, %s after", total.title, old, new);
    if (before && before != after)
        g_string_append_printf(text, " (%s, %+.2f%%)", change,
                               100 * (double)(after - before) / (double)before);
    g_string_append_c(text, '\n');
}

/* The rows that changed, with the fields that only the text has. */
static json_t *for_text(const json_t *rows)
{
    json_t *shown = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (strcmp(json_string_value(json_object_get(row, "change")), "none") == 0)
            continue;
        int64_t growth = count_in(row, "bytes_after") - count_in(row, "bytes_before");
        g_autofree char *text = growth ? format_growth(CLI_BYTES, growth) : NULL;
        cli_set_text(row, "growth", text);
        if (json_equal(json_object_get(row, "old_file"), json_object_get(row, "file")))
            cli_set_null(row, "old_file");
        if (json_is_true(json_object_get(row, "rebuilt")))
            cli_set_text(row, "change", "rebuilt");
        json_array_append(shown, row);
    }
    return shown;
}

static void append_table(GString *text, const char *title, const CliColumn *columns,
                         const json_t *rows)
{
    g_autoptr(json_t) shown = for_text(rows);
    if (json_array_size(shown) == 0)
        return;
    g_autofree char *count = cli_format(CLI_COUNT, json_array_size(shown));
    g_string_append_printf(text, "\n%s", title);
    if (json_array_size(shown) > SHOWN_ROWS)
        g_string_append_printf(text, " (%d of %s changes; all with --json)", SHOWN_ROWS, count);
    g_string_append_c(text, '\n');
    cli_table_append(text, columns, shown, (CliLayout){SHOWN_ROWS, cli_terminal_width(), 2});
}

static void print_text(const json_t *all, const PgUsage *after)
{
    static const CliColumn files[] = {{"growth", "Growth", CLI_ID},
                                      {"bytes_before", "Before", CLI_BYTES},
                                      {"bytes_after", "After", CLI_BYTES},
                                      {"change", "Change", CLI_TEXT},
                                      {"file", "File", CLI_TEXT},
                                      {"old_file", "Was", CLI_TEXT},
                                      {0}};
    static const CliColumn functions[] = {{"change", "Change", CLI_TEXT},
                                          {"growth", "Anonymous memory", CLI_ID},
                                          {"function", "Function", CLI_TEXT},
                                          {"file", "File", CLI_TEXT},
                                          {0}};
    static const CliColumn pages[] = {{"change", "Change", CLI_TEXT},
                                      {"offset", "Offset", CLI_HEX},
                                      {"symbol", "First used for", CLI_TEXT},
                                      {"file", "File", CLI_TEXT},
                                      {0}};
    g_autoptr(GString) text = g_string_new(NULL);
    cli_hide_sum_of_faults(json_object_get(all, "after"));
    append_total(text, all, (CliColumn){"bytes", KINDS[after->kind].bytes, CLI_BYTES});
    append_total(text, all, (CliColumn){"pages", KINDS[after->kind].pages, CLI_COUNT});
    append_total(text, all, (CliColumn){"faults", "Faults", CLI_COUNT});
    append_total(text, all, (CliColumn){"minor_faults", "Minor faults", CLI_COUNT});
    append_total(text, all, (CliColumn){"major_faults", "Major faults", CLI_COUNT});
    size_t length = text->len;
    append_table(text, "Files", files, json_object_get(all, "files"));
    append_table(text, KINDS[after->kind].functions, functions, json_object_get(all, "functions"));
    append_table(text, "Pages of files", pages, json_object_get(all, "pages"));
    if (text->len == length)
        g_string_append(text, "No file, function or page was added or removed.\n");
    fputs(text->str, stdout);
}

void cli_diff_report(const PgDiff *diff, const PgUsage *before, const PgUsage *after, gboolean json)
{
    g_autoptr(json_t) all = json_object();
    cli_set_count(all, "version", DIFF_VERSION);
    cli_set_text(all, "records", KINDS[after->kind].key);
    json_object_set_new(all, "before", totals(before));
    json_object_set_new(all, "after", totals(after));
    json_object_set_new(all, "files", file_rows(diff->files));
    json_object_set_new(all, "functions", function_rows(diff->functions, after->model->page_shift));
    json_object_set_new(all, "pages", page_rows(diff->pages));
    if (json)
        cli_print_json(all);
    else
        print_text(all, after);
}
