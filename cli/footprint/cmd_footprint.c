#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/footprint/check.h"
#include "cli/footprint/outputs.h"
#include "cli/footprint/report.h"
#include "cli/reading.h"
#include "lib/base/error.h"
#include "lib/model/apply.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"

typedef struct {
    GStrv under, excluded, included;
    char *why;
    CliBundleOutputs outputs;
    gboolean all, check, json, allows_gaps, allows_changes;
    CliInput input;
    GStrv sources;
    GStrv command; /* This is borrowed from argv. */
} Options;

static void clear_options(Options *options)
{
    g_strfreev(options->under);
    g_strfreev(options->excluded);
    g_strfreev(options->included);
    g_strfreev(options->sources);
    cli_input_clear(&options->input);
    g_free(options->why);
    g_free(options->outputs.tar);
    g_free(options->outputs.folder);
    g_free(options->outputs.image);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, clear_options)

typedef struct {
    PgFootprint *footprint;
    PgModel *first;   /* This model holds nothing but the first run's header. */
    char *other_host; /* This names another host on which a run was recorded, or is NULL. */
    gboolean is_damaged;
    gboolean took_any; /* Something has passed the filters. */
    gboolean has_gaps; /* A run lost events, is unfinished, or begins at a checkpoint. */
} Runs;

static void clear_runs(Runs *runs)
{
    pg_footprint_free(runs->footprint);
    g_clear_pointer(&runs->first, pg_model_free);
    g_free(runs->other_host);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Runs, clear_runs)

static gboolean writes(const Options *options)
{
    return options->outputs.tar || options->outputs.folder || options->outputs.image;
}

static gboolean packs(const Options *options)
{
    return writes(options) || options->check;
}

static gboolean check_options(Options *options, GError **error)
{
    if (options->check && (!options->command || !*options->command))
        return pg_fail(error, PG_ERROR_USAGE, "--check needs a command: --check -- COMMAND");
    if (options->why && packs(options))
        return pg_fail(error, PG_ERROR_USAGE, "--why takes no --tar, --dir, --oci or --check");
    for (GStrv glob = options->excluded; glob && *glob; glob++)
        for (size_t end = strlen(*glob); end > 1 && (*glob)[end - 1] == '/'; end--)
            (*glob)[end - 1] = '\0';
    options->outputs.prints = options->json || options->check || !writes(options);
    return cli_bundle_outputs_check(&options->outputs, options->sources, error);
}

static gboolean parse(const CliCommand *command, GStrv argv, Options *options, GError **error)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME, texts = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionArg flag = G_OPTION_ARG_NONE;
    const GOptionEntry entries[] = {
        {"under", 0, 0, texts, &options->under, "Only what is in this folder; may be repeated",
         "DIR"},
        {"exclude", 0, 0, texts, &options->excluded,
         "Leave out the paths, or names, that match; may be repeated", "GLOB"},
        {"include", 0, 0, texts, &options->included,
         "Add a file or a whole folder, used or not; may be repeated", "PATH"},
        {"all", 0, 0, flag, &options->all,
         "Also list failed look-ups, what the run created, folders and stand-ins", NULL},
        {"why", 0, 0, text, &options->why, "Say which processes needed a file, and how", "PATH"},
        {"tar", 0, 0, text, &options->outputs.tar,
         "Write an archive, compressed if it ends in .gz, .xz or .zst", "FILE"},
        {"dir", 0, 0, text, &options->outputs.folder, "Write a new folder", "DIR"},
        {"oci", 0, 0, text, &options->outputs.image,
         "Write a container image, as an archive for OCI and Docker", "FILE"},
        {"check", 0, 0, flag, &options->check,
         "Run the command after -- in the bundle and outside it, and compare", NULL},
        {"allow-changes", 0, 0, flag, &options->allows_changes,
         "Do not fail for inputs that the run changed or removed", NULL},
        {"allow-gaps", 0, 0, flag, &options->allows_gaps,
         "Do not fail for a run that may have missed uses of files", NULL},
        {"json", 0, 0, flag, &options->json, "Print JSON", NULL},
        {0},
    };
    g_auto(GStrv) own = g_strdupv(argv);
    gboolean checks = FALSE;
    for (size_t i = 0; own[i] && !options->command; i++) {
        checks |= strcmp(own[i], "--check") == 0;
        if (checks && strcmp(own[i], "--") == 0)
            options->command = argv + i + 1;
        for (size_t j = i; options->command && argv[j]; j++)
            g_clear_pointer(&own[j], g_free);
    }
    options->sources =
        cli_parse_sources(command, own, entries, &options->input, 1, G_MAXUINT, error);
    return options->sources && check_options(options, error);
}

static gboolean read_run(Runs *runs, const Options *options, const char *source, GError **error)
{
    g_auto(CliReading) reading = {0};
    if (!cli_reading_open(&reading, source, &options->input, error))
        return FALSE;
    const Pagein__RunHeader *header = reading.model->header;
    /* A run that knows only its mappings can be listed, but its bundle would not work. */
    if ((packs(options) || !pg_run_holds(header, PG_FACT(MAPPINGS))) &&
        !cli_reading_require(&reading, PG_FACT(FILE_USES), error))
        return FALSE;
    PgFootprint *run = pg_pass_add(reading.pass, &pg_footprint_analysis);
    run->keeps_ways = packs(options);
    if (!cli_reading_replay(&reading, error))
        return FALSE;
    runs->took_any |= reading.pass->took_any;
    pg_footprint_unite(runs->footprint, run, reading.model);
    runs->is_damaged |= cli_reading_finish(&reading) != 0;
    g_auto(PgGaps) gaps = cli_reading_gaps(&reading);
    runs->has_gaps |= gaps.losses || gaps.unfinished || gaps.trimmed;
    if (!runs->first)
        runs->first = pg_model_new(header);
    g_autofree char *host = pg_bytes_dup(header->host);
    if (!runs->other_host && strcmp(host, g_get_host_name()) != 0)
        runs->other_host = g_steal_pointer(&host);
    return TRUE;
}

