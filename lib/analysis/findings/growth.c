#include "lib/analysis/findings/growth.h"

#include "lib/base/compare.h"

#define SPARE_RUNS 16384
/* A mark names no memory that came longer ago, unless little has come in between. */
#define MARK_REACH_NS (2 * PG_SECOND_NS)
#define MARK_REACH_PAGES 4096

static uint64_t *count_kept(const PgActor *actor)
{
    const PgGrowthRun *runs = (const PgGrowthRun *)actor->growth->data;
    guint run_count = actor->growth->len;
    uint64_t *counts = g_new0(uint64_t, run_count);
    size_t found = 0;
    uint64_t index = 0;
    for (const PgPage *page; (page = pg_table_peek_next(actor->process->pages, &index, UINT64_MAX));
         index++) {
        if ((page->state != PG_PAGE_RESIDENT && page->state != PG_PAGE_SWAPPED) ||
            page->order < runs->first_order)
            continue;
        if (page->order < runs[found].first_order ||
            (found + 1 < run_count && page->order >= runs[found + 1].first_order))
            found = PG_FIRST_WHERE(i, run_count, runs[i].first_order > page->order) - 1;
        counts[found]++;
    }
    return counts;
}

/* Drops the runs whose pages have all gone, so that the log stays in proportion to the process. */
static void compact(PgActor *actor)
{
    g_autofree uint64_t *counts = count_kept(actor);
    PgGrowthRun *runs = (PgGrowthRun *)actor->growth->data;
    guint kept_count = 0;
    for (guint i = 0; i < actor->growth->len; i++)
        if (counts[i] || (!runs[i].is_growth && (!kept_count || runs[kept_count - 1].is_growth)))
            runs[kept_count++] = runs[i];
    g_array_set_size(actor->growth, kept_count);
}

void pg_growth_log(PgActor *actor, const PgGrowthRun *run)
{
    uint32_t first_order = actor->page_order + 1;
    actor->page_order = actor->process->page_order;
    GArray *log = actor->growth = actor->growth ?: g_array_new(FALSE, FALSE, sizeof *run);
    const PgGrowthRun *last = log->len ? &g_array_index(log, PgGrowthRun, log->len - 1) : NULL;
    if (last && first_order <= last->first_order) {
        /* The numbers have wrapped around, so the older ones no longer say anything. */
        g_array_set_size(log, 0);
    } else if (last && last->is_growth == run->is_growth &&
               (!run->is_growth ||
                (last->stack == run->stack && (run->stack || last->ip == run->ip) &&
                 run->time_ns - last->time_ns < PG_TICK_NS))) {
        return;
    } else if (log->len > 3 * actor->known_pages + SPARE_RUNS) {
        compact(actor);
    }
    g_array_append_val(log, *run);
    g_array_index(log, PgGrowthRun, log->len - 1).first_order = first_order;
}

static PgGrowthRun *last_run(const PgActor *actor)
{
    const GArray *log = actor->growth;
    return log && log->len ? &g_array_index(log, PgGrowthRun, log->len - 1) : NULL;
}

/* Takes up to `pages` off the last run, and returns how many that were. */
static uint64_t take_latest(PgActor *actor, uint64_t pages)
{
    PgGrowthRun *last = last_run(actor);
    pages = MIN(pages, last->pages);
    last->pages -= pages;
    if (!last->pages)
        g_array_set_size(actor->growth, actor->growth->len - 1);
    return pages;
}

static void append(PgActor *actor, const PgGrowthRun *run)
{
    actor->growth = actor->growth ?: g_array_new(FALSE, FALSE, sizeof *run);
    g_array_append_val(actor->growth, *run);
}

void pg_growth_resize(PgActor *actor, uint64_t time_ns, int64_t change_pages)
{
    while (change_pages < 0 && last_run(actor))
        change_pages += (int64_t)take_latest(actor, -change_pages);
    PgGrowthRun *last = last_run(actor);
    if (change_pages > 0 && last && last->pages && time_ns - last->time_ns < PG_TICK_NS)
        last->pages += change_pages;
    else if (change_pages > 0)
        append(actor, &(PgGrowthRun){time_ns, .is_growth = TRUE, .pages = change_pages});
}

void pg_growth_mark(PgActor *actor, const PgGrowthRun *mark)
{
    PgGrowthRun *last = last_run(actor);
    if (last && !last->pages)
        *last = *mark;
    else
        append(actor, mark);
}

/* Gives each run that has no code that of the nearest mark in one direction, if that is in reach.
 */
static void spread_marks(GArray *runs, gboolean is_backwards)
{
    const PgGrowthRun *mark = NULL;
    uint64_t passed_pages = 0;
    for (guint i = 0; i < runs->len; i++) {
        PgGrowthRun *run = &g_array_index(runs, PgGrowthRun, is_backwards ? runs->len - 1 - i : i);
        passed_pages = run->pages ? passed_pages + run->pages : 0;
        mark = run->pages ? mark : run;
        if (mark && !run->ip &&
            (passed_pages < MARK_REACH_PAGES ||
             (uint64_t)ABS((int64_t)(run->time_ns - mark->time_ns)) < MARK_REACH_NS)) {
            run->ip = mark->ip;
            run->stack = mark->stack;
        }
    }
}

GArray *pg_growth_kept(const PgActor *actor)
{
    GArray *runs = g_array_copy(actor->growth);
    if (actor->swing.time_ns) {
        spread_marks(runs, TRUE);
        spread_marks(runs, FALSE);
        return runs;
    }
    g_autofree uint64_t *counts = count_kept(actor);
    for (guint i = 0; i < runs->len; i++)
        g_array_index(runs, PgGrowthRun, i).pages = counts[i];
    return runs;
}
