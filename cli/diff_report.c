#include "diff_report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "table.h"

#define DIFF_VERSION 1
#define SHOWN_ROWS 15

static const char *const CHANGES[] = {"none", "added", "removed", "changed"};

static const struct {
    const char *key;
    const char *pages;
    const char *functions;
} KINDS[] = {
    [PG_USAGE_TOUCHES] = {"touches", "Pages touched", "Functions that ran"},
    [PG_USAGE_TEXT] = {"touches", "Pages touched", "Functions that touched a page"},
    [PG_USAGE_FAULTS] = {"faults", "Pages faulted on", "Functions that faulted"},
    [PG_USAGE_FUNCTIONS] = {"functions", "Pages under functions that ran", "Functions that ran"},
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
    }
    return rows;
}

static json_t *function_rows(const GArray *functions)
{
    json_t *rows = json_array();
    for (guint i = 0; i < functions->len; i++) {
        const PgFunctionChange *function = &g_array_index(functions, PgFunctionChange, i);
        json_t *row = add_change(rows, function->change, function->path);
        cli_set_text(row, "function", function->name);
        cli_set_count(row, "memory_pages_before", function->memory_pages_before);
        cli_set_count(row, "memory_pages_after", function->memory_pages_after);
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
    cli_set_count(object, "pages", usage->page_count);
    if (usage->kind == PG_USAGE_FAULTS) {
        cli_set_count(object, "minor_faults", usage->minor_faults);
        cli_set_count(object, "major_faults", usage->major_faults);
    }
    return object;
}

static char *signed_count(int64_t count)
{
    g_autofree char *size = cli_format(CLI_COUNT, ABS(count));
    return g_strconcat(count > 0 ? "+" : count < 0 ? "-" : "", size, NULL);
}

static void append_total(GString *text, const char *title, uint64_t before, uint64_t after)
{
    g_autofree char *old = cli_format(CLI_COUNT, before);
    g_autofree char *new = cli_format(CLI_COUNT, after);
    g_autofree char *change = signed_count((int64_t)(after - before));
    g_string_append_printf(text, "%s: %s before, %s after", title, old, new);
    if (before && before != after)
        g_string_append_printf(text, " (%s, %+.2f%%)", change,
                               100 * ((double)after - (double)before) / (double)before);
    g_string_append_c(text, '\n');
}

static int64_t count_in(const json_t *row, const char *key)
{
    return json_integer_value(json_object_get(row, key));
}

/* The rows that changed, with the fields that only the text has. */
static json_t *for_text(const json_t *rows)
{
    json_t *shown = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (strcmp(json_string_value(json_object_get(row, "change")), "none") == 0)
            continue;
        int64_t growth = count_in(row, "pages_after") - count_in(row, "pages_before") +
                         count_in(row, "memory_pages_after") - count_in(row, "memory_pages_before");
        g_autofree char *text = growth ? signed_count(growth) : NULL;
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

static void print_text(const json_t *all, const PgUsage *before, const PgUsage *after)
{
    static const CliColumn files[] = {{"growth", "Pages", CLI_ID},
                                      {"pages_before", "Before", CLI_COUNT},
                                      {"pages_after", "After", CLI_COUNT},
                                      {"change", "Change", CLI_TEXT},
                                      {"file", "File", CLI_TEXT},
                                      {"old_file", "Was", CLI_TEXT},
                                      {0}};
    static const CliColumn functions[] = {{"change", "Change", CLI_TEXT},
                                          {"growth", "Anonymous pages", CLI_ID},
                                          {"function", "Function", CLI_TEXT},
                                          {"file", "File", CLI_TEXT},
                                          {0}};
    static const CliColumn pages[] = {{"change", "Change", CLI_TEXT},
                                      {"offset", "Offset", CLI_HEX},
                                      {"symbol", "First used for", CLI_TEXT},
                                      {"file", "File", CLI_TEXT},
                                      {0}};
    g_autoptr(GString) text = g_string_new(NULL);
    append_total(text, KINDS[after->kind].pages, before->page_count, after->page_count);
    if (after->kind == PG_USAGE_FAULTS) {
        append_total(text, "Minor faults", before->minor_faults, after->minor_faults);
        append_total(text, "Major faults", before->major_faults, after->major_faults);
    }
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
    json_object_set_new(all, "functions", function_rows(diff->functions));
    json_object_set_new(all, "pages", page_rows(diff->pages));
    if (json)
        cli_print_json(all);
    else
        print_text(all, before, after);
}
