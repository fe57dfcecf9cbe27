#include "report_functions.h"

#include <stdio.h>
#include <string.h>

#include "analysis/first_runs.h"
#include "stream/bytes.h"
#include "stream/error.h"
#include "table.h"

#define REPORT_VERSION 1
#define SHOWN_ROWS 10

static const CliColumn FILE_COLUMNS[] = {{"functions", "Functions", CLI_COUNT},
                                         {"unnamed_functions", "Unnamed", CLI_NONZERO},
                                         {"function_bytes", "Size", CLI_BYTES},
                                         {"spanned_pages", "Pages", CLI_COUNT},
                                         {"packed_pages", "If packed", CLI_COUNT},
                                         {"file", "File", CLI_TEXT},
                                         {0}};
static const CliColumn FUNCTION_COLUMNS[] = {{"since_start_ns", "After", CLI_DURATION},
                                             {"pid", "PID", CLI_ID},
                                             {"offset", "Offset", CLI_HEX},
                                             {"size_bytes", "Size", CLI_BYTES},
                                             {"function", "Function", CLI_TEXT},
                                             {"file", "File", CLI_TEXT},
                                             {0}};

static void set_known(json_t *row, const char *key, uint64_t count)
{
    if (count)
        cli_set_count(row, key, count);
    else
        cli_set_null(row, key);
}

static json_t *file_rows(const PgFirstRuns *runs)
{
    g_autoptr(GArray) files = pg_first_runs_files(runs);
    json_t *rows = json_array();
    for (guint i = 0; i < files->len; i++) {
        const PgFileFunctions *file = &g_array_index(files, PgFileFunctions, i);
        json_t *row = cli_add_row(rows);
        cli_set_text(row, "file", file->file);
        cli_set_count(row, "functions", file->function_count);
        cli_set_count(row, "unnamed_functions", file->unnamed_count);
        set_known(row, "function_bytes", file->size_bytes);
        cli_set_count(row, "spanned_pages", file->pages);
        set_known(row, "packed_pages", file->packed_pages);
    }
    return rows;
}

static json_t *function_rows(const PgFirstRuns *runs, uint64_t start_time_ns)
{
    const GArray *functions = pg_first_runs_functions(runs);
    json_t *rows = json_array();
    for (guint i = 0; i < functions->len; i++) {
        const PgFirstRun *function = &g_array_index(functions, PgFirstRun, i);
        json_t *row = cli_add_row(rows);
        cli_set_text(row, "function", function->name);
        cli_set_text(row, "file", function->file);
        cli_set_count(row, "offset", function->offset);
        set_known(row, "size_bytes", function->size_bytes);
        cli_set_count(row, "since_start_ns",
                      function->time_ns - MIN(start_time_ns, function->time_ns));
        set_known(row, "pid", function->pid);
    }
    return rows;
}

static void append_table(GString *text, const char *title, const char *view,
                         const CliColumn *columns, const json_t *rows)
{
    if (json_array_size(rows) == 0)
        return;
    g_string_append_printf(text, "\n%s", title);
    if (json_array_size(rows) > SHOWN_ROWS)
        g_string_append_printf(text, " (first %d; all with --by %s)", SHOWN_ROWS, view);
    g_string_append_c(text, '\n');
    cli_table_append(text, columns, rows, (CliLayout){SHOWN_ROWS, cli_terminal_width(), 2});
}

static void print_all(const PgModel *model, json_t *files, json_t *functions, gboolean json)
{
    g_auto(GStrv) words = pg_bytes_dup_all(model->header->command, model->header->n_command);
    if (json) {
        json_t *command = json_array();
        for (GStrv word = words; *word; word++)
            json_array_append_new(command, cli_json_text(*word));
        g_autoptr(json_t) all = json_pack(
            "{si s{ss ss so} sO sO}", "version", REPORT_VERSION, "run", "records", "functions",
            "producer", "breakpoints", "command", command, "files", files, "functions", functions);
        cli_print_json(all);
        return;
    }
    g_autofree char *title = pg_printable_command((const char *const *)words);
    g_autofree char *count = cli_format(CLI_COUNT, json_array_size(functions));
    g_autoptr(GString) text = g_string_new(title);
    g_string_append_printf(text,
                           "\n  Recorded  with breakpoints: which functions ran, but no pages or "
                           "data\n  Functions %s; `pagein order` packs them together\n",
                           count);
    append_table(text, "Files, and the pages that those functions lie on", "file", FILE_COLUMNS,
                 files);
    append_table(text, "Functions, as they first ran", "function", FUNCTION_COLUMNS, functions);
    fputs(text->str, stdout);
}

int cli_report_functions(CliReading *reading, const char *view, gboolean json, GError **error)
{
    gboolean by_file = g_strcmp0(view, "file") == 0;
    if (view && !by_file && strcmp(view, "function") != 0)
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s was recorded with --functions, so it has views by file and by function "
                       "only; record without that option to see pages",
                       pg_source_name(reading->source));
    g_autoptr(PgFirstRuns) runs = pg_first_runs_new(reading->model);
    if (!cli_reading_replay(reading, &(PgObserver){.item = pg_first_runs_add, .data = runs}, error))
        return 1;
    g_autoptr(json_t) files = file_rows(runs);
    g_autoptr(json_t) functions = function_rows(runs, reading->model->header->start_time_ns);
    if (view)
        cli_print_rows(by_file ? FILE_COLUMNS : FUNCTION_COLUMNS, by_file ? files : functions,
                       json);
    else
        print_all(reading->model, files, functions, json);
    return cli_reading_finish(reading);
}
