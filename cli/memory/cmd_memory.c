#include "cli/format.h"
#include "cli/memory/studying.h"
#include "lib/base/quantity.h"
#include "lib/report/memory/report.h"

static gboolean parse_limits(GStrv texts, GArray *limits, GError **error)
{
    for (; texts && *texts; texts++) {
        uint64_t limit_bytes;
        if (!pg_parse_bytes(*texts, &limit_bytes, error)) {
            g_prefix_error(error, "--limit: ");
            return FALSE;
        }
        g_array_append_val(limits, limit_bytes);
    }
    return TRUE;
}

static int report(const CliCommand *command, CliReading *reading, const CliFormat *format,
                  PgStudyRequest *request, const GArray *limits, GError **error)
{
    if (!cli_study_suits(reading, error))
        return 1;
    request->wants_history = cli_format_has_pictures(format);
    PgStudy *study = pg_study_add(reading->pass, request);
    reading->may_be_empty = TRUE;
    const PgMemoryAnswer *answer =
        cli_reading_replay(reading, error) ? pg_study_answer(study, error) : NULL;
    if (!answer)
        return 1;
    g_autofree char *subject = pg_value_text(PG_PHRASE(
        "{} {}", pg_text(pg_source_name(reading->source)), pg_command(reading->input->words, 0)));
    PgDocument *document = cli_format_document(format, command, g_strchomp(subject));
    g_auto(PgGaps) gaps = cli_reading_gaps(reading);
    cli_reading_put_caveats(reading, document);
    pg_put_memory(document, answer, limits, &gaps);
    pg_document_free(document);
    return cli_reading_finish(reading);
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_auto(CliStudyOptions) study = {0};
    g_auto(GStrv) limit_texts = NULL;
    g_auto(CliFormat) format = {0};
    const GOptionEntry options[] = {
        CLI_STUDY_OPTIONS(&study),
        {"limit", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &limit_texts,
         "Predict the refaults under this limit; may be repeated", "SIZE"},
        CLI_FORMAT_OPTIONS(&format, "Print JSON, with every owner"),
        {0},
    };
    g_auto(CliInput) input = {0};
    g_auto(GStrv) operands = cli_parse_sources(command, argv, options, &input, 1, 1, error);
    g_autoptr(GArray) limits = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    if (!operands || !cli_format_check(&format, error) || !cli_study_options_parse(&study, error) ||
        !parse_limits(limit_texts, limits, error))
        return 2;
    input.at = &study.request.at;
    g_auto(CliReading) reading = {0};
    if (!cli_reading_open(&reading, operands[0], &input, error))
        return 1;
    return report(command, &reading, &format, &study.request, limits, error);
}

const CliCommand cli_memory = {
    .name = "memory",
    .operands = "SOURCE",
    .summary = "Say who owns the resident memory, and how small it could be",
    .details = "Record as root, with `pagein record --native` or pagein-probe. --stacks names the "
               "owners,\n"
               "--interval finds cold pages and the limit to set, and --heap finds freed and "
               "pinned pages.\n\n"
               "Examples:\n"
               "  pagein record --native --heap --interval 1s -o app.pagein -- ./app\n"
               "  pagein memory app.pagein\n"
               "  pagein memory app.pagein --at end --idle 30s --limit 256M --limit 512M\n",
    .needs_all_events = TRUE,
    .reads_parts = TRUE,
    .run = run,
};
