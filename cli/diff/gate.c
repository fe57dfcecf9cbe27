#include "cli/diff/gate.h"

#include <math.h>
#include <signal.h>

#include "lib/base/error.h"
#include "lib/base/quantity.h"

#define REFUSAL "cannot vouch for "
#define ENDING(name) PAGEIN__ENDING__ENDING_##name

/* A shell exits with these when it cannot run, or cannot find, the command. */
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

static const char *name_of(CliComparedRun run)
{
    return pg_source_name(run.reading->source);
}

static gboolean check_whole(CliComparedRun run, GError **error)
{
    g_auto(PgGaps) gaps = cli_reading_gaps(run.reading);
    if (pg_gaps_gravest(&gaps))
        return pg_fail(error, PG_ERROR_FAILED, REFUSAL "%s, since a part of it is missing; %s",
                       name_of(run), gaps.unfinished ? "wait for it to end" : "record it again");
    const Pagein__RunHeader *header = run.reading->model->header;
    if (!pg_run_require_uncounted(header, name_of(run), error)) {
        g_prefix_error(error, REFUSAL "the memory, since ");
        return FALSE;
    }
    if (pg_run_holds(header, PG_FACT(FAULTS)) &&
        !pg_run_require(header, name_of(run), PG_FACT(PAGE_SIZES), error)) {
        g_prefix_error(error, REFUSAL "a run in which huge pages pass for small ones: ");
        return FALSE;
    }
    return run.usage->size_bytes ||
           pg_fail(error, PG_ERROR_FAILED, REFUSAL "%s, which holds no pages%s", name_of(run),
                   run.reading->input->filter ? " that pass the filters" : "; record it again");
}

/*
 * Returns the last address space of the run's command. Returns NULL if the run is of a whole
 * machine, or of programs that were already running.
 */
static const PgProcess *command_process(const PgModel *model)
{
    const PgProcess *found = NULL;
    for (guint i = 0; model->header->n_command && i < model->processes->len; i++) {
        const PgProcess *process = g_ptr_array_index(model->processes, i);
        if (!found || (process->origin == PAGEIN__ORIGIN__ORIGIN_EXEC &&
                       process->parent_space == found->space))
            found = process;
    }
    return found;
}

/* Returns whether a process ended in a way that no program would choose for ending its work. */
static gboolean has_crashed(const PgProcess *process)
{
    static const uint32_t signals[] = {SIGILL,  SIGTRAP, SIGABRT, SIGBUS,  SIGFPE,
                                       SIGKILL, SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        if (process->ending == ENDING(SIGNAL) && process->status == signals[i])
            return TRUE;
    if (process->ending == ENDING(EXIT))
        return process->status == STATUS_CANNOT_RUN || process->status == STATUS_NOT_FOUND;
    return process->ending == ENDING(KILLED) || process->ending == ENDING(RECORDER_FAILED);
}

static gboolean check_command(CliComparedRun run, GError **error)
{
    const PgProcess *process = command_process(run.reading->model);
    if (!process || !has_crashed(process))
        return TRUE;
    g_autofree char *end = pg_process_describe_end(process);
    return pg_fail(error, PG_ERROR_FAILED, REFUSAL "%s, whose command did not do its work (%s)",
                   name_of(run), end);
}

static gboolean check_same_end(CliComparedRun before, CliComparedRun after, GError **error)
{
    const PgProcess *old = command_process(before.reading->model);
    const PgProcess *new = command_process(after.reading->model);
    if (!old || !new ||
        (old->ended == new->ended && old->ending == new->ending && old->status == new->status))
        return TRUE;
    g_autofree char *old_end = pg_process_describe_end(old);
    g_autofree char *new_end = pg_process_describe_end(new);
    return pg_fail(error, PG_ERROR_FAILED,
                   REFUSAL "runs that did not do the same work: the command ended in one way in %s "
                           "(%s) and in another in %s (%s)",
                   name_of(before), old_end, name_of(after), new_end);
}

/* SIGPIPE is not a failure, since timing decides whether a writer meets a closed pipe. */
static gboolean has_failed(const PgProcess *process)
{
    return has_crashed(process) || (process->ending == ENDING(EXIT) && process->status) ||
           (process->ending == ENDING(SIGNAL) && process->status != SIGPIPE);
}

/* Adds `step` to the count of the processes that ended like this one, and returns the new count. */
static int count_ending(GHashTable *counts, const PgProcess *process, int step)
{
    void *key = GUINT_TO_POINTER(process->status << 8 | process->ending);
    int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, key)) + step;
    g_hash_table_insert(counts, key, GINT_TO_POINTER(count));
    return count;
}

