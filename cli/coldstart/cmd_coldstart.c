#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/coldstart/report.h"
#include "cli/command.h"
#include "lib/base/error.h"

#define SEPARATOR "--vs"
#define DEFAULT_RUNS 10
#define MAX_RUNS 10000

static void free_subject(void *data)
{
    CliSubject *subject = data;
    g_strfreev(subject->command);
    g_clear_pointer(&subject->files, g_ptr_array_unref);
    g_array_unref(subject->cold);
    g_array_unref(subject->warm);
    g_free(subject);
}

static gboolean split(GStrv words, GPtrArray *subjects, GError **error)
{
    do {
        g_autoptr(GStrvBuilder) command = g_strv_builder_new();
        for (; *words && strcmp(*words, SEPARATOR) != 0; words++)
            g_strv_builder_add(command, *words);
        CliSubject subject = {.command = g_strv_builder_end(command),
                              .cold = g_array_new(FALSE, FALSE, sizeof(CliUsage)),
                              .warm = g_array_new(FALSE, FALSE, sizeof(CliUsage))};
        g_ptr_array_add(subjects, g_memdup2(&subject, sizeof subject));
        if (!subject.command[0])
            return pg_fail(error, PG_ERROR_USAGE, SEPARATOR " needs a command on each side");
    } while (*words++);
    return TRUE;
}

static gboolean learn_files(CliSubject *subject, GError **error)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!cli_run_traced(subject->command, paths, &subject->gap, error))
        return FALSE;
    subject->files = cli_cold_files_new(paths);
    return TRUE;
}

static gboolean measure(CliSubject *subject, GError **error)
{
    CliUsage cold;
    CliUsage warm;
    cli_cold_files_evict(subject->files);
    if (!cli_run_timed(subject->command, &cold, error) ||
        !cli_run_timed(subject->command, &warm, error))
        return FALSE;
    g_array_append_val(subject->cold, cold);
    g_array_append_val(subject->warm, warm);
    return TRUE;
}

/* Runs each subject once, in a random order, so that a drift of the machine affects all alike. */
static gboolean run_round(const GPtrArray *subjects, GError **error)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    g_ptr_array_extend(waiting, (GPtrArray *)subjects, NULL, NULL);
    while (waiting->len)
        if (!measure(g_ptr_array_steal_index(waiting, g_random_int_range(0, waiting->len)), error))
            return FALSE;
    return TRUE;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    int run_count = DEFAULT_RUNS;
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"runs", 'n', 0, G_OPTION_ARG_INT, &run_count,
         "Start each command cold N times (default: " G_STRINGIFY(DEFAULT_RUNS) ")", "N"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every run and file", NULL},
        {0},
    };
    g_auto(GStrv) words = cli_parse(command, argv, options, NULL, 1, G_MAXUINT, error);
    g_autoptr(GPtrArray) subjects = g_ptr_array_new_with_free_func(free_subject);
    if (!words || !split(words, subjects, error))
        return 2;
    if (run_count < 1 || run_count > MAX_RUNS)
        return pg_fail(error, PG_ERROR_USAGE, "--runs takes a number from 1 to %d", MAX_RUNS);

    for (guint i = 0; i < subjects->len; i++)
        if (!learn_files(subjects->pdata[i], error))
            return 1;
    gboolean shows_progress = isatty(STDERR_FILENO);
    for (int round = 1; round <= run_count; round++) {
        if (shows_progress)
            fprintf(stderr, "round %d of %d", round, run_count);
        gboolean done = run_round(subjects, error);
        if (shows_progress)
            fputs("\r\033[K", stderr);
        if (!done)
            return 1;
    }
    cli_cold_report(subjects, json);
    return 0;
}

const CliCommand cli_coldstart = {
    .name = "coldstart",
    .operands = "[--] COMMAND... [" SEPARATOR " COMMAND...]...",
    .summary = "Time a command with its files out of the page cache, or compare several",
    .details = "A first run finds the files. Before each cold run, those alone are evicted.\n"
               "Commands get no input, and their output is thrown away. Root is not needed.\n\n"
               "Examples:\n"
               "  pagein coldstart -- ./app --version\n"
               "  pagein coldstart --runs 30 -- ./app in.txt --vs ./app.ordered in.txt\n",
    .runs_a_command = TRUE,
    .run = run,
};
