#include "lib/analysis/huge/area.h"

/* A process may have inherited a region from this many generations before it. */
#define MAX_GENERATIONS 16

typedef struct {
    uint64_t filled_at; /* the totals' clock when it got its first page */
    uint32_t page_count;
    uint32_t most_pages;
    uint32_t hole_count; /* pages that were given back, and have not been used again */
    gboolean is_inherited;
} Region;

PgHugeArea *pg_area_new(PgAreaKind kind, const PgProcess *process, const PgMapping *mapping,
                        PgAreaContext *context)
{
    PgHugeArea area = {.kind = kind,
                       .process = process,
                       .mapping = mapping,
                       .context = context,
                       .regions = pg_table_new(sizeof(Region), &context->table_bytes)};
    return g_memdup2(&area, sizeof area);
}

void pg_area_free(PgHugeArea *area)
{
    pg_table_free(area->regions);
    g_free(area);
}

PgHugeGroup pg_area_group(const PgHugeArea *area)
{
    switch (area->kind) {
    case PG_HUGE_AREA_HEAP:
    case PG_HUGE_AREA_ALLOCATOR:
        return PG_GROUP_HEAP;
    case PG_HUGE_AREA_SHARED:
        return PG_GROUP_SHARED;
    case PG_HUGE_AREA_TEXT:
        return PG_GROUP_TEXT;
    default:
        return PG_GROUP_ANON;
    }
}

gboolean pg_area_can_be_covered(const PgHugeArea *area)
{
    return area->kind != PG_HUGE_AREA_TEXT || area->mapping->size_bytes >= PG_LEAST_CODE_BYTES;
}

static PgHugeLoad load_of(const PgHugeArea *area)
{
    unsigned shift = area->context->page_shift;
    /* Packing is an estimate, which can overfill a region. */
    return (PgHugeLoad){area->pages.now << shift,
                        MAX(area->huge_pages.now, area->pages.now) << shift,
                        area->refilled_pages.now << shift};
}

static void move_level(PgHugeLevel *level, uint64_t change)
{
    level->now += change;
    level->peak = MAX(level->peak, level->now);
}

/* Each change is a number of small pages, modulo 2^64. */
static void change(PgHugeArea *area, uint64_t used, uint64_t huge, uint64_t refilled)
{
    PgHugeTotals *totals = &area->context->totals;
    PgHugeLoad before = load_of(area);
    move_level(&area->pages, used);
    move_level(&area->huge_pages, huge);
    move_level(&area->refilled_pages, refilled);
    if (pg_area_can_be_covered(area))
        pg_huge_totals_change(totals, pg_area_group(area), before, load_of(area));
    area->begun_at = area->begun_at ? area->begun_at : totals->clock;
    area->changed_at = totals->clock;
}

static uint32_t region_pages(const PgHugeArea *area)
{
    return PG_HUGE_BYTES >> area->context->page_shift;
}

/* The kernel copies one small page for each write, until khugepaged finds half of them unshared. */
static gboolean has_small_copies(const PgHugeArea *area, const Region *region)
{
    return region->is_inherited && region->page_count < region_pages(area) / 2;
}

static uint64_t refilled_pages_of(const PgHugeArea *area, const Region *region)
{
    gboolean is_refilled = region->hole_count <= area->context->max_ptes_none;
    return is_refilled && !has_small_copies(area, region) ? region->hole_count : 0;
}

static uint64_t huge_pages_of(const PgHugeArea *area, const Region *region)
{
    if (area->kind == PG_HUGE_AREA_SHARED || area->kind == PG_HUGE_AREA_TEXT ||
        region->page_count == 0)
        return 0;
    if (has_small_copies(area, region))
        return region->page_count;
    uint32_t lasting_holes = region->hole_count - refilled_pages_of(area, region);
    return region_pages(area) - MIN(lasting_holes, region_pages(area));
}

static void change_region(PgHugeArea *area, const Region *before, const Region *after)
{
    change(area, (uint64_t)after->page_count - before->page_count,
           huge_pages_of(area, after) - huge_pages_of(area, before),
           refilled_pages_of(area, after) - refilled_pages_of(area, before));
}

static gboolean is_inherited(const PgHugeArea *area, uint32_t index)
{
    for (int i = 0; area->original && i < MAX_GENERATIONS; i++, area = area->original) {
        const Region *region = pg_table_peek(area->original->regions, index);
        if (region && region->page_count && region->filled_at < area->forked_at)
            return TRUE;
    }
    return FALSE;
}

static uint64_t *tally_of(PgHugeArea *area, uint32_t page_count)
{
    uint64_t step = (page_count - 1) * (uint64_t)PG_DENSITY_STEPS / region_pages(area);
    return &area->regions_by_density[MIN(step, PG_DENSITY_STEPS - 1)];
}

