#include <math.h>

#include "cli/diff/gate.h"
#include "cli/diff/report.h"
#include "cli/format.h"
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

/* Fails if there is nothing to compare, or if there is a limit and the runs do not keep it. */
static gboolean judge(CliGatedRun before, CliGatedRun after, const double *percent,
                      GPtrArray *caveats, GError **error)
{
    const PgFilter *filter = before.reading->input->filter;
    if (filter && (filter->from.is_time || filter->until.is_time))
        g_ptr_array_add(caveats,
                        g_strdup("a time cuts each run wherever it had got to, so a slower "
                                 "one looks smaller; cut at a mark to compare the same work"));
    if (filter && !before.usage->size_bytes && !after.usage->size_bytes)
        return pg_fail(error, PG_ERROR_FAILED,
                       "the filters leave no first touches or faults to compare");
    return !percent || cli_diff_gate(before, after, *percent, caveats, error);
}

static void put_verdict(PgDocument *document, const double *percent, const GError *failure)
{
    g_autofree char *limit = percent ? g_strdup_printf("%+g%%", *percent) : NULL;
    if (failure)
        pg_put_prose(document, PG_PROSE_FAILED,
                     PG_PHRASE("Failed: {}.", pg_text(failure->message)));
    else if (limit)
        pg_put_prose(document, PG_PROSE_PASSED,
                     PG_PHRASE("Passed: the memory kept within the limit of {}.", pg_text(limit)));
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *limit = NULL;
    g_auto(CliFormat) format = {0};
    const GOptionEntry options[] = {
        {"fail-above", 0, 0, G_OPTION_ARG_FILENAME, &limit,
         "Exit with 1 if the memory grew by more than this, or the runs cannot show it", "PERCENT"},
        CLI_FORMAT_OPTIONS(&format, "Print JSON, with every row"),
        {0},
    };
    g_auto(CliInput) input = {0};
    g_auto(GStrv) operands = cli_parse_sources(command, argv, options, &input, 2, 2, error);
    double percent = 0;
    if (!operands || !cli_format_check(&format, error) ||
        (limit && !read_percent(limit, &percent, error)))
        return 2;

    g_auto(CliReading) first = {0};
    g_auto(CliReading) second = {0};
    const PgUsage *before = read_usage(&first, operands[0], &input, error);
    const PgUsage *after = before ? read_usage(&second, operands[1], &input, error) : NULL;
    g_autoptr(PgDiff) diff = after ? pg_diff_new(before, after, error) : NULL;
    if (!diff)
        return 1;
    g_autoptr(GPtrArray) caveats = g_ptr_array_new_with_free_func(g_free);
    gboolean has_passed = judge((CliGatedRun){&first, before}, (CliGatedRun){&second, after},
                                limit ? &percent : NULL, caveats, error);

    g_autofree char *subject = pg_value_text(
        PG_PHRASE("{} → {} {}", pg_text(pg_source_name(first.source)),
                  pg_text(pg_source_name(second.source)), pg_command(input.words, 0)));
    PgDocument *document = cli_format_document(&format, command, g_strchomp(subject));
    put_verdict(document, limit ? &percent : NULL, *error);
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
        "  pagein diff main.pagein branch.pagein --format markdown >comment.md\n",
    .run = run,
};
