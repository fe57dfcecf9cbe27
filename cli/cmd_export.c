#include <string.h>
#include <unistd.h>

#include "call_reading.h"
#include "command.h"
#include "filters.h"
#include "formats/callgrind.h"
#include "formats/folded.h"
#include "formats/perfetto.h"
#include "formats/pprof.h"
#include "stream/output.h"

typedef struct {
    CliReading reading;
    CliFilters filters;
    PgNames *names;
    PgSamples *samples;
    PgMeasure measure; /* PG_MEASURE_COUNT: the run's main one */
    gboolean with_lines;
    gboolean counters_only;
} Export;

static void clear_export(Export *export)
{
    g_clear_pointer(&export->samples, pg_samples_free);
    g_clear_pointer(&export->names, pg_names_free);
    cli_filters_clear(&export->filters);
    cli_reading_clear(&export->reading);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Export, clear_export)

static gboolean replay(Export *export, const PgObserver *observer, GError **error)
{
    return cli_reading_replay(&export->reading, observer, error) &&
           cli_filters_finish(&export->filters, error);
}

static gboolean to_perfetto(Export *export, FILE *out, GError **error)
{
    g_autoptr(PgPerfetto) trace =
        pg_perfetto_new(out, &export->filters.selection, export->names, !export->counters_only);
    if (!replay(export, &(PgObserver){.item = pg_perfetto_add, .data = trace}, error))
        return FALSE;
    pg_perfetto_finish(trace);
    if (pg_run_is_text(export->reading.model->header))
        pg_say("%s does not say how fast its clock ran, so a tick is shown as a nanosecond",
               pg_source_name(export->reading.source));
    return TRUE;
}

static void add_sample(const PgModel *model G_GNUC_UNUSED, const PgItem *item, void *data)
{
    Export *export = data;
    if (pg_selection_takes(&export->filters.selection, item))
        pg_samples_add(export->samples, item);
}

static gboolean counts_any(const PgSamples *samples, PgMeasure measure)
{
    for (guint i = 0; i < samples->samples->len; i++)
        if (((const PgSample *)samples->samples->pdata[i])->values[measure])
            return TRUE;
    return FALSE;
}

static gboolean read_samples(Export *export, GError **error)
{
    const PgModel *model = export->reading.model;
    g_autoptr(GString) names = g_string_new(NULL);
    for (PgMeasure measure = 0; measure < PG_MEASURE_COUNT; measure++) {
        if (!pg_measure_suits(measure, model->header))
            continue;
        if (export->measure == PG_MEASURE_COUNT)
            export->measure = measure;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", pg_measure_name(measure));
    }
    if (!pg_measure_suits(export->measure, model->header))
        return pg_fail(error, PG_ERROR_FAILED, "%s does not record '%s'; --count one of %s",
                       pg_source_name(export->reading.source), pg_measure_name(export->measure),
                       names->str);
    if (export->with_lines)
        pg_names_use_debug_files(export->names);
    export->samples = pg_samples_new(model, export->names, export->with_lines);
    if (!replay(export, &(PgObserver){.item = add_sample, .data = export}, error))
        return FALSE;
    if (export->filters.selection.taken_count && !counts_any(export->samples, export->measure))
        pg_say("the profile is empty, since no event counts as '%s'; --count takes %s",
               pg_measure_name(export->measure), names->str);
    return TRUE;
}

static gboolean to_pprof(Export *export, FILE *out, GError **error)
{
    if (isatty(fileno(out)))
        return pg_fail(error, PG_ERROR_USAGE, "a pprof profile is not text; name a file with -o");
    if (!read_samples(export, error))
        return FALSE;
    pg_pprof_write(out, export->samples, export->measure);
    return TRUE;
}

static gboolean to_folded(Export *export, FILE *out, GError **error)
{
    if (!read_samples(export, error))
        return FALSE;
    pg_folded_write(out, export->samples, export->measure);
    return TRUE;
}

static gboolean to_callgrind(Export *export, FILE *out, GError **error)
{
    g_autoptr(PgCallProfile) profile = cli_read_calls(&export->reading, error);
    if (!profile)
        return FALSE;
    g_autoptr(GString) text = g_string_new(NULL);
    pg_callgrind_append(text, profile, export->reading.model->header);
    fwrite(text->str, 1, text->len, out);
    return TRUE;
}

typedef struct {
    const char *name;
    gboolean (*write)(Export *export, FILE *out, GError **error);
    gboolean takes_filters;
    gboolean is_profile; /* it takes --count and --lines */
} Format;