static void note_fullest(PgHugeArea *area, Region *region)
{
    if (region->page_count <= region->most_pages)
        return;
    if (region->most_pages)
        --*tally_of(area, region->most_pages);
    ++*tally_of(area, ++region->most_pages);
    area->filled_regions += region->most_pages == 1;
    area->lone_regions += region->most_pages == 1;
    area->lone_regions -= region->most_pages == 2;
}

void pg_area_add_page(PgHugeArea *area, uint32_t index)
{
    area->page_ins++;
    if (index == PG_NO_REGION) {
        area->huge_page_ins++;
        change(area, 1, 1, 0);
        return;
    }
    Region *region = pg_table_get(area->regions, index);
    Region before = *region;
    if (region->page_count++ == 0) {
        region->filled_at = area->context->totals.clock;
        region->is_inherited = is_inherited(area, index);
    }
    /* A page that was given back comes in by a fault of its own, like a copy after a fork. */
    area->huge_page_ins += region->page_count == 1 || region->is_inherited || region->hole_count;
    area->copied_page_ins += region->is_inherited;
    region->hole_count -= region->hole_count > 0;
    note_fullest(area, region);
    change_region(area, &before, region);
}

void pg_area_remove_page(PgHugeArea *area, uint32_t index, gboolean stays_mapped)
{
    if (index == PG_NO_REGION) {
        change(area, UINT64_MAX, UINT64_MAX, 0);
        return;
    }
    Region *region = pg_table_get(area->regions, index);
    Region before = *region;
    region->page_count--;
    region->hole_count = region->page_count ? region->hole_count + stays_mapped : 0;
    change_region(area, &before, region);
}

void pg_area_reserve(PgHugeArea *area, int64_t size_bytes)
{
    change(area, 0, size_bytes / (INT64_C(1) << area->context->page_shift), 0);
}

void pg_area_empty(PgHugeArea *area)
{
    if (area->pages.now || area->huge_pages.now)
        change(area, -area->pages.now, -area->huge_pages.now, -area->refilled_pages.now);
    pg_table_clear(area->regions, 0, PG_NO_REGION);
}

uint64_t pg_area_used_bytes(const PgHugeArea *area)
{
    return area->pages.peak << area->context->page_shift;
}

uint64_t pg_area_predicted_bytes(const PgHugeArea *area)
{
    return MAX(area->huge_pages.peak, area->pages.peak) << area->context->page_shift;
}

uint64_t pg_area_refilled_bytes(const PgHugeArea *area)
{
    return area->refilled_pages.peak << area->context->page_shift;
}

double pg_area_density(const PgHugeArea *area)
{
    return (double)pg_area_used_bytes(area) / (double)MAX(pg_area_predicted_bytes(area), 1);
}

PgVerdict pg_area_verdict(const PgHugeArea *area)
{
    uint64_t used_bytes = pg_area_used_bytes(area);
    gboolean is_text = area->kind == PG_HUGE_AREA_TEXT;
    /*
     * A waste of one region is only rounding. Code may waste more than data, because it is never
     * dense and its TLB misses stall the processor the most.
     */
    uint64_t bearable_bytes = (is_text ? used_bytes * 3 : used_bytes / 4) + PG_HUGE_BYTES;
    if (area->hidden_page_ins > area->page_ins / 2)
        return PG_VERDICT_HIDDEN;
    if (area->kind == PG_HUGE_AREA_SCATTERED)
        return PG_VERDICT_SCATTERED;
    if (!pg_area_can_be_covered(area))
        return PG_VERDICT_SMALL;
    if (pg_area_predicted_bytes(area) - used_bytes > bearable_bytes)
        return PG_VERDICT_SPARSE;
    if (pg_area_refilled_bytes(area) > bearable_bytes)
        return PG_VERDICT_RELEASED;
    if (used_bytes < (is_text ? PG_LEAST_CODE_BYTES : PG_LEAST_DATA_BYTES))
        return PG_VERDICT_SMALL;
    if (area->copied_page_ins > area->page_ins / 2)
        return PG_VERDICT_COPIED;
    return area->huge_page_ins == area->page_ins ? PG_VERDICT_SMALL : PG_VERDICT_YES;
}

double pg_region_density(const PgTable *pages, unsigned page_shift, uint64_t page_index)
{
    uint64_t page_count = MAX(PG_HUGE_BYTES >> page_shift, 1);
    uint64_t step = MIN(page_count, PG_TABLE_CHUNK_ENTRIES);
    uint64_t used_count = 0;
    for (uint64_t offset = 0; offset < page_count; offset += step) {
        const PgPage *run = pg_table_peek(pages, (page_index & -page_count) + offset);
        for (uint64_t i = 0; run && i < step; i++)
            used_count += pg_page_is_in_memory(&run[i]);
    }
    return (double)used_count / (double)page_count;
}