/* A script can exit with 0 although the program that it started has failed. */
static gboolean check_children(CliComparedRun before, CliComparedRun after, GError **error)
{
    const GPtrArray *old = before.reading->model->processes;
    const GPtrArray *new = after.reading->model->processes;
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < old->len; i++)
        count_ending(counts, old->pdata[i], 1);
    for (guint i = 0; i < new->len; i++) {
        const PgProcess *process = new->pdata[i];
        if (!has_failed(process) || count_ending(counts, process, -1) >= 0)
            continue;
        g_autofree char *end = pg_process_describe_end(process);
        return pg_fail(error, PG_ERROR_FAILED,
                       REFUSAL "%s, in which more processes failed than in %s, such as %s %u (%s)",
                       name_of(after), name_of(before), pg_process_name(process), process->pid,
                       end);
    }
    return TRUE;
}

static gboolean keeps_limit(uint64_t before_bytes, uint64_t after_bytes, double percent)
{
    return 100 * ((double)after_bytes - (double)before_bytes) <= percent * (double)before_bytes;
}

static gboolean check_growth(const char *subject, uint64_t before_bytes, uint64_t after_bytes,
                             double percent, GError **error)
{
    if (keeps_limit(before_bytes, after_bytes, percent))
        return TRUE;
    g_autofree char *old = pg_format_size(before_bytes);
    g_autofree char *new = pg_format_size(after_bytes);
    return pg_fail(error, PG_ERROR_FAILED,
                   "%s went from %s to %s (%+.2f%%), which is above the limit of %+g%%", subject,
                   old, new, 100 * ((double)after_bytes / (double)before_bytes - 1), percent);
}

static gboolean check_has_peak(CliComparedRun run, GError **error)
{
    return (run.memory && run.memory->peak.resident_bytes) ||
           pg_fail(error, PG_ERROR_FAILED,
                   "--fail-peak-above " REFUSAL "%s, which does not show what was resident",
                   name_of(run));
}

/* What a machine that is short of memory has swapped out would otherwise have raised the peak. */
static gboolean check_peak(CliComparedRun before, CliComparedRun after, double percent,
                           GError **error)
{
    if (!check_has_peak(before, error) || !check_has_peak(after, error))
        return FALSE;
    uint64_t before_bytes = before.memory->peak.resident_bytes;
    uint64_t after_bytes = after.memory->peak.resident_bytes;
    if (!check_growth("the peak of resident memory", before_bytes, after_bytes, percent, error))
        return FALSE;
    uint64_t swapped_bytes = MAX(after.memory->census->bytes[PG_AMOUNT_SWAPPED],
                                 after.usage->counts.swap_outs << after.usage->model->page_shift);
    g_autofree char *swapped = pg_format_size(swapped_bytes);
    return keeps_limit(before_bytes, after_bytes + swapped_bytes, percent) ||
           pg_fail(error, PG_ERROR_FAILED,
                   "--fail-peak-above " REFUSAL
                   "%s, whose peak keeps the limit only without the %s "
                   "that went to swap; record it with more memory",
                   name_of(after), swapped);
}

static void add_caveats(const PgModel *model, GPtrArray *caveats)
{
    const PgProcess *process = command_process(model);
    g_autofree char *end = process ? pg_process_describe_end(process) : NULL;
    if (process && process->ending == ENDING(UNKNOWN))
        g_ptr_array_add(
            caveats, g_strdup("the limit is kept, but the runs do not say how the command ended"));
    else if (process && (process->ending != ENDING(EXIT) || process->status))
        g_ptr_array_add(
            caveats, g_strdup_printf(
                         "the limit is kept, but the command failed alike in both runs (%s)", end));

    PgFacts unseen = (PG_FACT(KERNEL_FAULTS) | PG_FACT(POPULATED)) & ~model->header->facts;
    g_autofree char *text = pg_facts_describe(unseen, "or");
    if (unseen && pg_run_holds(model->header, PG_FACT(FAULTS)))
        g_ptr_array_add(
            caveats,
            g_strdup_printf(
                "the limit is kept in what was recorded, but this recorder cannot see %s", text));
}

gboolean cli_diff_gate(CliComparedRun before, CliComparedRun after, CliDiffLimits limits,
                       GPtrArray *caveats, GError **error)
{
    if (!check_whole(before, error) || !check_whole(after, error) ||
        !check_command(before, error) || !check_command(after, error) ||
        !check_same_end(before, after, error) || !check_children(before, after, error)) {
        g_prefix_error(error, isnan(limits.brought_in) ? "--fail-peak-above " : "--fail-above ");
        return FALSE;
    }
    if ((!isnan(limits.brought_in) &&
         !check_growth("the memory", before.usage->size_bytes, after.usage->size_bytes,
                       limits.brought_in, error)) ||
        (!isnan(limits.peak) && !check_peak(before, after, limits.peak, error)))
        return FALSE;
    add_caveats(after.reading->model, caveats);
    return TRUE;
}
