#include "cli/command.h"
#include "cli/filters.h"
#include "cli/format.h"
#include "cli/memory/studying.h"
#include "lib/analysis/memory/sizes.h"
#include "lib/analysis/summary/first_runs.h"
#include "lib/analysis/summary/line_counts.h"
#include "lib/base/error.h"
#include "lib/report/findings_report.h"
#include "lib/report/run_report.h"
#include "lib/report/views.h"

#define EXAMPLES                                                                                   \
    "Examples:\n"                                                                                  \
    "  pagein report ls.pagein\n"                                                                  \
    "  pagein report incident.pagein --format html >incident.html\n"                               \
    "  pagein report run.pagein --pid 4242 --from 2s\n"                                            \
    "  pagein report pagein://lab/last --from 03:00 --until 04:00\n"                               \
    "  pagein report server.pagein --by stack --until 'start-up done'\n"

/* Replays the run, and begins the document with what is missing from the run. */
static void *analyse(CliReading *reading, const PgAnalysis *analysis, PgDocument *document,
                     GError **error)
{
    void *result = cli_reading_analyse(reading, analysis, error);
    if (result)
        cli_reading_put_caveats(reading, document);
    return result;
}

static gboolean report_functions(CliReading *reading, const char *view, PgDocument *document,
                                 GError **error)
{
    if (view && !g_str_equal(view, "file") && !g_str_equal(view, "function"))
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s was recorded with --functions, so it has views by file and by function "
                       "only; record without that option to see pages",
                       pg_source_name(reading->source));
    const PgFirstRuns *runs = analyse(reading, &pg_first_runs_analysis, document, error);
    if (runs)
        pg_put_first_runs(document, reading->model, runs, view);
    return runs != NULL;
}

static gboolean report_lines(CliReading *reading, PgDocument *document, GError **error)
{
    const PgLineCounts *lines = analyse(reading, &pg_line_counts_analysis, document, error);
    if (lines)
        pg_put_lines(document, reading->model, lines);
    return lines != NULL;
}

/* Says something on standard error, and in a document that is sent without that. */
static void say_caveat(PgDocument *document, PgValue reason)
{
    g_autofree char *text = pg_value_text(reason);
    pg_put_prose(document, PG_PROSE_CAVEAT, reason);
    pg_say("%s", text);
}

static gboolean report_view(CliReading *reading, const PgSummaryView *view, PgDocument *document,
                            GError **error)
{
    const char *shortfall = pg_view_shortfall(view, reading->model);
    reading->explains_counting = shortfall != NULL;
    PgSummary *summary = analyse(reading, &pg_summary_analysis, document, error);
    if (!summary)
        return FALSE;
    pg_put_view(document, view, reading->model, summary);
    PgValue name = pg_text(pg_source_name(reading->source));
    if (document->row_count == 0 && reading->input->filter && !reading->pass->took_any)
        say_caveat(document, PG_PHRASE("{} has nothing to show by {} that passes the filters", name,
                                       pg_text(view->name)));
    else if (document->row_count == 0)
        say_caveat(document,
                   PG_PHRASE("{} has nothing to show by {}{}: {}", name, pg_text(view->name),
                             pg_if(reading->input->filter, pg_text(" that passes the filters")),
                             pg_text(view->if_empty)));
    if (shortfall)
        say_caveat(document, PG_PHRASE("{} is a light run, so {}", name, pg_text(shortfall)));
    return TRUE;
}

static gboolean report_findings(CliReading *reading, PgDocument *document, GError **error)
{
    PgInquiry *inquiry = analyse(reading, &pg_findings_analysis, document, error);
    if (!inquiry)
        return FALSE;
    pg_inquiry_name_source(inquiry, pg_source_name(reading->source));
    g_autoptr(PgFindings) findings = pg_inquiry_findings(inquiry);
    pg_put_findings(document, findings, 0);
    if (!findings->is_judged)
        say_caveat(document, pg_text(findings->verdict));
    else if (document->is_for_people)
        pg_put_waiting(document, findings);
    return TRUE;
}

