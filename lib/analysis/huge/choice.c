#include "lib/analysis/huge/choice.h"

#include "lib/base/compare.h"

#define HEAP (1U << PG_GROUP_HEAP)
#define ANON (1U << PG_GROUP_ANON)
#define EVERY_GROUP ((1U << PG_GROUP_COUNT) - 1)

/* Each small heap is rounded up to a region. A few such heaps, as in a shell, do not matter. */
#define FREE_ROUNDING_BYTES (4 * PG_HUGE_BYTES)

typedef struct {
    uint64_t clock;
    int64_t change_bytes;
} Step;

static int compare_steps(const void *left, const void *right)
{
    const Step *a = left;
    const Step *b = right;
    if (a->clock != b->clock)
        return a->clock < b->clock ? -1 : 1;
    return PG_COMPARE(b->change_bytes, a->change_bytes);
}

/* Returns the bytes that an area's verdict is about: those that gain, are wasted or are hidden. */
static uint64_t weight_of(const PgHugeArea *area, PgVerdict verdict)
{
    if (verdict == PG_VERDICT_RELEASED)
        return pg_area_refilled_bytes(area);
    if (verdict == PG_VERDICT_SPARSE || verdict == PG_VERDICT_SMALL)
        return pg_area_predicted_bytes(area) - pg_area_used_bytes(area);
    return pg_area_used_bytes(area);
}

/* Returns the greatest weight that the areas of `groups` with this verdict have at one time. */
static uint64_t weigh(const GPtrArray *areas, PgHugeGroups groups, PgVerdict verdict)
{
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(Step));
    for (guint i = 0; i < areas->len; i++) {
        const PgHugeArea *area = areas->pdata[i];
        if (!(groups & 1U << pg_area_group(area)) || !pg_area_can_be_covered(area) ||
            pg_area_verdict(area) != verdict)
            continue;
        uint64_t weight_bytes = weight_of(area, verdict);
        Step life[] = {{area->begun_at, (int64_t)weight_bytes},
                       {area->pages.now ? UINT64_MAX : area->changed_at, (int64_t)-weight_bytes}};
        g_array_append_vals(steps, life, G_N_ELEMENTS(life));
    }
    g_array_sort(steps, compare_steps);
    uint64_t peak_bytes = 0;
    uint64_t now_bytes = 0;
    for (guint i = 0; i < steps->len; i++) {
        now_bytes += g_array_index(steps, Step, i).change_bytes;
        peak_bytes = MAX(peak_bytes, now_bytes);
    }
    return peak_bytes;
}

static uint64_t sparse_bytes(const GPtrArray *areas, PgHugeGroups groups)
{
    uint64_t rounding_bytes = weigh(areas, groups, PG_VERDICT_SMALL);
    return weigh(areas, groups, PG_VERDICT_SPARSE) + rounding_bytes -
           MIN(rounding_bytes, FREE_ROUNDING_BYTES);
}

static uint64_t wasted_bytes(const GPtrArray *areas, PgHugeGroups groups)
{
    return sparse_bytes(areas, groups) + weigh(areas, groups, PG_VERDICT_RELEASED);
}

static gboolean pays(const GPtrArray *areas, PgHugeGroups groups)
{
    return weigh(areas, groups, PG_VERDICT_YES) > 4 * wasted_bytes(areas, groups);
}

/*
 * Returns the groups that every option covers. A recording cannot tell another allocator's mappings
 * from the program's own, so with such an allocator both are covered.
 */
static PgHugeGroups least_groups(const GPtrArray *areas)
{
    for (guint i = 0; i < areas->len; i++)
        if (((const PgHugeArea *)areas->pdata[i])->kind == PG_HUGE_AREA_ALLOCATOR)
            return HEAP | ANON;
    return HEAP;
}

static PgVerdict reason_against(const GPtrArray *areas, PgHugeGroups groups)
{
    if (wasted_bytes(areas, groups) == 0)
        return weigh(areas, EVERY_GROUP, PG_VERDICT_SCATTERED) ? PG_VERDICT_SCATTERED
                                                               : PG_VERDICT_SMALL;
    return weigh(areas, groups, PG_VERDICT_RELEASED) > sparse_bytes(areas, groups)
               ? PG_VERDICT_RELEASED
               : PG_VERDICT_SPARSE;
}

PgHugeChoice pg_huge_choose(const PgHugeAdvice *advice, const GPtrArray *areas)
{
    const PgHugeTotals *totals = pg_huge_advice_totals(advice);
    /* Every option covers the heap too, so a sparse heap can outweigh what an option gains. */
    PgHugeGroups paying = least_groups(areas);
    PgHugeGroups wasteful = paying;
    for (PgHugeGroups group = ANON; group < EVERY_GROUP; group <<= 1) {
        paying |= pays(areas, group) ? group : 0;
        wasteful |= wasted_bytes(areas, group) ? group : 0;
    }
    PgHugeLoad all = pg_huge_totals_peak(totals, EVERY_GROUP);
    if (weigh(areas, EVERY_GROUP, PG_VERDICT_HIDDEN) > all.used_bytes / 4)
        return (PgHugeChoice){PG_VERDICT_HIDDEN, EVERY_GROUP, all};
    if (pays(areas, paying))
        return (PgHugeChoice){PG_VERDICT_YES, paying, pg_huge_totals_peak(totals, paying)};
    return (PgHugeChoice){reason_against(areas, wasteful), wasteful,
                          pg_huge_totals_peak(totals, wasteful)};
}
