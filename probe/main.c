/* pagein-probe: records the kernel's real paging, at native speed. */
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/options.h"
#include "lib/base/quantity.h"
#include "lib/recording/bounds.h"
#include "lib/recording/output.h"
#include "probe/check.h"
#include "probe/session.h"

#define DEFAULT_BUFFER_MIB 16
#define LIGHT_BUFFER_MIB 4
#define LIGHT_STACK_DEPTH 32
#define MAX_BUFFER_MIB 1024
#define MIN_INTERVAL_NS UINT64_C(10000000)
#define MAX_INTERVAL_NS UINT64_C(86400000000000)
#define HEAP_STACK_DEPTH 64 /* --heap names blocks by their stacks, so it records those too. */

static const PgSyntax SYNTAX = {
    .name = "pagein-probe",
    .operands = "(--host HOST | -o FILE) (--all | --pid PID | --cgroup DIR | -- COMMAND...)",
    .summary = "Record page faults, swapping and the page cache.",
    .details =
        "A command needs no root: without it, only faults are recorded, through perf events.\n"
        "The exit status is then the command's.\n"
        "\n"
        "Examples:\n"
        "  pagein-probe -o make.pagein --stacks 16 -- make\n"
        "  pagein-probe -o postgres.pagein --pid 4242 --tree\n"
        "  pagein-probe --host collector.example --all --light\n"
        "  pagein-probe --check\n",
    .runs_a_command = TRUE,
};

/* An option that takes a value has a list of all the values given, or NULL if it was not given. */
typedef struct {
    GStrv output, host, key_file, label, cgroup, mode, pids, stacks, interval, buffer, command;
    gboolean all, tree, insecure, no_symbols, functions, files, no_files, heap, light, check;
} Options;

static void clear_options(Options *options)
{
    GStrv lists[] = {options->output, options->host,    options->key_file, options->label,
                     options->cgroup, options->mode,    options->pids,     options->stacks,
                     options->buffer, options->command, options->interval};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_strfreev(lists[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, clear_options)

static const char *value_of(GStrv values)
{
    return values ? values[0] : NULL;
}

static gboolean check_one_value(const char *option, GStrv values, GError **error)
{
    for (GStrv value = values; value && *value; value++)
        if (strcmp(*value, values[0]) != 0)
            return pg_fail(error, PG_ERROR_USAGE,
                           "--%s takes one value, but was given '%s' and '%s'", option, values[0],
                           *value);
    return TRUE;
}

static gboolean parse(Options *options, char **argv, GError **error)
{
    /* Unlike a string, a file name reaches us with its bytes unchanged. */
    const GOptionArg text = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionArg flag = G_OPTION_ARG_NONE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, text, &options->output, "Write a recording; - is standard output",
         "FILE"},
        {"host", 0, 0, text, &options->host, "Stream to a collector", "HOST[:PORT]"},
        {"all", 0, 0, flag, &options->all, "Record the whole machine", NULL},
        {"pid", 0, 0, text, &options->pids,
         "Record a process and those that it starts; may be repeated", "PID"},
        {"tree", 0, 0, flag, &options->tree,
         "With --pid, also record those that run below it already", NULL},
        {"cgroup", 0, 0, text, &options->cgroup, "Record a cgroup and those below it", "DIR"},
        {"light", 0, 0, flag, &options->light,
         "Keep whole only what explains waiting, and count the rest", NULL},
        {"stacks", 0, 0, text, &options->stacks, "Record N frames of each fault's stack", "N"},
        {"interval", 0, 0, text, &options->interval,
         "Sample which pages are accessed this often, for `pagein memory`", "TIME"},
        {"heap", 0, 0, flag, &options->heap, "Follow a command's allocations, for `pagein memory`",
         NULL},
        {"functions", 0, 0, flag, &options->functions,
         "Record only the order in which a command's functions first run", NULL},
        {"files", 0, 0, flag, &options->files,
         "Record only the files that a command uses; needs no root", NULL},
        {"no-files", 0, 0, flag, &options->no_files, "Leave out the files that a command uses",
         NULL},
        {"no-symbols", 0, 0, flag, &options->no_symbols,
         "Read no binaries, and so leave the page cache alone", NULL},
        {"label", 0, 0, text, &options->label, "Name the run", "TEXT"},
        PG_KEY_OPTIONS(text, &options->key_file, &options->insecure),
        {"buffer", 0, 0, text, &options->buffer,
         "The size of the kernel's ring (default: " G_STRINGIFY(
             DEFAULT_BUFFER_MIB) ", or " G_STRINGIFY(LIGHT_BUFFER_MIB) " with --light)",
         "MIB"},
        {"mode", 0, 0, text, &options->mode,
         "fentry, tracepoints or perf (default: auto, the best)", "MODE"},
        {"check", 0, 0, flag, &options->check, "Say what this kernel can supply", NULL},
        {0},
    };
    if (!(options->command =
              pg_options_parse(&SYNTAX, (const GOptionEntry *[]){entries, NULL}, argv, error)))
        return FALSE;
    if (!*options->command)
        g_clear_pointer(&options->command, g_strfreev);
    for (const GOptionEntry *entry = entries; entry->long_name; entry++)
        if (entry->arg == text && entry->arg_data != &options->pids &&
            !check_one_value(entry->long_name, *(GStrv *)entry->arg_data, error))
            return FALSE;
    return TRUE;
}

