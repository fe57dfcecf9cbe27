#include <string.h>

#include "command.h"
#include "footprint_check.h"
#include "footprint_progress.h"
#include "footprint_report.h"
#include "reading.h"
#include "stream/bytes.h"
#include "stream/output.h"

typedef struct {
    GStrv under, excluded, included;
    char *why, *tar, *folder, *image;
    gboolean all, check, json;
    PgSourceOptions connection;
    GStrv sources;
    GStrv command; /* borrowed */
} Options;

static void clear_options(Options *options)
{
    g_strfreev(options->under);
    g_strfreev(options->excluded);
    g_strfreev(options->included);
    g_strfreev(options->sources);
    g_free(options->why);
    g_free(options->tar);
    g_free(options->folder);
    g_free(options->image);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, clear_options)

typedef struct {
    PgFootprint *footprint;
    PgModel *first;      /* holds nothing but the first run's header */
    char *other_host;    /* that a run was recorded on, or NULL */
    gboolean is_partial; /* a run is damaged, or begins at a checkpoint */
} Runs;

static void clear_runs(Runs *runs)
{
    pg_footprint_free(runs->footprint);
    g_clear_pointer(&runs->first, pg_model_free);
    g_free(runs->other_host);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Runs, clear_runs)

static gboolean packs(const Options *options)
{
    return options->tar || options->folder || options->image || options->check;
}

static gboolean check_options(Options *options, GError **error)
{
    if (options->check && (!options->command || !*options->command))
        return pg_fail(error, PG_ERROR_USAGE, "--check needs a command: --check -- COMMAND");
    if (options->why && packs(options))
        return pg_fail(error, PG_ERROR_USAGE, "--why takes no --tar, --dir, --oci or --check");
    if (options->tar && g_strcmp0(options->tar, options->image) == 0)
        return pg_fail(error, PG_ERROR_USAGE, "--tar and --oci need a file each");
    if ((g_strcmp0(options->tar, "-") == 0 || g_strcmp0(options->image, "-") == 0) &&
        (options->json || options->check))
        return pg_fail(error, PG_ERROR_USAGE,
                       "an archive on standard output leaves no room for --json or --check");
    for (GStrv glob = options->excluded; glob && *glob; glob++)
        for (size_t end = strlen(*glob); end > 1 && (*glob)[end - 1] == '/'; end--)
            (*glob)[end - 1] = '\0';
    const char *const outputs[] = {options->tar, options->image, options->folder};
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++)
        if (outputs[i] && !pg_output_check(outputs[i], options->sources, NULL))
            return pg_fail(error, PG_ERROR_USAGE, "cannot write '%s': %s; name another file",
                           outputs[i], *outputs[i] ? "it is a source" : "that is no name");
    return TRUE;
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
        {"tar", 0, 0, text, &options->tar,
         "Write an archive, compressed if it ends in .gz, .xz or .zst", "FILE"},
        {"dir", 0, 0, text, &options->folder, "Write a new folder", "DIR"},
        {"oci", 0, 0, text, &options->image, "Write a container image, as an OCI archive", "FILE"},
        {"check", 0, 0, flag, &options->check,
         "Run the command after -- in the bundle and outside it, and compare", NULL},
        {"sysroot", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, cli_take_search_option,
         "Take the recorded machine's files from under this folder", "DIR"},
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
    options->sources = cli_parse(command, own, entries, &options->connection, 1, G_MAXUINT, error);
    return options->sources && check_options(options, error);
}

static gboolean read_run(Runs *runs, const Options *options, const char *source, GError **error)
{
    g_auto(CliReading) reading = {0};
    if (!cli_reading_open(&reading, source, &options->connection, error))
        return FALSE;
    const Pagein__RunHeader *header = reading.model->header;
    if (!header->file_uses &&
        (packs(options) || header->producer == PAGEIN__PRODUCER__PRODUCER_TEXT))
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s does not say which files were used; make one with `pagein record`, or "
                       "natively with `pagein record --files`",
                       source);
    g_autoptr(PgFootprint) run = pg_footprint_new();
    if (!cli_reading_replay(&reading, &(PgObserver){pg_footprint_add, NULL, run}, error))
        return FALSE;
    pg_footprint_unite(runs->footprint, run, reading.model);
    runs->is_partial |= cli_reading_finish(&reading) != 0;
    runs->is_partial |= packs(options) && reading.model->restored_part_count;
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
                           (const char *const *)options->included};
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

/* Without a header it is a plain archive. */
static gboolean write_archive(const PgBundle *bundle, const Pagein__RunHeader *header,
                              const char *path, GError **error)
{
    g_auto(PgOutput) output = {0};
    g_auto(CliProgress) shown = {0};
    PgBundleProgress progress = cli_progress_begin(&shown, bundle);
    return pg_output_open(&output, path, error) &&
           (header ? pg_bundle_write_image(bundle, header, output.stream, path, progress, error)
                   : pg_bundle_write_tar(bundle, output.stream, path, progress, error)) &&
           pg_output_commit(&output, error);
}

static gboolean write_all(const PgBundle *bundle, const Options *options,
                          const Pagein__RunHeader *header, GError **error)
{
    if (options->folder) {
        g_auto(CliProgress) shown = {0};
        if (!pg_bundle_write_folder(bundle, options->folder, cli_progress_begin(&shown, bundle),
                                    error))
            return FALSE;
    }
    if ((options->tar && !write_archive(bundle, NULL, options->tar, error)) ||
        (options->image && !write_archive(bundle, header, options->image, error)))
        return FALSE;
    g_autofree char *contents = cli_footprint_describe(bundle);
    pg_say("packed %s", contents);
    return TRUE;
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
    g_autoptr(PgBundle) bundle = make_bundle(&runs, &options, error);
    if (!bundle)
        return 1;
    if (options.why)
        return !cli_footprint_why(bundle, options.why, (const char *const *)options.sources,
                                  options.json, error) ||
               runs.is_partial;
    if (!options.check && (options.json || !packs(&options)))
        cli_footprint_list(bundle, options.all, options.json);
    gboolean lacks_files = cli_footprint_warn(bundle) > 0;
    if (!packs(&options))
        return runs.is_partial;

    const Pagein__RunHeader *header = runs.first->header;
    if ((options.tar || options.folder || options.image) &&
        !write_all(bundle, &options, header, error))
        return 1;
    if (!options.check)
        return runs.is_partial || lacks_files;
    g_autofree char *recorded = pg_bytes_dup(header->directory);
    g_autofree char *directory = *recorded == '/' && g_file_test(recorded, G_FILE_TEST_IS_DIR)
                                     ? g_steal_pointer(&recorded)
                                     : g_get_current_dir();
    return cli_footprint_check(bundle, directory, options.command, options.json, error);
}

const CliCommand cli_footprint = {
    .name = "footprint",
    .operands = "SOURCE... [--check -- COMMAND...]",
    .summary = "List the files that a run needed, and pack them into a bundle that runs elsewhere",
    .details =
        "Several sources give their union. A bundle leaves out /proc, /sys, /dev, what the run\n"
        "created, and likely secrets that --include does not name. A name that was only seen\n"
        "in a listed folder gets an empty stand-in.\n\n"
        "Examples:\n"
        "  pagein footprint app.pagein --under /usr/lib\n"
        "  pagein footprint app.pagein --why /etc/passwd\n"
        "  pagein footprint app.pagein other.pagein --tar app.tar.gz --oci app.oci\n"
        "  pagein footprint app.pagein --check -- ./app\n",
    .run = run,
};
