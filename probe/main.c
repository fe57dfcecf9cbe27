/* pagein-probe: records the kernel's real paging, at native speed. */
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "check.h"
#include "functions_session.h"
#include "stream/command_signals.h"
#include "stream/error.h"

#define MAX_STACK_DEPTH 127 /* the kernel's default perf_event_max_stack */
#define DEFAULT_BUFFER_MIB 16
#define MAX_BUFFER_MIB 1024

static const char DETAILS[] =
    "A command needs no root: without it, only faults are recorded, through perf events.\n"
    "The exit status is then the command's.\n"
    "\n"
    "Examples:\n"
    "  pagein-probe -o make.pagein --stacks 16 -- make\n"
    "  pagein-probe --host collector.example --all\n"
    "  pagein-probe --check\n";

typedef struct {
    char *output, *host, *key_file, *label, *cgroup, *mode, *pid, *stacks, *buffer;
    gboolean all, insecure, no_symbols, functions, files, no_files, check, version;
    GStrv command;
} Options;

static void clear_options(Options *options)
{
    char *texts[] = {options->output, options->host,   options->key_file,
                     options->label,  options->cgroup, options->mode,
                     options->pid,    options->stacks, options->buffer};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(options->command);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, clear_options)

static gboolean parse(Options *options, char **argv, GError **error)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME; /* which leaves the bytes alone */
    const GOptionArg flag = G_OPTION_ARG_NONE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, text, &options->output, "Write a recording", "FILE"},
        {"host", 0, 0, text, &options->host, "Stream to a collector", "HOST[:PORT]"},
        {"all", 0, 0, flag, &options->all, "Record the whole machine", NULL},
        {"pid", 0, 0, text, &options->pid, "Record a process and those that it starts", "PID"},
        {"cgroup", 0, 0, text, &options->cgroup, "Record a cgroup and those below it", "DIR"},
        {"stacks", 0, 0, text, &options->stacks, "Record N frames of each fault's stack", "N"},
        {"functions", 0, 0, flag, &options->functions,
         "Record only the order in which a command's functions first run", NULL},
        {"files", 0, 0, flag, &options->files,
         "Record only the files that a command uses; needs no root", NULL},
        {"no-files", 0, 0, flag, &options->no_files, "Leave out the files that a command uses",
         NULL},
        {"no-symbols", 0, 0, flag, &options->no_symbols,
         "Read no binaries, and so leave the page cache alone", NULL},
        {"label", 0, 0, text, &options->label, "Name the run", "TEXT"},
        {"key-file", 0, 0, text, &options->key_file,
         "The collector's key (default: from $XDG_CONFIG_HOME/pagein)", "FILE"},
        {"insecure", 0, 0, flag, &options->insecure,
         "Use no key, with a collector that was started with --insecure", NULL},
        {"buffer", 0, 0, text, &options->buffer,
         "The size of the kernel's ring (default: " G_STRINGIFY(DEFAULT_BUFFER_MIB) ")", "MIB"},
        {"mode", 0, 0, text, &options->mode,
         "fentry, tracepoints or perf (default: auto, the best)", "MODE"},
        {"check", 0, 0, flag, &options->check, "Say what this kernel can supply", NULL},
        {"version", 0, 0, flag, &options->version, "Print the version", NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->command, NULL, NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(
        "(--host HOST | -o FILE) (--all | --pid PID | --cgroup DIR | -- COMMAND...)");
    g_option_context_set_summary(context, "Record page faults, swapping and the page cache.");
    g_option_context_set_description(context, DETAILS);
    g_option_context_set_strict_posix(context, TRUE);
    g_option_context_add_main_entries(context, entries, NULL);
    g_auto(GStrv) words = g_strdupv(argv);
    return g_option_context_parse_strv(context, &words, error);
}

/* Leaves `number` alone if the option was not given. */
static gboolean read_number(const char *option, const char *text, guint64 min, guint64 max,
                            guint64 *number, GError **error)
{
    return !text || g_ascii_string_to_unsigned(text, 10, min, max, number, NULL) ||
           pg_fail(error, PG_ERROR_USAGE,
                   "%s takes a number from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT
                   ", not '%s'",
                   option, min, max, text);
}

static gboolean read_request(const Options *options, ProbeRequest *request, GError **error)
{
    guint64 pid = 0, depth = 0, buffer_mib = DEFAULT_BUFFER_MIB;
    if (!read_number("--pid", options->pid, 1, G_MAXINT, &pid, error) ||
        !read_number("--stacks", options->stacks, 0, MAX_STACK_DEPTH, &depth, error) ||
        !read_number("--buffer", options->buffer, 1, MAX_BUFFER_MIB, &buffer_mib, error))
        return FALSE;
    *request = (ProbeRequest){
        .target = options->all      ? PROBE_TARGET_MACHINE
                  : options->cgroup ? PROBE_TARGET_CGROUP
                  : options->pid    ? PROBE_TARGET_PROCESS
                                    : PROBE_TARGET_COMMAND,
        .pid = (pid_t)pid,
        .cgroup = options->cgroup,
        .stack_depth = depth,
        .files = options->command && !options->no_files,
        .buffer_bytes = (size_t)1 << g_bit_storage((buffer_mib << 20) - 1),
    };
    while (options->mode && strcmp(options->mode, probe_mode_name(request->mode)) != 0)
        if (++request->mode == PROBE_MODE_COUNT)
            return pg_fail(error, PG_ERROR_USAGE,
                           "--mode takes auto, fentry, tracepoints or perf, not '%s'",
                           options->mode);
    return TRUE;
}

static int run(char **argv, GError **error)
{
    g_auto(Options) options = {0};
    ProbeSession session = {0};
    if (!parse(&options, argv, error) || !read_request(&options, &session.request, error))
        return 2;
    if (options.version)
        return printf("pagein-probe " PAGEIN_VERSION "\n") < 0;
    if (options.check)
        return probe_check(session.request);
    if (options.all + !!options.pid + !!options.cgroup + !!options.command != 1)
        return pg_fail(error, PG_ERROR_USAGE,
                       "give one thing to record: --all, --pid PID, --cgroup DIR or -- COMMAND");
    if (!options.output && !options.host)
        return pg_fail(error, PG_ERROR_USAGE,
                       "say where the recording goes: -o FILE or --host HOST");
    if (options.functions && (!options.command || options.stacks || options.mode || options.buffer))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--functions takes a command, and no --stacks, --mode or --buffer");

    if (options.files && (!options.command || options.stacks || options.mode || options.buffer ||
                          options.functions || options.no_files))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--files takes a command, and no --stacks, --mode, --buffer, --functions or "
                       "--no-files");

    session.only_files = options.files;
    session.delivery = (PgProducerOptions){.path = options.output,
                                           .host = options.host,
                                           .key_file = options.key_file,
                                           .insecure = options.insecure};
    /* With no command of its own, a run is known by ours. */
    session.command = (const char *const *)(options.command ? options.command : argv);
    session.label = options.label;
    session.read_binaries = !options.no_symbols;
    return (options.functions || options.files ? probe_functions_run : probe_session_run)(&session,
                                                                                          error);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    setlocale(LC_CTYPE, "");
    g_set_prgname("pagein-probe");
    g_autoptr(GError) error = NULL;
    int status = run(argv, &error);
    return error ? pg_error_exit_status(error) : pg_command_end(status);
}