/*
 * Parses `text` into `*number`. If `text` is NULL, the option was not given, and nothing changes.
 */
static gboolean read_number(const char *option, const char *text, guint64 min, guint64 max,
                            guint64 *number, GError **error)
{
    return !text || g_ascii_string_to_unsigned(text, 10, min, max, number, NULL) ||
           pg_fail(error, PG_ERROR_USAGE,
                   "%s takes a number from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT
                   ", not '%s'",
                   option, min, max, text);
}

/* A value may be a list, as perf takes it and as pidof and pgrep print it. */
static gboolean read_pids(GStrv values, GArray *pids, GError **error)
{
    for (; values && *values; values++) {
        g_auto(GStrv) words = g_strsplit_set(*values, ", \n", -1);
        for (guint i = 0; i < MAX(g_strv_length(words), 1); i++) {
            guint64 pid = 0;
            if (!read_number("--pid", words[i] ?: "", 1, G_MAXINT, &pid, error))
                return FALSE;
            g_array_append_vals(pids, &(pid_t){(pid_t)pid}, 1);
        }
    }
    return TRUE;
}

/* Parses `text` into `*time_ns`, unless it is NULL. */
static gboolean read_interval(const char *text, uint64_t *time_ns, GError **error)
{
    return !text ||
           (pg_parse_duration_ns(text, time_ns) && *time_ns >= MIN_INTERVAL_NS &&
            *time_ns <= MAX_INTERVAL_NS) ||
           pg_fail(error, PG_ERROR_USAGE,
                   "--interval takes a time with its unit, from 10ms to a day, as in 1s or 250ms, "
                   "not '%s'",
                   text);
}