static gboolean report_whole(CliReading *reading, PgDocument *document, GError **error)
{
    PgInquiry *inquiry = pg_pass_add(reading->pass, &pg_findings_analysis);
    pg_inquiry_name_source(inquiry, pg_source_name(reading->source));
    const PgLevels *levels = pg_document_has_pictures(document)
                                 ? pg_pass_add(reading->pass, &pg_timeline_analysis)
                                 : NULL;
    const PgResidency *residency =
        cli_study_suits(reading, NULL) ? pg_pass_add(reading->pass, &pg_residency_analysis) : NULL;
    /* A study replays the run twice, so only a document with pictures has one. */
    static const PgStudyRequest request = {.wants_history = TRUE};
    PgStudy *study = residency && levels ? pg_study_add(reading->pass, &request) : NULL;
    const PgFilter *filter = reading->input->filter;
    if (pg_run_is_counted(reading->model->header) &&
        !(filter && (filter->kinds || filter->causes || filter->threads)))
        residency = pg_pass_add(reading->pass, &pg_sizes_analysis);
    reading->explains_counting = TRUE;
    PgSummary *summary = cli_reading_analyse(reading, &pg_summary_analysis, error);
    if (!summary)
        return FALSE;
    const PgMemoryAnswer *memory = cli_study_answer_if_any(reading, study);
    cli_reading_put_caveats(reading, document);
    const CliInput *input = reading->input;
    g_auto(PgGaps) gaps = cli_reading_gaps(reading);
    g_autoptr(PgFindings) findings = pg_inquiry_findings(inquiry);
    pg_put_summary(document,
                   &(PgReportedRun){reading->pass, pg_source_name(reading->source), &gaps,
                                    input->words, input->from, input->until, findings, levels,
                                    residency, memory},
                   summary);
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
        g_string_append(details, "  line        source lines and inlined functions\n"
                                 "  finding     who waited, and because of whom\n\n" EXAMPLES)
            ->str;

    g_autofree char *by = NULL;
    g_auto(CliFormat) format = {0};
    const GOptionEntry options[] = {
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, "Print one view, with all its rows", "VIEW"},
        CLI_FORMAT_OPTIONS(&format, "Print JSON, with every row"),
        {0},
    };
    g_auto(CliInput) input = {0};
    g_auto(GStrv) operands = cli_parse_sources(&described, argv, options, &input, 1, 1, error);
    if (!operands || !cli_format_check(&format, error))
        return 2;
    const PgSummaryView *view = by ? pg_summary_view(by) : NULL;
    gboolean is_by_finding = by && (g_str_equal(by, "finding") || g_str_equal(by, "findings"));
    if (by && !view && !is_by_finding && !g_str_equal(by, "line"))
        return pg_fail(error, PG_ERROR_USAGE, "cannot report by '%s'; use one of %sline, finding",
                       by, names->str);

    g_auto(CliReading) reading = {0};
    if (!cli_reading_open(&reading, operands[0], &input, error))
        return 1;
    g_autofree char *subject = pg_value_text(
        PG_PHRASE("{}{} {}", pg_text(pg_source_name(reading.source)),
                  pg_if(by, PG_PHRASE(" --by {}", pg_text(by))), pg_command(input.words, 0)));
    PgDocument *document = cli_format_document(&format, command, g_strchomp(subject));
    gboolean reported = pg_run_holds(reading.model->header, PG_FACT(FUNCTION_STARTS))
                            ? report_functions(&reading, view ? view->name : by, document, error)
                        : view          ? report_view(&reading, view, document, error)
                        : is_by_finding ? report_findings(&reading, document, error)
                        : by            ? report_lines(&reading, document, error)
                                        : report_whole(&reading, document, error);
    pg_document_free(document);
    return reported ? cli_reading_finish(&reading) : 1;
}

const CliCommand cli_report = {
    .name = "report",
    .operands = "SOURCE",
    .summary = "Sum up a run: what happened, and who paged where",
    .reads_parts = TRUE,
    .run = run,
};
