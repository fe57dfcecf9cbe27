#include "lib/analysis/huge/advice.h"

#include "lib/analysis/huge/space.h"
#include "lib/base/compare.h"

struct PgHugeAdvice {
    const PgPass *pass;
    PgHugeRun run;
    GHashTable *spaces; /* PgHugeSpace of each living process, by its PgProcess */
};

static void *start(const PgPass *pass)
{
    PgHugeAdvice *advice = g_new0(PgHugeAdvice, 1);
    advice->pass = pass;
    pg_huge_run_init(&advice->run);
    advice->run.model = pass->model;
    advice->run.context.page_shift = MIN(pass->model->page_shift, PG_HUGE_SHIFT);
    advice->run.context.max_ptes_none = UINT32_MAX;
    advice->spaces = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)pg_huge_space_end);
    return advice;
}

static void free_result(void *data)
{
    PgHugeAdvice *advice = data;
    g_hash_table_unref(advice->spaces);
    pg_huge_run_clear(&advice->run);
    g_free(advice);
}

void pg_huge_advice_limit_refills(PgHugeAdvice *advice, uint32_t max_ptes_none)
{
    advice->run.context.max_ptes_none = max_ptes_none;
}

static PgHugeSpace *space_of(PgHugeAdvice *advice, const PgProcess *process)
{
    PgHugeSpace *space = g_hash_table_lookup(advice->spaces, process);
    if (space)
        return space;
    const PgProcess *parent = process->origin == PAGEIN__ORIGIN__ORIGIN_FORK
                                  ? pg_model_process(advice->run.model, process->parent_space)
                                  : NULL;
    space = pg_huge_space_new(&advice->run, process, g_hash_table_lookup(advice->spaces, parent));
    g_hash_table_insert(advice->spaces, (void *)process, space);
    return space;
}

static void observe(void *data, const PgStep *step)
{
    PgHugeAdvice *advice = data;
    if (!step->process || advice->pass->has_ended)
        return;
    /* A note that the filter leaves out is still needed, since it says where later pages lie. */
    if (step->process->ended)
        g_hash_table_remove(advice->spaces, step->process);
    else if (!step->left_out || step->item->kind == PG_KIND(NOTE))
        pg_huge_space_add(space_of(advice, step->process), step->item);
}

const PgHugeTotals *pg_huge_advice_totals(const PgHugeAdvice *advice)
{
    return &advice->run.context.totals;
}

static int compare_areas(const void *left, const void *right)
{
    uint64_t a = pg_area_used_bytes(*(PgHugeArea *const *)left);
    uint64_t b = pg_area_used_bytes(*(PgHugeArea *const *)right);
    return PG_COMPARE(b, a);
}

GPtrArray *pg_huge_advice_areas(const PgHugeAdvice *advice)
{
    GPtrArray *areas = g_ptr_array_new();
    for (guint i = 0; i < advice->run.areas->len; i++) {
        PgHugeArea *area = advice->run.areas->pdata[i];
        /* Every process has a few scattered pages, so they are listed only above 2 MiB. */
        if (pg_area_used_bytes(area) > (area->kind == PG_HUGE_AREA_SCATTERED ? PG_HUGE_BYTES : 0))
            g_ptr_array_add(areas, area);
    }
    g_ptr_array_sort(areas, compare_areas);
    return areas;
}

const PgAnalysis pg_huge_advice_analysis = {
    .needs = PG_FACT(MAPPINGS), .start = start, .observe = observe, .free = free_result};
