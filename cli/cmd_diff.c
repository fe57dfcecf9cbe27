#include <math.h>

#include "command.h"
#include "diff_gate.h"
#include "diff_report.h"
#include "reading.h"

static gboolean read_percent(const char *text, double *percent, GError **error)
{
    char *end;
    *percent = g_ascii_strtod(text, &end);
    if (end == text || end[*end == '%'] || !isfinite(*percent))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--fail-above takes a percentage such as 2.5, not '%s'", text);
    return TRUE;
}

static PgUsage *read_usage(CliReading *reading, const char *name, const PgSourceOptions *options,
                           GError **error)
{
    if (!cli_reading_open(reading, name, options, error) ||
        !cli_reading_require(reading, PG_FACTS_OF_USAGE, error))
        return NULL;
    g_autoptr(PgUsage) usage = pg_usage_new(reading->model);
    if (!cli_reading_replay(reading, &(PgObserver){.item = pg_usage_add, .data = usage}, error))
        return NULL;
    pg_usage_finish(usage);
    return g_steal_pointer(&usage);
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
    PgSourceOptions source = {0};
    g_auto(GStrv) operands = cli_parse(command, argv, options, &source, 2, 2, error);
    double percent = 0;
    if (!operands || (limit && !read_percent(limit, &percent, error)))
        return 2;

    g_auto(CliReading) first = {0};
    g_auto(CliReading) second = {0};
    g_autoptr(PgUsage) before = read_usage(&first, operands[0], &source, error);
    g_autoptr(PgUsage) after = before ? read_usage(&second, operands[1], &source, error) : NULL;
    g_autoptr(PgDiff) diff = after ? pg_diff_new(before, after, error) : NULL;
    if (!diff)
        return 1;
    cli_diff_report(diff, before, after, json);
    int status = cli_reading_finish(&first);
    status |= cli_reading_finish(&second);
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
        "  pagein diff main.pagein branch.pagein --fail-above 2\n",
    .run = run,
};
