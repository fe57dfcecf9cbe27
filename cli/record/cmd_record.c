#include <errno.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/record/recorder.h"
#include "lib/base/error.h"
#include "lib/base/quantity.h"
#include "lib/recording/bounds.h"

#define DEFAULT_OUTPUT "run.pagein"

/* An --interval with a unit is a time, and one without is a count of instructions. */
static gboolean read_interval(CliRecording *recording, gboolean native, GError **error)
{
    if (!recording->interval)
        return TRUE;
    char *end;
    errno = 0;
    gint64 count = g_ascii_strtoll(recording->interval, &end, 0);
    uint64_t time_ns;
    if (end != recording->interval && !*end && !errno && count >= 0) {
        recording->interval_instructions = count;
        g_clear_pointer(&recording->interval, g_free);
    } else if (!pg_parse_duration_ns(recording->interval, &time_ns)) {
        return pg_fail(error, PG_ERROR_USAGE,
                       "--interval takes a number of instructions, or with --native a time such as "
                       "1s, not '%s'",
                       recording->interval);
    }
    return !native || !recording->interval_instructions ||
           pg_fail(error, PG_ERROR_USAGE,
                   "with --native, --interval takes a time with its unit, as in 1s or 250ms; "
                   "a number of instructions would need Valgrind");
}

static gboolean check(const CliRecording *recording, gboolean native, GError **error)
{
    if (recording->stack_depth < 0 || recording->stack_depth > PG_MAX_STACK_DEPTH)
        return pg_fail(error, PG_ERROR_USAGE, "--stacks takes a number from 0 to %d",
                       PG_MAX_STACK_DEPTH);
    if ((recording->interval || recording->heap) && !native)
        return pg_fail(error, PG_ERROR_USAGE,
                       "%s goes with --native, since memory is measured at native speed",
                       recording->heap ? "--heap" : "an --interval of time");
    if (recording->light && !native)
        return pg_fail(error, PG_ERROR_USAGE,
                       "--light goes with --native, since it counts the kernel's faults");
    if (recording->files && (native || recording->functions || recording->no_files ||
                             recording->stack_depth || recording->interval_instructions ||
                             recording->data || recording->calls || recording->call_times))
        return pg_fail(
            error, PG_ERROR_USAGE,
            "--files records nothing else; without it, files are recorded with the pages");
    if ((native || recording->functions) && (recording->interval_instructions || recording->data))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--data and an --interval of instructions need Valgrind, so not --native or "
                       "--functions");
    if ((native || recording->functions) && (recording->calls || recording->call_times))
        return pg_fail(error, PG_ERROR_USAGE,
                       "counting calls needs Valgrind, so not --native or --functions");
    if (recording->functions && (native || recording->stack_depth))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--functions records no pages, so it takes no --native or --stacks");
    if ((recording->output && !*recording->output) || (recording->host && !*recording->host))
        return pg_fail(error, PG_ERROR_USAGE, "-o and --host cannot be empty");
    return TRUE;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_auto(CliRecording) recording = {.stack_depth = G_MININT};
    gboolean native = FALSE;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &recording.output,
         "Write a recording (default: " DEFAULT_OUTPUT ", unless there is a --host)", "FILE"},
        {"host", 0, 0, G_OPTION_ARG_FILENAME, &recording.host, "Stream to a collector",
         "HOST[:PORT]"},
        {"label", 0, 0, G_OPTION_ARG_FILENAME, &recording.label, "A name for the run", "TEXT"},
        {"native", 0, 0, G_OPTION_ARG_NONE, &native,
         "Record the kernel's page faults at native speed, not first touches", NULL},
        {"light", 0, 0, G_OPTION_ARG_NONE, &recording.light,
         "With --native, keep whole only what explains waiting, and count the rest", NULL},
        {"functions", 0, 0, G_OPTION_ARG_NONE, &recording.functions,
         "Record only the order in which functions first run, natively", NULL},
        {"files", 0, 0, G_OPTION_ARG_NONE, &recording.files,
         "Record only the files that are used, natively, for `pagein footprint`", NULL},
        {"no-files", 0, 0, G_OPTION_ARG_NONE, &recording.no_files,
         "Leave out the files that are used", NULL},
        {"stacks", 0, 0, G_OPTION_ARG_INT, &recording.stack_depth,
         "Record N frames of each event's call stack", "N"},
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &recording.interval,
         "Record the working set of every N instructions, or with --native of every TIME",
         "N|TIME"},
        {"heap", 0, 0, G_OPTION_ARG_NONE, &recording.heap,
         "With --native, follow allocations, for `pagein memory`", NULL},
        {"data", 0, 0, G_OPTION_ARG_NONE, &recording.data,
         "Record the first use of each byte of static data, for `pagein order`", NULL},
        {"calls", 0, 0, G_OPTION_ARG_NONE, &recording.calls, "Count every call, for `pagein calls`",
         NULL},
        {"call-times", 0, 0, G_OPTION_ARG_NONE, &recording.call_times,
         "Count every call, and time it as it runs under Valgrind", NULL},
        {"no-symbols", 0, 0, G_OPTION_ARG_NONE, &recording.no_symbols,
         "Read no binaries, which leaves the page cache alone", NULL},
        {0},
    };
    g_auto(GStrv) program =
        cli_parse(command, argv, options, &recording.connection, 1, G_MAXUINT, error);
    recording.has_stack_depth = recording.stack_depth != G_MININT;
    recording.stack_depth = recording.has_stack_depth ? recording.stack_depth : 0;
    if (!program || !read_interval(&recording, native, error) || !check(&recording, native, error))
        return 1;
    if (!recording.output && !recording.host) {
        recording.output = g_strdup(DEFAULT_OUTPUT);
        pg_say("recording to " DEFAULT_OUTPUT);
    }
    return native || recording.functions || recording.files
               ? cli_record_natively(&recording, program, error)
               : cli_record_under_valgrind(&recording, program, error);
}

const CliCommand cli_record = {
    .name = "record",
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "Run a command, and record the pages that it and its children touch",
    .details = "Exits with the command's status, once the run is stored.\n\n"
               "Examples:\n"
               "  pagein record -o python.pagein -- python3 -c pass\n"
               "  pagein record --functions -o app.pagein -- ./app\n"
               "  pagein record --native --heap --interval 1s -o app.pagein -- ./app\n"
               "  pagein record --host lab --stacks 16 -- make\n",
    .runs_a_command = TRUE,
    .run = run,
};
