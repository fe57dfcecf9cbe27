#include <math.h>

#include "cli/command.h"
#include "cli/diff/gate.h"
#include "cli/diff/report.h"
#include "cli/reading.h"
#include "lib/base/error.h"

static gboolean read_percent(const char *text, double *percent, GError **error)
{
    char *end;
    *percent = g_ascii_strtod(text, &end);
    if (end == text || end[*end == '%'] || !isfinite(*percent))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--fail-above takes a percentage such as 2.5, not '%s'", text);
    return TRUE;
}

static PgUsage *read_usage(CliReading *reading, const char *name, const CliInput *input,
                           GError **error)
{
    return cli_reading_open(reading, name, input, error)
               ? cli_reading_analyse(reading, &pg_usage_analysis, error)
               : NULL;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *limit = NULL;
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"fail-above", 0, 0, G_OPTION_ARG_FILENAME, &limit,
         "Exit with 1 if the memory grew by more than this, or the runs cannot show it", "PERCENT"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every row", NULL},
        {0},
    };
    g_auto(CliInput) input = {0};
    g_auto(GStrv) operands = cli_parse_sources(command, argv, options, &input, 2, 2, error);
    double percent = 0;
    if (!operands || (limit && !read_percent(limit, &percent, error)))
        return 2;

    g_auto(CliReading) first = {0};
    g_auto(CliReading) second = {0};
    const PgUsage *before = read_usage(&first, operands[0], &input, error);
    const PgUsage *after = before ? read_usage(&second, operands[1], &input, error) : NULL;
    g_autoptr(PgDiff) diff = after ? pg_diff_new(before, after, error) : NULL;
    if (!diff)
        return 1;
    g_autoptr(PgDocument) document = cli_document_new(json, stdout);
    cli_diff_report(document, diff, before, after);
    int status = cli_reading_finish(&first);
    status |= cli_reading_finish(&second);
    if (input.filter && (input.filter->from.is_time || input.filter->until.is_time))
        pg_say("a time cuts each run wherever it had got to, so a slower one looks smaller; cut at "
               "a mark to compare the same work");
    if (input.filter && !before->size_bytes && !after->size_bytes)
        return pg_fail(error, PG_ERROR_FAILED,
                       "the filters leave no first touches or faults to compare");
    if (limit && !cli_diff_gate((CliGatedRun){&first, before}, (CliGatedRun){&second, after},
                                percent, error))
        return 1;
    return status;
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
        "  pagein diff main.pagein branch.pagein --fail-above 2 --until ready\n",
    .run = run,
};
