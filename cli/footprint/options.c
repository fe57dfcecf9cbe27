#include "cli/footprint/options.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/base/quantity.h"

#define USUAL_TIMEOUT "30s"

void cli_footprint_options_clear(CliFootprintOptions *options)
{
    g_strfreev(options->under);
    g_strfreev(options->excluded);
    g_strfreev(options->included);
    g_strfreev(options->data);
    g_free(options->client);
    g_free(options->ready);
    pg_image_choices_clear(&options->choices);
    pg_image_settings_clear(&options->settings);
    g_strfreev(options->sources);
    cli_input_clear(&options->input);
    g_free(options->why);
    g_free(options->plan);
    g_free(options->outputs.tar);
    g_free(options->outputs.folder);
    g_free(options->outputs.image);
}

static gboolean parse_client(CliFootprintOptions *options, const char *timeout, GError **error)
{
    if (options->client && !options->check)
        return pg_fail(error, PG_ERROR_USAGE, "--client goes with --check");
    if (!options->client && (options->ready || timeout))
        return pg_fail(error, PG_ERROR_USAGE, "--ready and --timeout go with --check --client");
    if (!g_strcmp0(options->client, "") || !g_strcmp0(options->ready, ""))
        return pg_fail(error, PG_ERROR_USAGE, "--client and --ready each need a command");
    return pg_parse_seconds(timeout ?: USUAL_TIMEOUT, &options->timeout_s, error);
}

static gboolean parse_image(CliFootprintOptions *options, const char *owners, GError **error)
{
    if (owners && !g_str_equal(owners, "keep") && !g_str_equal(owners, "root"))
        return pg_fail(error, PG_ERROR_USAGE, "--owners takes keep or root, not '%s'", owners);
    options->owners = !g_strcmp0(owners, "root")        ? PG_OWNERS_ROOT
                      : owners || options->choices.user ? PG_OWNERS_KEPT
                                                        : PG_OWNERS_USUAL;
    if (memcmp(&options->choices, &(PgImageChoices){0}, sizeof options->choices) != 0 &&
        !cli_footprint_needs_image(options))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--entrypoint, --cmd, --env, --port, --user, --workdir, --volume and "
                       "--stop-signal describe an image; add --oci, or --check --client");
    return pg_image_settings_parse(&options->settings, &options->choices, error);
}

static gboolean check_options(CliFootprintOptions *options, GError **error)
{
    if (options->check && !options->client && (!options->command || !*options->command))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--check needs a command: --check -- COMMAND, or for a server --check "
                       "--client COMMAND");
    if (options->why && cli_footprint_packs(options))
        return pg_fail(error, PG_ERROR_USAGE, "--why takes no --tar, --dir, --oci or --check");
    if (options->plan && !cli_footprint_packs(options))
        return pg_fail(error, PG_ERROR_USAGE, "--plan goes with --tar, --dir, --oci or --check");
    for (GStrv glob = options->excluded; glob && *glob; glob++)
        for (size_t end = strlen(*glob); end > 1 && (*glob)[end - 1] == '/'; end--)
            (*glob)[end - 1] = '\0';
    options->outputs.prints = options->json || options->check || !cli_footprint_writes(options);
    return cli_bundle_outputs_check(&options->outputs, options->sources, error) &&
           (!options->plan ||
            cli_bundle_outputs_check(&options->outputs, (char *[]){options->plan, NULL}, error));
}

gboolean cli_footprint_parse(const CliCommand *command, GStrv argv, CliFootprintOptions *options,
                             GError **error)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME, texts = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionArg flag = G_OPTION_ARG_NONE;
    PgImageChoices *image = &options->choices;
    g_autofree char *owners = NULL;
    g_autofree char *timeout = NULL;
    const GOptionEntry entries[] = {
        {"under", 0, 0, texts, &options->under, "Only what is in this folder; may be repeated",
         "DIR"},
        {"exclude", 0, 0, texts, &options->excluded,
         "Leave out the paths, or names, that match; may be repeated", "GLOB"},
        {"include", 0, 0, texts, &options->included,
         "Add a file or a whole folder, used or not; may be repeated", "PATH"},
        {"data", 0, 0, texts, &options->data,
         "Pack a server's data folder whole, as the run left it; may be repeated", "DIR"},
        {"owners", 0, 0, text, &owners, "Keep every file's owner, or give all files to root",
         "keep|root"},
        {"all", 0, 0, flag, &options->all,
         "Also list failed look-ups, what the run created, folders and stand-ins", NULL},
        {"why", 0, 0, text, &options->why, "Say which processes needed a file, and how", "PATH"},
        {"tar", 0, 0, text, &options->outputs.tar,
         "Write an archive, compressed if it ends in .gz, .xz or .zst", "FILE"},
        {"dir", 0, 0, text, &options->outputs.folder, "Write a new folder", "DIR"},
        {"oci", 0, 0, text, &options->outputs.image,
         "Write a container image, as an archive for OCI and Docker", "FILE"},
        {"plan", 0, 0, text, &options->plan,
         "Carry this prefetch plan, and lay the files out in its order", "PLAN"},
        {"entrypoint", 0, 0, text, &image->entry_point,
         "The image's entry point, as words or a JSON list", "COMMAND"},
        {"cmd", 0, 0, text, &image->command,
         "The image's command, or its entry point's arguments (default: as recorded)", "COMMAND"},
        {"env", 0, 0, texts, &image->variables, "Set a variable in the image; may be repeated",
         "NAME[=VALUE]"},
        {"port", 0, 0, texts, &image->ports,
         "A port that the image exposes; may be repeated (default: as recorded)", "PORT[/udp]"},
        {"user", 0, 0, text, &image->user,
         "The user as whom the image runs (default for a server: as recorded)", "USER[:GROUP]"},
        {"workdir", 0, 0, text, &image->directory,
         "The image's working directory (default: as recorded)", "DIR"},
        {"volume", 0, 0, texts, &image->volumes,
         "Declare a folder of the image as a volume; may be repeated", "DIR"},
        {"stop-signal", 0, 0, text, &image->stop_signal,
         "The signal that stops the image's server (default: SIGTERM)", "SIGNAL"},
        {"check", 0, 0, flag, &options->check,
         "Run the command after -- in the bundle and outside it, and compare", NULL},
        {"client", 0, 0, text, &options->client,
         "With --check, start a server in the bundle, and run this shell command against it",
         "COMMAND"},
        {"ready", 0, 0, text, &options->ready,
         "Wait until this shell command succeeds, and then run the client only once", "COMMAND"},
        {"timeout", 0, 0, text, &timeout,
         "How long the server may take to start, to answer and to stop (default: " USUAL_TIMEOUT
         ")",
         "TIME"},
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
    return options->sources && parse_client(options, timeout, error) &&
           check_options(options, error) && parse_image(options, owners, error);
}
