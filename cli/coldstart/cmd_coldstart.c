#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/coldstart/readers.h"
#include "cli/coldstart/report.h"
#include "cli/command.h"
#include "cli/prefetch/planning.h"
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
    g_hash_table_unref(subject->plans);
    g_ptr_array_unref(subject->warnings);
    g_free(subject);
}

static CliSubject *add_subject(GPtrArray *subjects, GStrvBuilder *command)
{
    CliSubject *subject = g_new(CliSubject, 1);
    *subject = (CliSubject){.command = g_strv_builder_end(command),
                            .cold = g_array_new(FALSE, FALSE, sizeof(CliUsage)),
                            .warm = g_array_new(FALSE, FALSE, sizeof(CliUsage)),
                            .plans = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            .warnings = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(subjects, subject);
    return subject;
}

static void add_planned(GPtrArray *subjects, const CliSubject *unplanned, const char *plan)
{
    g_autofree char *pagein = pg_installed_path("bin/pagein");
    g_autofree char *path = g_strconcat(*plan == '-' ? "./" : "", plan, NULL);
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add_many(command, pagein, "prefetch", "run", path, "--", NULL);
    g_strv_builder_addv(command, (const char **)unplanned->command);
    add_subject(subjects, command)->unplanned = unplanned;
}

/*
 * Pairs a command that was typed as "... PLAN -- COMMAND" with the subject that is COMMAND alone.
 */
static void find_unplanned(CliSubject *subject, const GPtrArray *subjects)
{
    const char *const *rest = (const char *const *)subject->command;
    while (*rest && !g_str_equal(*rest++, "--"))
        continue;
    for (guint i = 0; i < subjects->len && !subject->unplanned; i++) {
        const CliSubject *other = subjects->pdata[i];
        if (g_hash_table_size(subject->plans) &&
            g_strv_equal(rest, (const char *const *)other->command))
            subject->unplanned = other;
    }
}

static gboolean split(GStrv words, const char *plan, GPtrArray *subjects, GError **error)
{
    do {
        g_autoptr(GStrvBuilder) command = g_strv_builder_new();
        for (; *words && strcmp(*words, SEPARATOR) != 0; words++)
            g_strv_builder_add(command, *words);
        const CliSubject *subject = add_subject(subjects, command);
        if (!subject->command[0])
            return pg_fail(error, PG_ERROR_USAGE, SEPARATOR " needs a command on each side");
        if (plan)
            add_planned(subjects, subject, plan);
    } while (*words++);
    return TRUE;
}

/* An eviction passes over a page that is still being read, and a warm run would wait for it. */
static void await_plans(const CliSubject *subject)
{
    g_autofree char **paths = (char **)g_hash_table_get_keys_as_array(subject->plans, NULL);
    for (char **path = paths; *path; path++)
        cli_await_plan(*path);
}

/* A reader that finds its plan cached opens only a few of the files, so the trace may lack some. */
static void add_planned_files(void *plan_path, void *value G_GNUC_UNUSED, void *paths)
{
    g_auto(PgFetchPlan) plan = {0};
    if (!cli_plan_read(&plan, plan_path, NULL))
        return;
    for (size_t i = 0; i < plan.file_count; i++) {
        char *path = plan.files[i]->is_read ? realpath(plan.files[i]->path, NULL) : NULL;
        if (path)
            g_hash_table_add(paths, path);
    }
}

static gboolean learn_files(CliSubject *subject, GError **error)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!cli_run_traced(subject->command, &(CliTraced){.paths = paths, .plans = subject->plans},
                        &subject->gap, error))
        return FALSE;
    g_hash_table_foreach(subject->plans, add_planned_files, paths);
    await_plans(subject);
    subject->files = cli_cold_files_new(paths);
    return TRUE;
}

static gboolean measure(CliSubject *subject, GError **error)
{
    CliUsage cold;
    CliUsage warm;
    cli_cold_files_evict(subject->files);
    if (!cli_run_timed(subject->command, &cold, subject->warnings, error))
        return FALSE;
    await_plans(subject);
    if (!cli_run_timed(subject->command, &warm, subject->warnings, error))
        return FALSE;
    await_plans(subject);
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
    g_autofree char *plan_path = NULL;
    const GOptionEntry options[] = {
        {"runs", 'n', 0, G_OPTION_ARG_INT, &run_count,
         "Start each command cold N times (default: " G_STRINGIFY(DEFAULT_RUNS) ")", "N"},
        {"plan", 0, 0, G_OPTION_ARG_FILENAME, &plan_path,
         "Also start each command with this prefetch plan", "PLAN"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every run and file", NULL},
        {0},
    };
    g_auto(GStrv) words = cli_parse(command, argv, options, NULL, 1, G_MAXUINT, error);
    g_autoptr(GPtrArray) subjects = g_ptr_array_new_with_free_func(free_subject);
    if (!words || !split(words, plan_path, subjects, error))
        return 2;
    if (run_count < 1 || run_count > MAX_RUNS)
        return pg_fail(error, PG_ERROR_USAGE, "--runs takes a number from 1 to %d", MAX_RUNS);
    g_auto(PgFetchPlan) plan = {0};
    if ((plan_path && !cli_plan_read(&plan, plan_path, error)) || !cli_adopt_orphans(error))
        return 1;
    /* Whatever this process holds at a fork counts as the child's resident memory. */
    pg_fetch_plan_clear(&plan);

    for (guint i = 0; i < subjects->len; i++) {
        if (!learn_files(subjects->pdata[i], error))
            return 1;
        find_unplanned(subjects->pdata[i], subjects);
    }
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
               "  pagein coldstart --plan app.plan -- ./app in.txt\n"
               "  pagein coldstart --runs 30 -- ./app in.txt --vs ./app.ordered in.txt\n",
    .runs_a_command = TRUE,
    .run = run,
};