static gboolean read_request(const Options *options, GArray *pids, ProbeRequest *request,
                             GError **error)
{
    guint64 depth = options->heap ? HEAP_STACK_DEPTH : 0, buffer_mib = DEFAULT_BUFFER_MIB;
    if (options->light) {
        depth = options->no_symbols ? 0 : LIGHT_STACK_DEPTH;
        buffer_mib = LIGHT_BUFFER_MIB;
    }
    uint64_t interval_ns = 0;
    const char *mode = value_of(options->mode);
    if (!read_pids(options->pids, pids, error) ||
        !read_interval(value_of(options->interval), &interval_ns, error) ||
        !read_number("--stacks", value_of(options->stacks), 0, PG_MAX_STACK_DEPTH, &depth, error) ||
        !read_number("--buffer", value_of(options->buffer), 1, MAX_BUFFER_MIB, &buffer_mib, error))
        return FALSE;
    *request = (ProbeRequest){
        .target = options->all      ? PROBE_TARGET_MACHINE
                  : options->cgroup ? PROBE_TARGET_CGROUP
                  : options->pids   ? PROBE_TARGET_PROCESS
                                    : PROBE_TARGET_COMMAND,
        .trace = options->functions ? PROBE_TRACE_FUNCTIONS
                 : options->files   ? PROBE_TRACE_FILES
                                    : PROBE_TRACE_NOTHING,
        .pids = pids,
        .takes_tree = options->tree,
        .cgroup = value_of(options->cgroup),
        .stack_depth = depth,
        .sample_interval_ns = interval_ns,
        .follows_heap = options->heap,
        .is_light = options->light,
        .files = options->command && !options->no_files && !options->light,
        .hides_paths = options->no_files,
        .read_binaries = !options->no_symbols,
        .buffer_bytes = (size_t)1 << g_bit_storage((buffer_mib << 20) - 1),
        .is_buffer_chosen = options->buffer != NULL,
    };
    while (mode && strcmp(mode, probe_mode_name(request->mode)) != 0)
        if (++request->mode == PROBE_MODE_COUNT)
            return pg_fail(error, PG_ERROR_USAGE,
                           "--mode takes auto, fentry, tracepoints or perf, not '%s'", mode);
    return TRUE;
}

static gboolean check_memory_options(const Options *options, const ProbeRequest *request,
                                     GError **error)
{
    if ((options->interval || options->heap) &&
        (request->trace || request->mode == PROBE_MODE_PERF))
        return pg_fail(
            error, PG_ERROR_USAGE,
            "--interval and --heap need eBPF, so not --functions, --files or --mode perf");
    if (options->light && (request->trace || request->mode == PROBE_MODE_PERF))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--light needs eBPF, so not --functions, --files or --mode perf");
    if (options->light && (options->interval || options->heap))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--light keeps no single pages, which --interval and --heap describe; "
                       "record without --light for `pagein memory`");
    if (options->heap && !options->command)
        return pg_fail(error, PG_ERROR_USAGE,
                       "--heap preloads a library, so it takes a command to start; without it, a "
                       "running process's pages are owned by the code that faults them in");
    if (options->heap && !request->stack_depth)
        return pg_fail(error, PG_ERROR_USAGE,
                       "--heap names blocks by their stacks, so it cannot go with --stacks 0");
    return TRUE;
}

static int run(char **argv, GError **error)
{
    g_auto(Options) options = {0};
    ProbeSession session = {0};
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    if (!parse(&options, argv, error) || !read_request(&options, pids, &session.request, error))
        return 2;

    if (options.check)
        return probe_check(session.request);
    if (options.all + !!options.pids + !!options.cgroup + !!options.command != 1)
        return pg_fail(error, PG_ERROR_USAGE,
                       "give one thing to record: --all, --pid PID, --cgroup DIR or -- COMMAND");
    if (options.tree && !options.pids)
        return pg_fail(error, PG_ERROR_USAGE,
                       "--tree goes with --pid; every other target takes all of its processes");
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

    if (!check_memory_options(&options, &session.request, error))
        return 2;

    session.delivery = (PgProducerOptions){.path = value_of(options.output),
                                           .host = value_of(options.host),
                                           .key_file = value_of(options.key_file),
                                           .insecure = options.insecure};
    session.takes_stdout =
        options.output && pg_output_descriptor(session.delivery.path) == STDOUT_FILENO;
    /* A run that has no command of its own is known by the probe's command line. */
    session.command = (const char *const *)(options.command ? options.command : argv);
    session.label = value_of(options.label);
    return probe_session_run(&session, error);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    pg_hold_standard_fds();
    setlocale(LC_CTYPE, "");
    g_set_prgname("pagein-probe");
    g_autoptr(GError) error = NULL;
    int status = run(argv, &error);
    return error ? pg_error_exit_status(error) : pg_command_end(status);
}
