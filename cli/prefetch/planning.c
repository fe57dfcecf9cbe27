#include "cli/prefetch/planning.h"

#include "cli/plan_file.h"
#include "cli/reading.h"
#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/recording/bytes.h"

void cli_planning_clear(CliPlanning *planning)
{
    pg_fetch_plan_clear(&planning->plan);
    g_clear_pointer(&planning->programs, g_free);
}

/* The arguments may hold secrets, so a plan names only the programs. */
static void add_program(GPtrArray *programs, const Pagein__RunHeader *header)
{
    g_autofree char *word = header->n_command ? pg_bytes_dup(header->command[0]) : NULL;
    g_autofree char *name = word ? pg_printable_basename(word) : NULL;
    if (name && !g_ptr_array_find_with_equal_func(programs, name, g_str_equal, NULL))
        g_ptr_array_add(programs, g_steal_pointer(&name));
}

static void say_doubts(PgNeedsDoubts doubts, PgFacts facts)
{
    g_autofree char *whole = pg_format_size(doubts.whole_bytes);
    if (doubts.whole_file_count)
        pg_say("the plan has all of %u mapped file%s, %s, since no run tells which pages "
               "were used; `pagein record` without --files or --functions tells that",
               doubts.whole_file_count, doubts.whole_file_count == 1 ? "" : "s", whole);
    if (doubts.replaced_count)
        pg_say("%u file%s changed between the runs, so the plan has only what was needed of the "
               "latest version",
               doubts.replaced_count, doubts.replaced_count == 1 ? "" : "s");
    if (doubts.gap)
        pg_say("the plan may lack files or name wrong ones: %s", doubts.gap);
    if (!(facts & PG_FACT(FILE_USES)))
        pg_say("the plan has no look-ups, and %s, since no run holds uses of files; add a run of "
               "`pagein record --files`",
               facts & PG_FACT(PAGE_CACHE) ? "only those reads that missed the page cache"
                                           : "no reads other than of mapped pages");
}

gboolean cli_planning_make(CliPlanning *planning, char *const *sources, const CliInput *input,
                           PgFetchStyle style, GError **error)
{
    g_autoptr(PgNeeds) all = pg_needs_new();
    g_autoptr(GPtrArray) programs = g_ptr_array_new_with_free_func(g_free);
    PgFacts facts = 0;
    for (; *sources; sources++) {
        if (cli_is_plan_file(*sources))
            return pg_fail(error, PG_ERROR_USAGE,
                           "%s is a plan already; give the recordings that it was made of",
                           *sources);
        g_auto(CliReading) reading = {.may_be_empty = TRUE};
        PgNeeds *run = cli_reading_open(&reading, *sources, input, error)
                           ? cli_reading_analyse(&reading, &pg_needs_analysis, error)
                           : NULL;
        if (!run || !pg_needs_unite(all, run, error))
            return FALSE;
        const Pagein__RunHeader *header = reading.model->header;
        if (input->until && pg_run_holds(header, PG_FACT(FILE_USES)) &&
            !pg_run_holds(header, PG_FACT(FIRST_READS)))
            reading.omission = g_strdup_printf(
                "%s does not say when each range was read, so --until takes all the reads of a "
                "file that was opened before; record it again",
                pg_source_name(reading.source));
        reading.explains_counting = TRUE;
        if (pg_run_is_counted(header))
            reading.omission = g_strdup_printf(
                "%s is a light run, which shows only the pages that came from storage, so the plan "
                "lacks whatever was cached then; record a cold start, or leave out --light",
                pg_source_name(reading.source));
        planning->is_damaged |= cli_reading_finish(&reading) != 0;
        facts |= pg_run_facts(header);
        add_program(programs, header);
    }
    PgNeedsDoubts doubts = pg_needs_make_plan(all, style, &planning->plan);
    if (!planning->plan.step_count)
        return pg_fail(error, PG_ERROR_FAILED, "no file was needed%s, so there is nothing to plan",
                       input->filter ? " in what the filters leave" : "");
    say_doubts(doubts, facts);
    g_ptr_array_add(programs, NULL);
    planning->programs = g_strjoinv(", ", (GStrv)programs->pdata);
    return TRUE;
}

gboolean cli_plan_read(PgFetchPlan *plan, const char *path, GError **error)
{
    char problem[PG_FETCH_PROBLEM_BYTES];
    return pg_fetch_plan_read(plan, path, problem) ||
           pg_fail(error, PG_ERROR_FORMAT, "cannot use the plan %s: %s", path, problem);
}
