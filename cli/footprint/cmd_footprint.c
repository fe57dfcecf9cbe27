#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/footprint/check.h"
#include "cli/footprint/check_server.h"
#include "cli/footprint/options.h"
#include "cli/footprint/report.h"
#include "cli/footprint/sandbox.h"
#include "cli/footprint/server_advice.h"
#include "cli/prefetch/planning.h"
#include "cli/reading.h"
#include "lib/base/child.h"
#include "lib/base/error.h"
#include "lib/bundle/prefetch.h"
#include "lib/model/apply.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"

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

static gboolean read_run(Runs *runs, const CliFootprintOptions *options, const char *source,
                         GError **error)
{
    g_auto(CliReading) reading = {0};
    if (!cli_reading_open(&reading, source, &options->input, error))
        return FALSE;
    const Pagein__RunHeader *header = reading.model->header;
    if (!pg_run_require_uncounted(header, pg_source_name(reading.source), error))
        return FALSE;
    /* A run that knows only its mappings can be listed, but its bundle would not work. */
    if ((cli_footprint_packs(options) || !pg_run_holds(header, PG_FACT(MAPPINGS))) &&
        !cli_reading_require(&reading, PG_FACT(FILE_USES), error))
        return FALSE;
    PgFootprint *run = pg_pass_add(reading.pass, &pg_footprint_analysis);
    run->keeps_ways = cli_footprint_packs(options);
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

static PgBundle *make_bundle(const Runs *runs, const CliFootprintOptions *options, GError **error)
{
    const char *sysroot = g_getenv("PAGEIN_SYSROOT");
    PgBundleShape shape = {sysroot && *sysroot ? sysroot
                           : runs->other_host  ? NULL
                                               : "/",
                           (const char *const *)options->under,
                           (const char *const *)options->excluded,
                           (const char *const *)options->included,
                           cli_footprint_packs(options),
                           (const char *const *)options->data,
                           options->owners};
    if (!shape.root && (cli_footprint_packs(options) || options->included || options->data)) {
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

static gboolean add_plan(PgBundle *bundle, const char *path, GError **error)
{
    g_auto(PgFetchPlan) plan = {0};
    if (!cli_plan_read(&plan, path, error))
        return FALSE;
    g_autofree char *program = pg_installed_path(PAGEIN_LIBEXEC "/pagein-prefetch");
    g_autoptr(GMappedFile) file = g_mapped_file_new(program, FALSE, NULL);
    if (!file)
        return pg_fail(error, PG_ERROR_IO,
                       "--plan needs %s, which cannot be read; install pagein again", program);
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    return pg_bundle_add_plan(bundle, &plan, bytes, error);
}

/* Says why a bundle may not run as the recorded command did. Returns the exit status. */
static int judge(const Runs *runs, const CliFootprintOptions *options, const PgBundle *bundle,
                 CliShortfall shortfall)
{
    gboolean has_gaps = (runs->has_gaps || runs->footprint->gaps->len) && !options->allows_gaps;
    /* --check alone keeps no bundle, and gives both of its runs the files as they are now. */
    gboolean has_changes =
        shortfall.changed_count && cli_footprint_writes(options) && !options->allows_changes;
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
    g_autofree char *directory = pg_bytes_dup(runs->first->header->directory);
    if (shortfall.changed_count && runs->footprint->is_server)
        cli_footprint_suggest_data(bundle, directory);
    return !cli_footprint_judge_data(bundle) || runs->is_damaged || shortfall.lacking_count ||
           has_gaps || has_changes;
}

static int check(const PgBundle *bundle, const Pagein__RunHeader *header,
                 const CliFootprintOptions *options, GError **error)
{
    if (options->client)
        return cli_footprint_check_server(
            bundle, &options->settings, options->command,
            (CliClientPlan){options->client, options->ready, options->timeout_s}, options->json,
            error);
    g_autofree char *recorded = pg_bytes_dup(header->directory);
    g_autofree char *directory = *recorded == '/' && g_file_test(recorded, G_FILE_TEST_IS_DIR)
                                     ? g_steal_pointer(&recorded)
                                     : g_get_current_dir();
    return cli_footprint_check(bundle, directory, options->command, options->json, error);
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    if (g_strcmp0(argv[1], CLI_SANDBOX_OPTION) == 0)
        return cli_sandbox_enter(argv[2]);
    g_auto(CliFootprintOptions) options = {0};
    if (!cli_footprint_parse(command, argv, &options, error))
        return 2;
    g_auto(Runs) runs = {.footprint = pg_footprint_new()};
    for (GStrv source = options.sources; *source; source++)
        if (!read_run(&runs, &options, *source, error))
            return 1;
    if (options.input.filter && cli_footprint_packs(&options) && !runs.took_any)
        return pg_fail(error, PG_ERROR_FAILED, "the filters leave nothing to pack");
    if (options.input.filter && cli_footprint_packs(&options) && !options.check)
        pg_say("the bundle has only the files that pass the filters; try it with --check");
    g_autoptr(PgBundle) bundle = make_bundle(&runs, &options, error);
    if (!bundle)
        return 1;
    const Pagein__RunHeader *header = runs.first->header;
    if (cli_footprint_needs_image(&options) &&
        !pg_image_settings_complete(&options.settings, &options.choices, bundle, header, error))
        return 1;
    if (options.plan && !add_plan(bundle, options.plan, error))
        return 1;
    options.settings.has_plan = options.plan != NULL;
    if (!cli_bundle_outputs_check_files(&options.outputs, bundle, error))
        return 2;
    if (options.why)
        return !cli_footprint_why(bundle, options.why, (const char *const *)options.sources,
                                  options.json, error) ||
               runs.is_damaged;
    if (!options.check && (options.json || !cli_footprint_packs(&options)))
        cli_footprint_list(bundle, options.all, options.json);
    CliShortfall shortfall = cli_footprint_warn(bundle, cli_footprint_packs(&options));
    if (!cli_footprint_packs(&options))
        return runs.is_damaged;

    if (options.outputs.image && !options.choices.command && !options.choices.entry_point)
        cli_footprint_warn_of_image(bundle);
    if (cli_footprint_writes(&options) &&
        !cli_bundle_outputs_write(&options.outputs, bundle, &options.settings, error))
        return 1;
    int status = options.check ? check(bundle, header, &options, error) : 0;
    fflush(stdout);
    /* What the bundle is known to lack may explain why a server failed. */
    gboolean is_judged = status == 0 || (status == 1 && options.client && !*error);
    return is_judged && judge(&runs, &options, bundle, shortfall) ? 1 : status;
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
        "  pagein footprint app.pagein --check -- ./app\n"
        "  pagein footprint db.pagein --data /var/lib/redis --oci db.oci\n"
        "  pagein footprint web.pagein --check --client 'curl -f http://localhost/'\n",
    .needs_all_events = TRUE,
    .run = run,
};
