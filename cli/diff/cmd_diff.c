#include <math.h>

#include "cli/diff/gate.h"
#include "cli/diff/report.h"
#include "cli/format.h"
#include "cli/memory/studying.h"
#include "lib/base/error.h"

/* `percent` becomes NAN if `text` is NULL. */
static gboolean read_percent(const char *option, const char *text, double *percent, GError **error)
{
    char *end;
    *percent = text ? g_ascii_strtod(text, &end) : NAN;
    if (text && (end == text || end[*end == '%'] || !isfinite(*percent)))
        return pg_fail(error, PG_ERROR_USAGE, "%s takes a percentage such as 2.5, not '%s'", option,
                       text);
    return TRUE;
}

static gboolean read_run(CliReading *reading, const char *name, const CliInput *input,
                         gboolean needs_memory, CliComparedRun *run, GError **error)
{
    static const PgStudyRequest peak;
    if (!cli_reading_open(reading, name, input, error))
        return FALSE;
    if (needs_memory && !cli_study_suits(reading, error)) {
        g_prefix_error(error, "--fail-peak-above: ");
        return FALSE;
    }
    pg_names_forgo_lines(reading->pass->names);
    PgStudy *study = cli_study_suits(reading, NULL) ? pg_study_add(reading->pass, &peak) : NULL;
    run->reading = reading;
    run->usage = cli_reading_analyse(reading, &pg_usage_analysis, error);
    run->memory = run->usage ? cli_study_answer_if_any(reading, study) : NULL;
    return run->usage != NULL;
}

static gboolean has_any(const PgUsage *usage)
{
    return usage->size_bytes || pg_counts_page_ins(&usage->counts);
}

/* Fails if there is nothing to compare, or if there is a limit and the runs do not keep it. */
static gboolean judge(CliComparedRun before, CliComparedRun after, CliDiffLimits limits,
                      GPtrArray *caveats, GError **error)
{
    const PgFilter *filter = before.reading->input->filter;
    if (filter && (filter->from.is_time || filter->until.is_time))
        g_ptr_array_add(caveats,
                        g_strdup("a time cuts each run wherever it had got to, so a slower "
                                 "one looks smaller; cut at a mark to compare the same work"));
    if (filter && !has_any(before.usage) && !has_any(after.usage))
        return pg_fail(error, PG_ERROR_FAILED,
                       "the filters leave no first touches or faults to compare");
    return (isnan(limits.brought_in) && isnan(limits.peak)) ||
           cli_diff_gate(before, after, limits, caveats, error);
}

static void put_pass(PgDocument *document, const char *subject, double percent)
{
    g_autofree char *limit = g_strdup_printf("%+g%%", percent);
    if (!isnan(percent))
        pg_put_prose(
            document, PG_PROSE_PASSED,
            PG_PHRASE("Passed: {} kept within the limit of {}.", pg_text(subject), pg_text(limit)));
}

static void put_verdict(PgDocument *document, CliDiffLimits limits, const GError *failure)
{
    if (failure) {
        pg_put_prose(document, PG_PROSE_FAILED,
                     PG_PHRASE("Failed: {}.", pg_text(failure->message)));
        return;
    }
    put_pass(document, "the memory", limits.brought_in);
    put_pass(document, "the peak of resident memory", limits.peak);
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *limit = NULL;
    g_autofree char *peak_limit = NULL;
    g_auto(CliFormat) format = {0};
    const GOptionEntry options[] = {
        {"fail-above", 0, 0, G_OPTION_ARG_FILENAME, &limit,
         "Exit with 1 if the memory grew by more than this, or the runs cannot show it", "PERCENT"},
        {"fail-peak-above", 0, 0, G_OPTION_ARG_FILENAME, &peak_limit,
         "The same for the peak of resident memory, which needs runs from eBPF", "PERCENT"},
        CLI_FORMAT_OPTIONS(&format, "Print JSON, with every row"),
        {0},
    };
    g_auto(CliInput) input = {0};
    g_auto(GStrv) operands = cli_parse_sources(command, argv, options, &input, 2, 2, error);
    CliDiffLimits limits;
    if (!operands || !cli_format_check(&format, error) ||
        !read_percent("--fail-above", limit, &limits.brought_in, error) ||
        !read_percent("--fail-peak-above", peak_limit, &limits.peak, error))
        return 2;

    g_auto(CliReading) first = {0};
    g_auto(CliReading) second = {0};
    CliComparedRun before;
    CliComparedRun after;
    if (!read_run(&first, operands[0], &input, peak_limit != NULL, &before, error) ||
        !read_run(&second, operands[1], &input, peak_limit != NULL, &after, error))
        return 1;
    g_autoptr(PgDiff) diff = pg_diff_new(before.usage, after.usage, error);
    if (!diff)
        return 1;
    g_autoptr(GPtrArray) caveats = g_ptr_array_new_with_free_func(g_free);
    gboolean has_passed = judge(before, after, limits, caveats, error);

    g_autofree char *subject = pg_value_text(
        PG_PHRASE("{} → {} {}", pg_text(pg_source_name(first.source)),
                  pg_text(pg_source_name(second.source)), pg_command(input.words, 0)));
    PgDocument *document = cli_format_document(&format, command, g_strchomp(subject));
    put_verdict(document, limits, *error);
    cli_reading_put_caveats(&first, document);
    cli_reading_put_caveats(&second, document);
    for (guint i = 0; i < caveats->len; i++)
        pg_put_prose(document, PG_PROSE_CAVEAT, pg_text(caveats->pdata[i]));
    cli_diff_report(document, diff, before, after);
    pg_document_free(document);

    int status = cli_reading_finish(&first);
    status |= cli_reading_finish(&second);
    for (guint i = 0; i < caveats->len; i++)
        pg_say("%s", (const char *)caveats->pdata[i]);
    return has_passed ? status : 1;
}

const CliCommand cli_diff = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .summary = "Show which pages, functions and files a change added or removed",
    .details =
        "Each operand is a SOURCE, and both must be recorded in the same way. The two builds\n"
        "may lie at different paths, be linked differently, and be loaded anywhere.\n\n"
        "Examples:\n"
        "  pagein diff main.pagein branch.pagein\n"
        "  pagein diff main.pagein branch.pagein --fail-above 2 --until ready\n"
        "  pagein diff main.pagein branch.pagein --fail-peak-above 5\n"
        "  pagein diff main.pagein branch.pagein --format markdown >comment.md\n",
    .run = run,
};
