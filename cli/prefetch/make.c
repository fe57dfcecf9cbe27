#include "cli/prefetch/actions.h"
#include "cli/prefetch/planning.h"
#include "lib/base/error.h"
#include "lib/recording/output.h"

/* Returns a new sentence that sums the plan up. */
static char *describe(const PgFetchPlan *plan)
{
    uint64_t read_bytes = 0, whole_bytes = 0;
    size_t file_count = 0, step_counts[PG_FETCH_ACTION_COUNT] = {0};
    gboolean knows_sizes = TRUE;
    for (size_t i = 0; i < plan->step_count; i++) {
        read_bytes += pg_fetch_step_bytes(plan, &plan->steps[i]);
        step_counts[plan->steps[i].action]++;
    }
    for (size_t i = 0; i < plan->file_count; i++) {
        const PgFetchFile *file = plan->files[i];
        file_count += file->is_read;
        whole_bytes += file->size_bytes;
        knows_sizes &= file->has_size || !file->is_read;
    }
    return pg_value_text(PG_PHRASE(
        "reads {} of {}{}, lists {} and looks up {}", pg_size(read_bytes),
        pg_if(knows_sizes, PG_PHRASE("the {} in ", pg_size(whole_bytes))),
        pg_count_of(file_count, "file"), pg_count_of(step_counts[PG_FETCH_LIST], "folder"),
        pg_count_of(step_counts[PG_FETCH_LOOK], "path")));
}

static gboolean save(const CliPlanning *planning, PgOutput *output, GError **error)
{
    g_autofree char *summary = describe(&planning->plan);
    g_autofree char *comment = g_strdup_printf(
        "This plan%s%s %s.", *planning->programs ? " for " : "", planning->programs, summary);
    g_autoptr(GString) text = pg_fetch_plan_text(&planning->plan, comment);
    if (text->len > PG_FETCH_PLAN_MAX_BYTES)
        return pg_fail(error, PG_ERROR_LIMIT,
                       "the plan would have more than 64 MiB of text; end it earlier with --until");
    fwrite(text->str, 1, text->len, output->stream);
    if (!pg_output_commit(output, error))
        return FALSE;
    pg_say("the plan %s", summary);
    return TRUE;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *path = NULL;
    PgFetchStyle style = {0};
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Where; - is standard output", "PLAN"},
        {"no-times", 0, 0, G_OPTION_ARG_NONE, &style.omits_times,
         "Know files by size alone, as for a fresh checkout or copy", NULL},
        {"exact", 0, 0, G_OPTION_ARG_NONE, &style.is_exact,
         "Take only the needed blocks, and none between them", NULL},
        {0},
    };
    g_auto(CliInput) input = {0};
    g_auto(GStrv) sources = cli_parse_sources(command, argv, options, &input, 1, G_MAXUINT, error);
    if (!sources || !pg_output_check(path, sources, error))
        return 2;
    g_auto(PgOutput) output = {0};
    g_auto(CliPlanning) planning = {0};
    if (!pg_output_open(&output, path, error) ||
        !cli_planning_make(&planning, sources, &input, style, error) ||
        !save(&planning, &output, error))
        return 1;
    return planning.is_damaged;
}

const CliCommand cli_prefetch_make = {
    .name = "prefetch make",
    .operands = "SOURCE... -o PLAN",
    .summary = "List the ranges of files that some runs needed, in order of first need",
    .details = "Several sources give their union. --until ends the plan at a mark or a time, so\n"
               "that it covers the start alone.\n\n"
               "Examples:\n"
               "  pagein prefetch make app.pagein -o app.plan\n"
               "  pagein prefetch make one.pagein other.pagein --until ready -o app.plan\n",
    .needs_all_events = TRUE,
    .run = run,
};