static PgBundle *make_bundle(const Runs *runs, const Options *options, GError **error)
{
    const char *sysroot = g_getenv("PAGEIN_SYSROOT");
    PgBundleShape shape = {sysroot && *sysroot ? sysroot
                           : runs->other_host  ? NULL
                                               : "/",
                           (const char *const *)options->under,
                           (const char *const *)options->excluded,
                           (const char *const *)options->included, packs(options)};
    if (!shape.root && (packs(options) || options->included)) {
        pg_fail(error, PG_ERROR_FAILED,
                "the run was recorded on %s, not here; give a copy or a mount of that host's files "
                "with --sysroot DIR, or take this host's with --sysroot /",
                runs->other_host);
        return NULL;
    }
    if (!shape.root)
        pg_say("the run was recorded on %s; with --sysroot, its files are checked for changes",
               runs->other_host);
    return pg_bundle_new(runs->footprint, &shape, error);
}

/* Says why a bundle may not run as the recorded command did. Returns the exit status. */
static int judge(const Runs *runs, const Options *options, CliShortfall shortfall)
{
    gboolean has_gaps = (runs->has_gaps || runs->footprint->gaps->len) && !options->allows_gaps;
    /* --check alone keeps no bundle, and gives both of its runs the files as they are now. */
    gboolean has_changes = shortfall.changed_count && writes(options) && !options->allows_changes;
    if (runs->is_damaged)
        pg_say("the bundle may lack files, since a recording is damaged; record again");
    if (shortfall.lacking_count)
        pg_say("the bundle lacks files that the run needed");
    if (has_gaps)
        pg_say("the bundle may lack files, since the run may have missed some; record again, or "
               "accept that with --allow-gaps");
    if (has_changes)
        pg_say("the bundle has the run's inputs as the run left them; restore them and pack again, "
               "or accept that with --allow-changes");
    return runs->is_damaged || shortfall.lacking_count || has_gaps || has_changes;
}

static int check(const PgBundle *bundle, const Pagein__RunHeader *header, const Options *options,
                 GError **error)
{
    g_autofree char *recorded = pg_bytes_dup(header->directory);
    g_autofree char *directory = *recorded == '/' && g_file_test(recorded, G_FILE_TEST_IS_DIR)
                                     ? g_steal_pointer(&recorded)
                                     : g_get_current_dir();
    return cli_footprint_check(bundle, directory, options->command, options->json, error);
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_auto(Options) options = {0};
    if (!parse(command, argv, &options, error))
        return 2;
    g_auto(Runs) runs = {.footprint = pg_footprint_new()};
    for (GStrv source = options.sources; *source; source++)
        if (!read_run(&runs, &options, *source, error))
            return 1;
    if (options.input.filter && packs(&options) && !runs.took_any)
        return pg_fail(error, PG_ERROR_FAILED, "the filters leave nothing to pack");
    if (options.input.filter && packs(&options) && !options.check)
        pg_say("the bundle has only the files that pass the filters; try it with --check");
    g_autoptr(PgBundle) bundle = make_bundle(&runs, &options, error);
    if (!bundle)
        return 1;
    if (!cli_bundle_outputs_check_files(&options.outputs, bundle, error))
        return 2;
    if (options.why)
        return !cli_footprint_why(bundle, options.why, (const char *const *)options.sources,
                                  options.json, error) ||
               runs.is_damaged;
    if (!options.check && (options.json || !packs(&options)))
        cli_footprint_list(bundle, options.all, options.json);
    CliShortfall shortfall = cli_footprint_warn(bundle, packs(&options));
    if (!packs(&options))
        return runs.is_damaged;

    const Pagein__RunHeader *header = runs.first->header;
    if (writes(&options) && !cli_bundle_outputs_write(&options.outputs, bundle, header, error))
        return 1;
    int status = options.check ? check(bundle, header, &options, error) : 0;
    fflush(stdout);
    return status ?: judge(&runs, &options, shortfall);
}

const CliCommand cli_footprint = {
    .name = "footprint",
    .operands = "SOURCE... [--check -- COMMAND...]",
    .summary = "List the files that a run needed, and pack them into a bundle that runs elsewhere",
    .details =
        "Several sources give their union. A bundle leaves out /proc, /sys, /dev, what the run\n"
        "created, and likely secrets that --include does not name. A name that was only seen\n"
        "in a listed folder gets a stand-in that cannot be read. Packing and checking exit with 1\n"
        "if the bundle may lack files, or has inputs that the run itself changed.\n\n"
        "Examples:\n"
        "  pagein footprint app.pagein --under /usr/lib\n"
        "  pagein footprint app.pagein --why /etc/passwd\n"
        "  pagein footprint app.pagein other.pagein --tar app.tar.gz --oci app.oci\n"
        "  pagein footprint app.pagein --check -- ./app\n",
    .needs_all_events = TRUE,
    .run = run,
};
