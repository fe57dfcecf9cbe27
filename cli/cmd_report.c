#include <stdio.h>
#include <string.h>

#include "command.h"
#include "report_functions.h"
#include "report_lines.h"
#include "report_text.h"

static gboolean find_view(const char *name, unsigned *view, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (*view = 0; *view < CLI_VIEW_COUNT; (*view)++) {
        if (strcmp(name, cli_views[*view].name) == 0 || strcmp(name, cli_views[*view].key) == 0)
            return TRUE;
        g_string_append_printf(names, "%s%s", *view ? ", " : "", cli_views[*view].name);
    }
    return pg_fail(error, PG_ERROR_USAGE, "cannot report by '%s'; use one of %s, line", name,
                   names->str);
}

typedef struct {
    const CliReport *report;
    unsigned view;
} Chosen;

static void take_for_text(json_t *row, void *sink)
{
    cli_row_for_text(row, FALSE, *(const CliRowSink *)sink);
}

static void give_for_text(const void *data, CliRowSink sink)
{
    const Chosen *chosen = data;
    cli_report_give_view(chosen->report, chosen->view, (CliRowSink){take_for_text, &sink});
}

static void print_view(const CliReport *report, unsigned view, gboolean json)
{
    size_t row_count =
        json ? cli_report_print_view_json(report, view)
             : cli_table_print(cli_view_columns(view, report->reading->model),
                               (CliRowSource){give_for_text, &(Chosen){report, view}});
    if (row_count == 0)
        pg_say("%s has nothing to show by %s: %s", pg_source_name(report->reading->source),
               cli_views[view].name, cli_views[view].if_empty);
}

static void print_all(const CliReport *report, gboolean json)
{
    if (json) {
        cli_report_print_json(report);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    cli_report_append(text, report, cli_terminal_width());
    fputs(text->str, stdout);
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *by = NULL;
    g_autofree char *from = NULL;
    g_autofree char *until = NULL;
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, "Print one view, with all its rows", "VIEW"},
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &from, "Count only what follows this mark", "MARK"},
        {"until", 0, 0, G_OPTION_ARG_FILENAME, &until, "Count only what precedes this mark",
         "MARK"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every row", NULL},
        CLI_SEARCH_OPTIONS,
        {0},
    };
    PgSourceOptions source = {0};
    g_auto(GStrv) operands = cli_parse(command, argv, options, &source, 1, 1, error);
    unsigned view = 0;
    gboolean by_line = g_strcmp0(by, "line") == 0;
    if (!operands || (by && !by_line && !find_view(by, &view, error)))
        return 2;

    g_auto(CliReading) reading = {0};
    if (!cli_reading_open(&reading, operands[0], &source, error))
        return 1;
    if (pg_run_holds(reading.model->header, PG_FACT(FUNCTION_STARTS))) {
        if (from || until)
            return pg_fail(error, PG_ERROR_FAILED, "a run recorded with --functions has no marks");
        return cli_report_functions(&reading, by && !by_line ? cli_views[view].name : by, json,
                                    error);
    }
    PgWindow window = {.from_mark = from, .until_mark = until};
    if (by_line)
        return cli_report_lines(&reading, &window, json, error);
    g_autoptr(PgSummary) summary = pg_summary_new(reading.model, &window);
    PgObserver observer = {.item = pg_summary_add, .data = summary};
    if (!cli_reading_replay(&reading, &observer, error))
        return 1;

    CliReport report = {.reading = &reading, .summary = summary, .window = window};
    if (pg_summary_span(summary, &report.start_time_ns, &report.end_time_ns, error)) {
        if (by)
            print_view(&report, view, json);
        else
            print_all(&report, json);
    }
    cli_reading_say_refusals(pg_summary_names(summary));
    return cli_reading_finish(&reading);
}

const CliCommand cli_report = {
    .name = "report",
    .operands = "SOURCE",
    .summary = "Sum up a run: who touched or faulted on which pages",
    .details = "Views:\n"
               "  process, file, mapping  pages touched of pages mapped, or faults\n"
               "  function, stack         the code that touched or faulted\n"
               "  line                    its source lines and inlined functions\n"
               "  variable, section       what was touched\n"
               "  code-page               how many bytes of each page ran\n"
               "  interval                the working set\n"
               "  refault                 pages that were evicted and needed again\n"
               "  latency                 how long faults took\n\n"
               "Examples:\n"
               "  pagein report ls.pagein\n"
               "  pagein report server.pagein --by stack --until 'start-up done'\n",
    .run = run,
};
