#include "cli/check/report.h"
#include "cli/format.h"
#include "lib/base/error.h"
#include "lib/base/quantity.h"

/* `text` is NULL if the option was not given. */
static gboolean read_count(const char *option, const char *text, CliLimit *limit, GError **error)
{
    limit->is_set = text != NULL;
    return !text || g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, &limit->limit, NULL) ||
           pg_fail(error, PG_ERROR_USAGE, "%s takes a number such as 0, not '%s'", option, text);
}

static gboolean read_size(const char *text, CliLimit *limit, GError **error)
{
    limit->is_set = text != NULL;
    if (!text || pg_parse_bytes(text, &limit->limit, error))
        return TRUE;
    g_prefix_error(error, "--max-resident: ");
    return FALSE;
}

static gboolean check_request(const CliVerdict *verdict, const PgFilter *filter, GError **error)
{
    const CliLimit *limits = verdict->limits;
    if (!limits[CLI_LIMIT_FAULTS].is_set && !limits[CLI_LIMIT_MAJOR].is_set &&
        !limits[CLI_LIMIT_RESIDENT].is_set)
        return pg_fail(error, PG_ERROR_USAGE,
                       "give a limit: --max-faults N, --max-major N or --max-resident SIZE");
    PgKinds kinds = filter && filter->kinds ? filter->kinds : pg_kinds_with(PG_IS_FAULT);
    if (!(kinds & pg_kinds_with(PG_IS_FAULT)) ||
        (limits[CLI_LIMIT_MAJOR].is_set && !(kinds & PG_KIND_BIT(MAJOR))))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--kind leaves out all the faults that the limit is for");
    if (filter && filter->from.mark && g_strcmp0(filter->from.mark, filter->until.mark) == 0)
        return pg_fail(error, PG_ERROR_USAGE,
                       "--from and --until need two different marks; put one after the last round");
    if (filter && filter->mappings && limits[CLI_LIMIT_RESIDENT].is_set)
        return pg_fail(
            error, PG_ERROR_USAGE,
            "--max-resident is for whole processes, so it takes no --mapping; check the two apart");
    return TRUE;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *faults = NULL;
    g_autofree char *major = NULL;
    g_autofree char *resident = NULL;
    g_auto(CliFormat) format = {0};
    const GOptionEntry options[] = {
        {"max-faults", 0, 0, G_OPTION_ARG_FILENAME, &faults, "Allow this many faults of any kind",
         "N"},
        {"max-major", 0, 0, G_OPTION_ARG_FILENAME, &major, "Allow this many major faults", "N"},
        {"max-resident", 0, 0, G_OPTION_ARG_FILENAME, &resident,
         "Allow this much resident memory at once, such as 64M", "SIZE"},
        CLI_FORMAT_OPTIONS(&format, "Print JSON"),
        {0},
    };
    g_auto(CliInput) input = {0};
    g_auto(CliVerdict) verdict = {0};
    g_auto(GStrv) operands = cli_parse_sources(command, argv, options, &input, 1, 1, error);
    if (!operands || !cli_format_check(&format, error) ||
        !read_count("--max-faults", faults, &verdict.limits[CLI_LIMIT_FAULTS], error) ||
        !read_count("--max-major", major, &verdict.limits[CLI_LIMIT_MAJOR], error) ||
        !read_size(resident, &verdict.limits[CLI_LIMIT_RESIDENT], error) ||
        !check_request(&verdict, input.filter, error))
        return 2;
    if (input.filter)
        input.filter->repeats = TRUE;

    g_auto(CliReading) reading = {0};
    if (!cli_reading_open(&reading, operands[0], &input, error))
        return 1;
    pg_names_use_debug_files(reading.pass->names);
    if (!cli_reading_require(&reading, pg_span_analysis.needs, error))
        return 1;
    const PgSpan *span = pg_pass_add(reading.pass, &pg_span_analysis);
    g_autoptr(GError) unfinished = NULL;
    cli_reading_replay(&reading, &unfinished);
    cli_verdict_reach(&verdict, &reading, span, unfinished);
    reading.may_be_empty = TRUE;
    PgDocument *document = cli_format_document(&format, command, pg_source_name(reading.source));
    cli_check_report(document, &reading, span, &verdict);
    pg_document_free(document);
    if (!unfinished)
        cli_reading_finish(&reading);

    g_autofree char *failure = cli_verdict_failure(&verdict);
    if (failure)
        return !pg_fail(error, PG_ERROR_FAILED, "check failed: %s", failure);
    g_autofree char *caveat = cli_verdict_caveat(&verdict);
    if (caveat)
        pg_say("%s", caveat);
    return 0;
}

const CliCommand cli_check = {
    .name = "check",
    .operands = "SOURCE",
    .summary = "Fail if a part of a run had too many faults or too much memory",
    .details = "Exits with 1 if a limit is passed, or if the run cannot show that it was kept.\n"
               "Between two marks that come again and again, every such span counts.\n\n"
               "Examples:\n"
               "  pagein check loop.pagein --from start --until end --max-faults 0\n"
               "  pagein check server.pagein --from ready --thread audio --max-major 0\n"
               "  pagein check build.pagein --max-resident 2G\n",
    .run = run,
};
