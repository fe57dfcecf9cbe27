#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/convert/image_export.h"
#include "cli/filters.h"
#include "cli/memory/studying.h"
#include "cli/plan_file.h"
#include "cli/report/call_reading.h"
#include "lib/base/error.h"
#include "lib/export/callgrind.h"
#include "lib/export/folded.h"
#include "lib/export/perfetto.h"
#include "lib/export/pprof.h"
#include "lib/recording/output.h"

typedef struct {
    CliReading *reading;
    CliStudyOptions *study;
    PgProfile profile;
    PgSampleType type; /* PG_SAMPLE_TYPE_COUNT stands for the run's main measure. */
    gboolean with_lines;
    gboolean with_causes;
    gboolean counters_only;
    const char *root;
} Export;

static gboolean to_perfetto(Export *export, FILE *out, GError **error)
{
    pg_perfetto_export(export->reading->pass, out, !export->counters_only);
    if (!cli_reading_replay(export->reading, error))
        return FALSE;
    if (!pg_run_holds(export->reading->model->header, PG_FACT(TIMES)))
        pg_say("%s does not say how fast its clock ran, so a tick is shown as a nanosecond",
               pg_source_name(export->reading->source));
    return TRUE;
}

/* Returns a new list of the types that the profile has. */
static char *list_types(const PgProfile *profile)
{
    GString *names = g_string_new(NULL);
    for (PgSampleType type = 0; type < PG_SAMPLE_TYPE_COUNT; type++)
        if (pg_profile_has(profile, type))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   pg_sample_type_name(type));
    return g_string_free(names, FALSE);
}

static gboolean check_type(const Export *export, GError **error)
{
    if (pg_profile_has(&export->profile, export->type))
        return TRUE;
    const char *source = pg_source_name(export->reading->source);
    const char *name = pg_sample_type_name(export->type);
    g_autofree char *names = list_types(&export->profile);
    if (!pg_sample_type_is_memory(export->type))
        return pg_fail(error, PG_ERROR_FAILED, "%s does not record '%s'; --count one of %s", source,
                       name, names);
    const char *way = export->type != PG_SAMPLE_TYPE_COLD
                          ? "record with --heap, and see `pagein memory` if that was done"
                      : pg_run_holds(export->reading->model->header, PG_FACT(SAMPLES))
                          ? "give a later --at or a shorter --idle"
                          : "record with --interval 1s";
    return pg_fail(error, PG_ERROR_FAILED, "%s cannot tell what was %s; %s, or --count one of %s",
                   source, name, way, names);
}

/* A format that `has_all_types` gets the memory wherever the run can tell it. */
static gboolean read_profile(Export *export, gboolean has_all_types, GError **error)
{
    CliReading *reading = export->reading;
    PgPass *pass = reading->pass;
    PgSamples *samples = pg_pass_add(pass, &pg_samples_analysis);
    export->profile.samples = samples;
    samples->with_lines = export->with_lines;
    if (export->with_lines)
        pg_names_use_debug_files(pass->names);
    else
        pg_names_forgo_lines(pass->names);
    for (PgMeasure measure = 0; export->type == PG_SAMPLE_TYPE_COUNT && measure < PG_MEASURE_COUNT;
         measure++)
        if (pg_measure_suits(measure, reading->model->header))
            export->type = (PgSampleType)measure;
    gboolean counts_memory = pg_sample_type_is_memory(export->type);
    gboolean needs_study = counts_memory || export->study->at || export->study->idle;
    if ((!counts_memory && !check_type(export, error)) ||
        (needs_study && !cli_study_suits(reading, error)))
        return FALSE;
    PgStudy *study = needs_study || (has_all_types && cli_study_suits(reading, NULL))
                         ? pg_study_add(pass, &export->study->request)
                         : NULL;
    reading->may_be_empty = counts_memory;
    if (!cli_reading_replay(reading, error))
        return FALSE;
    const PgMemoryAnswer *answer =
        needs_study ? pg_study_answer(study, error) : cli_study_answer_if_any(reading, study);
    export->profile.census = answer ? answer->census : NULL;
    if ((needs_study && !answer) || !check_type(export, error))
        return FALSE;
    g_autofree char *names = list_types(&export->profile);
    if ((counts_memory || (pass->filter ? pass->took_any : reading->model->event_count > 0)) &&
        !pg_profile_counts_any(&export->profile, export->type))
        pg_say("the profile is empty, since no %s counts as '%s'; --count takes %s",
               counts_memory ? "page" : "event", pg_sample_type_name(export->type), names);
    return TRUE;
}

