#include "lib/report/run_pictures.h"

#define BY_STACK "Each frame stands under its caller. "
#define BY_FUNCTION "Each function stands under its file; record with --stacks to see its callers. "

static gboolean has_faults(const PgModel *model)
{
    return pg_run_holds(model->header, PG_FACT(FAULTS));
}

static gboolean has_stacks(const PgModel *model)
{
    return g_hash_table_size(model->stacks) > 0;
}

void pg_put_run_timeline(PgDocument *document, const PgModel *model, const PgLevels *levels,
                         const PgFindings *findings, guint max_findings)
{
    if (!pg_run_holds(model->header, PG_FACT(TIMES)) ||
        !pg_run_holds(model->header, PG_FACTS_OF_PAGES))
        return;
    g_autoptr(PgTimeline) programs =
        pg_levels_timeline(levels, PG_GROUP_BY_PROGRAM, PG_PICTURE_SERIES);
    g_autoptr(PgTimeline) cgroups =
        pg_levels_timeline(levels, PG_GROUP_BY_CGROUP, PG_PICTURE_SERIES);
    PgValue memory = pg_text(", or for memory the peak. Memory adds up the most that each process "
                             "had during a step, shared pages included");
    PgTimelinePicture picture = {
        .heading = "Timeline",
        .note = PG_PHRASE(
            "Each step is {} long. A legend gives the sum over all steps{}.{}",
            pg_time(programs->step_ns), pg_if(programs->knows[PG_LEVEL_HELD_BYTES], memory),
            pg_if(pg_run_is_counted(model->header),
                  pg_text(" Counts are spread evenly over the half second before they came."))),
        .by_program = programs,
        .by_cgroup = cgroups->series->len > 1 ? cgroups : NULL,
        .titles = {[PG_LEVEL_WAITED_NS] = "Time waited",
                   [PG_LEVEL_HELD_BYTES] = has_faults(model) ? "Resident memory" : "Memory touched",
                   [PG_LEVEL_READ_BYTES] = "Brought into the page cache",
                   [PG_LEVEL_PAGE_INS] = has_faults(model) ? "Faults" : "First touches"},
        .origin_ns = model->header->start_time_ns,
        .origin_wall_ns = pg_model_shows_dates(model) ? model->header->start_wall_ns : 0,
        .findings = (const PgFinding *const *)findings->list->pdata,
        .finding_count = MIN(findings->list->len, max_findings)};
    pg_put_timeline(document, &picture);
}

void pg_put_run_flame(PgDocument *document, const PgModel *model, PgSummary *summary)
{
    g_autoptr(PgFlame) root = pg_flame_of_summary(summary, NULL, has_stacks(model));
    const char *unit = has_faults(model) ? "faults" : "first touches";
    PgFlameTree tree = {
        root,
        PG_PHRASE("{}Its width is its share of the {}{}. Click one to zoom in.",
                  pg_text(has_stacks(model) ? BY_STACK : BY_FUNCTION), pg_text(unit),
                  pg_if(pg_run_is_counted(model->header), pg_text(", as estimated from samples"))),
        unit, NULL};
    pg_put_flame(document, "Flame graph", &tree, 1, PG_WEIGHS_EVENTS);
}

void pg_put_change_flame(PgDocument *document, const PgUsage *before, const PgUsage *after)
{
    g_autoptr(PgFlame) root = pg_flame_of_change(before, after);
    const char *unit = has_faults(after->model) ? "faults" : "first touches";
    gboolean is_by_stack = has_stacks(before->model) && has_stacks(after->model);
    PgFlameTree tree = {
        root,
        PG_PHRASE("{}Its width is its {} in both runs together. Red ones have more than "
                  "before, and blue ones fewer. Click one to zoom in.",
                  pg_text(is_by_stack ? BY_STACK : BY_FUNCTION), pg_text(unit)),
        unit, NULL};
    pg_put_flame(document, "Flame graph", &tree, 1, PG_WEIGHS_CHANGE);
}