static const Format FORMATS[] = {{"perfetto", to_perfetto, TRUE, FALSE},
                                 {"pprof", to_pprof, TRUE, TRUE},
                                 {"folded", to_folded, TRUE, TRUE},
                                 {"callgrind", to_callgrind, FALSE, FALSE}};
#define FORMAT_NAMES "perfetto|pprof|folded|callgrind"
#define MEASURE_NAMES "touches, code, written, faults, minor, major or latency"

static const Format *find_format(const char *name, GError **error)
{
    for (size_t i = 0; name && i < G_N_ELEMENTS(FORMATS); i++)
        if (g_ascii_strcasecmp(name, FORMATS[i].name) == 0)
            return &FORMATS[i];
    pg_fail(error, PG_ERROR_USAGE, "--format must be one of " FORMAT_NAMES);
    return NULL;
}

static gboolean check_options(Export *export, const Format *format, const char *count,
                              GError **error)
{
    if ((count || export->with_lines) && !format->is_profile)
        return pg_fail(error, PG_ERROR_USAGE, "--count and --lines are for pprof and folded");
    if (export->counters_only && format->write != to_perfetto)
        return pg_fail(error, PG_ERROR_USAGE, "--counters-only is for perfetto");
    if (cli_filters_are_set(&export->filters) && !format->takes_filters)
        return pg_fail(error, PG_ERROR_USAGE, "%s has the whole run's calls, and takes no filters",
                       format->name);
    while (export->measure < PG_MEASURE_COUNT &&
           !(count && g_ascii_strcasecmp(count, pg_measure_name(export->measure)) == 0))
        export->measure++;
    if (count && export->measure == PG_MEASURE_COUNT)
        return pg_fail(error, PG_ERROR_USAGE, "--count must be " MEASURE_NAMES);
    return cli_filters_parse(&export->filters, error);
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_auto(Export) export = {0};
    g_autofree char *format_name = NULL;
    g_autofree char *path = NULL;
    g_autofree char *count = NULL;
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, "What to write", FORMAT_NAMES},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Where; - is standard output", "FILE"},
        {"count", 0, 0, G_OPTION_ARG_FILENAME, &count, "What a profile counts: " MEASURE_NAMES,
         "WHAT"},
        {"lines", 0, 0, G_OPTION_ARG_NONE, &export.with_lines,
         "Add source lines and inlined functions to a profile", NULL},
        {"counters-only", 0, 0, G_OPTION_ARG_NONE, &export.counters_only,
         "Leave single page events out of a trace, to keep it small", NULL},
        CLI_FILTER_OPTIONS(&export.filters),
        CLI_SEARCH_OPTIONS,
        {0},
    };
    PgSourceOptions source = {0};
    g_auto(GStrv) operands = cli_parse(command, argv, options, &source, 1, 1, error);
    const Format *format = operands ? find_format(format_name, error) : NULL;
    if (!format || !check_options(&export, format, count, error) ||
        !pg_output_check(path, operands, error))
        return 2;

    g_auto(PgOutput) output = {0};
    if (!cli_reading_open(&export.reading, operands[0], &source, error) ||
        (format->takes_filters &&
         !cli_reading_require(&export.reading, PG_FACTS_OF_PAGES, error)) ||
        !cli_filters_start(&export.filters, &export.reading, error) ||
        !pg_output_open(&output, path, error))
        return 1;
    export.names = pg_names_new(export.reading.model);
    if (!format->write(&export, output.stream, error) || !pg_output_commit(&output, error))
        return 1;
    cli_reading_say_refusals(export.names);
    return cli_reading_finish(&export.reading);
}

const CliCommand cli_export = {
    .name = "export",
    .operands = "SOURCE --format FORMAT -o FILE",
    .summary = "Write a run in another tool's format",
    .details = "Formats:\n"
               "  perfetto   a timeline of processes, events, counters and marks\n"
               "  pprof      touches or faults by call stack\n"
               "  folded     the same as text, for flame graphs\n"
               "  callgrind  the call profile, for callgrind_annotate and KCachegrind\n\n"
               "Examples:\n"
               "  pagein export app.pagein --format perfetto -o app.json\n"
               "  pagein export app.pagein --format pprof --lines -o app.pb.gz\n"
               "  pagein export app.pagein --format folded --mapping '[heap]' -o -\n",
    .run = run,
};