static gboolean to_pprof(Export *export, FILE *out, GError **error)
{
    if (isatty(fileno(out)))
        return pg_fail(error, PG_ERROR_USAGE, "a pprof profile is not text; name a file with -o");
    if (!read_profile(export, TRUE, error))
        return FALSE;
    pg_pprof_write(out, &export->profile, export->type);
    return TRUE;
}

static gboolean to_folded(Export *export, FILE *out, GError **error)
{
    if ((export->with_causes && !cli_reading_require(export->reading, PG_FACT(CAUSES), error)) ||
        !read_profile(export, FALSE, error))
        return FALSE;
    pg_folded_write(out, &export->profile, export->type, export->with_causes);
    return TRUE;
}

static gboolean to_callgrind(Export *export, FILE *out, GError **error)
{
    g_autoptr(PgCallProfile) profile = cli_read_calls(export->reading, error);
    if (!profile)
        return FALSE;
    g_autoptr(GString) text = g_string_new(NULL);
    pg_callgrind_append(text, profile, export->reading->model->header);
    fwrite(text->str, 1, text->len, out);
    return TRUE;
}

typedef struct {
    const char *name;
    gboolean (*write)(Export *export, FILE *out, GError **error);
    PgFacts needs;
    gboolean is_profile;        /* The format takes --count and --lines. */
    const PgImageFormat *image; /* An order of files has this in place of `write`. */
} Format;

static const Format FORMATS[] = {
    {"perfetto", to_perfetto, .needs = PG_FACTS_OF_PAGES},
    {"pprof", to_pprof, PG_FACTS_OF_PAGES, .is_profile = TRUE},
    {"folded", to_folded, PG_FACTS_OF_PAGES, .is_profile = TRUE},
    {"callgrind", .write = to_callgrind},
    {"squashfs", .image = &pg_squashfs_format},
    {"estargz", .image = &pg_estargz_format},
    {"nydus", .image = &pg_nydus_format},
};
#define FORMAT_NAMES "perfetto|pprof|folded|callgrind|squashfs|estargz|nydus"
#define MEASURE_NAMES                                                                              \
    "touches, code, written, faults, minor, major, latency, bytes, resident, cold, freed, "        \
    "pinned or copied"

static const Format *find_format(const char *name, GError **error)
{
    for (size_t i = 0; name && i < G_N_ELEMENTS(FORMATS); i++)
        if (g_ascii_strcasecmp(name, FORMATS[i].name) == 0)
            return &FORMATS[i];
    pg_fail(error, PG_ERROR_USAGE, "--format must be one of " FORMAT_NAMES);
    return NULL;
}

