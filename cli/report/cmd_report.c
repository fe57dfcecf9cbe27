#include "cli/command.h"
#include "cli/filters.h"
#include "cli/reading.h"
#include "lib/analysis/summary/first_runs.h"
#include "lib/analysis/summary/line_counts.h"
#include "lib/base/error.h"
#include "lib/report/run_report.h"
#include "lib/report/views.h"

#define EXAMPLES                                                                                   \
    "Examples:\n"                                                                                  \
    "  pagein report ls.pagein\n"                                                                  \
    "  pagein report run.pagein --pid 4242 --from 2s\n"                                            \
    "  pagein report server.pagein --by stack --until 'start-up done'\n"

static gboolean report_functions(CliReading *reading, const char *view, PgDocument *document,
                                 GError **error)
{
    if (view && !g_str_equal(view, "file") && !g_str_equal(view, "function"))
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s was recorded with --functions, so it has views by file and by function "
                       "only; record without that option to see pages",
                       pg_source_name(reading->source));
    const PgFirstRuns *runs = cli_reading_analyse(reading, &pg_first_runs_analysis, error);
    if (runs)
        pg_put_first_runs(document, reading->model, runs, view);
    return runs != NULL;
}

static gboolean report_lines(CliReading *reading, PgDocument *document, GError **error)
{
    const PgLineCounts *lines = cli_reading_analyse(reading, &pg_line_counts_analysis, error);
    if (lines)
        pg_put_lines(document, reading->model, lines);
    return lines != NULL;
}

static gboolean report_summary(CliReading *reading, const PgSummaryView *view, PgDocument *document,
                               GError **error)
{
    PgSummary *summary = cli_reading_analyse(reading, &pg_summary_analysis, error);
    if (!summary)
        return FALSE;
    const CliInput *input = reading->input;
    const char *name = pg_source_name(reading->source);
    g_auto(PgGaps) gaps = cli_reading_gaps(reading);
    if (view)
        pg_put_view(document, view, reading->model, summary);
    else
        pg_put_summary(
            document,
            &(PgReportedRun){reading->pass, name, &gaps, input->words, input->from, input->until},
            summary);
    if (view && document->row_count == 0)
        pg_say("%s has nothing to show by %s%s: %s", name, view->name,
               input->filter ? " that passes the filters" : "", view->if_empty);
    return TRUE;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autoptr(GString) details = g_string_new("Views:\n");
    g_autoptr(GString) names = g_string_new(NULL);
    for (const PgSummaryView *view = pg_summary_views; view->name; view++) {
        g_string_append_printf(details, "  %-10s  %s\n", view->name, view->about);
        g_string_append_printf(names, "%s, ", view->name);
    }
    CliCommand described = *command;
    described.details =
        g_string_append(details, "  line        source lines and inlined functions\n\n" EXAMPLES)
            ->str;

    g_autofree char *by = NULL;
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, "Print one view, with all its rows", "VIEW"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every row", NULL},
        {0},
    };
    g_auto(CliInput) input = {0};
    g_auto(GStrv) operands = cli_parse_sources(&described, argv, options, &input, 1, 1, error);
    if (!operands)
        return 2;
    const PgSummaryView *view = by ? pg_summary_view(by) : NULL;
    if (by && !view && !g_str_equal(by, "line"))
        return pg_fail(error, PG_ERROR_USAGE, "cannot report by '%s'; use one of %sline", by,
                       names->str);

    g_auto(CliReading) reading = {0};
    if (!cli_reading_open(&reading, operands[0], &input, error))
        return 1;
    g_autoptr(PgDocument) document = cli_document_new(json, stdout);
    gboolean reported = pg_run_holds(reading.model->header, PG_FACT(FUNCTION_STARTS))
                            ? report_functions(&reading, view ? view->name : by, document, error)
                        : by && !view ? report_lines(&reading, document, error)
                                      : report_summary(&reading, view, document, error);
    return reported ? cli_reading_finish(&reading) : 1;
}

const CliCommand cli_report = {
    .name = "report",
    .operands = "SOURCE",
    .summary = "Sum up a run: who touched or faulted on which pages",
    .run = run,
};