static gboolean check_options(Export *export, const Format *format, const char *count,
                              const CliInput *input, GError **error)
{
    if ((count || export->with_lines) && !format->is_profile)
        return pg_fail(error, PG_ERROR_USAGE, "--count and --lines are for pprof and folded");
    if (export->with_causes && format->write != to_folded)
        return pg_fail(error, PG_ERROR_USAGE,
                       "--causes is for folded; pprof and perfetto always have the causes");
    if (export->counters_only && format->write != to_perfetto)
        return pg_fail(error, PG_ERROR_USAGE, "--counters-only is for perfetto");
    if (export->root && !format->image)
        return pg_fail(error, PG_ERROR_USAGE, "--root is for squashfs, estargz and nydus");
    const PgFilter *filter = input->filter;
    if (format->image && filter && (filter->threads || filter->causes))
        return pg_fail(error, PG_ERROR_USAGE,
                       "an order of files is for whole processes, so --thread and --cause cannot "
                       "choose among its events");
    while (export->type < PG_SAMPLE_TYPE_COUNT &&
           !(count && g_ascii_strcasecmp(count, pg_sample_type_name(export->type)) == 0))
        export->type++;
    if (count && export->type == PG_SAMPLE_TYPE_COUNT)
        return pg_fail(error, PG_ERROR_USAGE, "--count must be " MEASURE_NAMES);
    gboolean counts_memory = pg_sample_type_is_memory(export->type);
    if (export->with_causes && counts_memory)
        return pg_fail(
            error, PG_ERROR_USAGE,
            "--causes is for faults, and --count %s counts memory; give only one of them", count);
    if ((export->study->at || export->study->idle) && format->write != to_pprof && !counts_memory)
        return pg_fail(error, PG_ERROR_USAGE,
                       "--at and --idle are for pprof, and for folded with a --count of memory, "
                       "such as resident; --from and --until choose the events");
    return cli_study_options_parse(export->study, error);
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_auto(CliInput) input = {0};
    g_auto(CliStudyOptions) study = {0};
    g_auto(CliReading) reading = {0};
    Export export = {.reading = &reading, .study = &study};
    g_autofree char *format_name = NULL;
    g_autofree char *path = NULL;
    g_autofree char *count = NULL;
    g_autofree char *root = NULL;
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, "What to write", FORMAT_NAMES},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Where; - is standard output", "FILE"},
        {"count", 0, 0, G_OPTION_ARG_FILENAME, &count, "What a profile counts: " MEASURE_NAMES,
         "WHAT"},
        CLI_STUDY_OPTIONS(&study),
        {"lines", 0, 0, G_OPTION_ARG_NONE, &export.with_lines,
         "Add source lines and inlined functions to a profile", NULL},
        {"causes", 0, 0, G_OPTION_ARG_NONE, &export.with_causes,
         "End each folded stack with its fault's cause", NULL},
        {"counters-only", 0, 0, G_OPTION_ARG_NONE, &export.counters_only,
         "Leave single page events out of a trace, to keep it small", NULL},
        {"root", 0, 0, G_OPTION_ARG_FILENAME, &root,
         "Fit an order of files to the image that is made of this folder", "DIR"},
        {0},
    };
    g_auto(GStrv) operands = cli_parse_sources(command, argv, options, &input, 1, 1, error);
    export.root = root;
    const Format *format = operands ? find_format(format_name, error) : NULL;
    if (!format || !check_options(&export, format, count, &input, error) ||
        !pg_output_check(path, operands, error))
        return 2;
    input.reads_part &= !format->image;
    input.at = &study.request.at;
    if (format->image)
        return cli_export_image_order(format->image, operands[0], &input, root, path, error);
    if (cli_is_plan_file(operands[0]))
        return pg_fail(
            error, PG_ERROR_USAGE,
            "%s is a plan, which only squashfs, estargz and nydus take; give a recording",
            operands[0]);

    g_auto(PgOutput) output = {0};
    if (!cli_reading_open(&reading, operands[0], &input, error) ||
        (format->needs && !cli_reading_require(&reading, format->needs, error)) ||
        !pg_output_open(&output, path, error))
        return 1;

    if (!format->write(&export, output.stream, error) || !pg_output_commit(&output, error))
        return 1;
    return cli_reading_finish(&reading);
}

const CliCommand cli_export = {
    .name = "export",
    .operands = "SOURCE --format FORMAT -o FILE",
    .summary = "Write a run in another tool's format",
    .details = "Formats:\n"
               "  perfetto   a timeline of processes, events, counters and marks\n"
               "  pprof      touches, faults and resident memory by call stack\n"
               "  folded     the same as text, for flame graphs\n"
               "  callgrind  the call profile, for callgrind_annotate and KCachegrind\n"
               "  squashfs   files in order of first need, for mksquashfs -sort\n"
               "  estargz    the same, for --estargz-record-in\n"
               "  nydus      the same with ranges, for nydusify optimize --prefetch-files\n\n"
               "For the last three, SOURCE may also be a plan from `pagein prefetch make`.\n\n"
               "Examples:\n"
               "  pagein export app.pagein --format perfetto -o app.json\n"
               "  pagein export app.pagein --format pprof --lines -o app.pb.gz\n"
               "  pagein export app.pagein --format pprof --count cold --at end -o cold.pb.gz\n"
               "  pagein export app.pagein --format folded --mapping '[heap]' -o -\n"
               "  pagein export app.plan --format squashfs --root rootfs -o app.sort\n",
    .reads_parts = TRUE,
    .run = run,
};
