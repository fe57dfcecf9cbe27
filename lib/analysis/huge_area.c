#include "analysis/huge_area.h"

/* A second-level TLB has 1024 to 3072 entries; the first level for code, 64 to 256. */
#define LEAST_DATA_BYTES (UINT64_C(4) << 20)
#define LEAST_CODE_BYTES (UINT64_C(1) << 20)

typedef struct {
    uint32_t page_count;
    uint32_t most_pages;
    uint32_t interval;
} Region;

PgArea *pg_area_new(PgAreaKind kind, const PgProcess *process, const PgMapping *mapping,
                    unsigned page_shift, uint64_t *used_bytes)
{
    PgArea area = {.kind = kind,
                   .process = process,
                   .mapping = mapping,
                   .page_shift = MIN(page_shift, PG_HUGE_SHIFT),
                   .regions = pg_table_new(sizeof(Region), used_bytes)};
    return g_memdup2(&area, sizeof area);
}

void pg_area_free(PgArea *area)
{
    pg_table_free(area->regions);
    g_free(area);
}

static void raise_level(PgLevel *level, uint64_t count)
{
    level->now += count;
    level->peak = MAX(level->peak, level->now);
}

static uint64_t region_pages(const PgArea *area, uint32_t region)
{
    return region == PG_NO_REGION ? 1 : PG_HUGE_BYTES >> area->page_shift;
}

static uint64_t *tally_of(PgArea *area, uint32_t page_count)
{
    uint64_t step = (page_count - 1) * (uint64_t)PG_DENSITY_STEPS / region_pages(area, 0);
    return &area->regions_by_density[MIN(step, PG_DENSITY_STEPS - 1)];
}

void pg_area_add_page(PgArea *area, uint32_t region)
{
    raise_level(&area->pages, 1);
    area->page_ins++;
    Region *state = region == PG_NO_REGION ? NULL : pg_table_get(area->regions, region);
    if (!state || state->page_count++ == 0) {
        raise_level(&area->huge_pages, region_pages(area, region));
        area->huge_page_ins++;
    }
    if (state && state->page_count > state->most_pages) {
        if (state->most_pages)
            --*tally_of(area, state->most_pages);
        ++*tally_of(area, ++state->most_pages);
    }
}

void pg_area_remove_page(PgArea *area, uint32_t region)
{
    area->pages.now--;
    Region *state = region == PG_NO_REGION ? NULL : pg_table_get(area->regions, region);
    if (!state || --state->page_count == 0)
        area->huge_pages.now -= region_pages(area, region);
}

void pg_area_use_page(PgArea *area, uint32_t region, uint32_t interval)
{
    if (area->interval != interval)
        area->small_entries.now = area->huge_entries.now = 0;
    area->interval = interval;
    raise_level(&area->small_entries, 1);
    Region *state = region == PG_NO_REGION ? NULL : pg_table_get(area->regions, region);
    if (!state || state->interval != interval)
        raise_level(&area->huge_entries, 1);
    if (state)
        state->interval = interval;
}

uint64_t pg_area_used_bytes(const PgArea *area)
{
    return area->pages.peak << area->page_shift;
}

uint64_t pg_area_predicted_bytes(const PgArea *area)
{
    /* Packing is an estimate, which can overfill a region. */
    uint64_t touched_bytes = MAX(area->huge_pages.peak, area->pages.peak) << area->page_shift;
    if (area->kind != PG_AREA_TEXT)
        return touched_bytes;
    /* Code is copied whole, used or not. */
    return MAX(touched_bytes, (area->mapping->size_bytes + PG_HUGE_BYTES - 1) & -PG_HUGE_BYTES);
}

double pg_area_density(const PgArea *area)
{
    return (double)pg_area_used_bytes(area) / (double)MAX(pg_area_predicted_bytes(area), 1);
}

PgVerdict pg_area_verdict(const PgArea *area)
{
    uint64_t used_bytes = pg_area_used_bytes(area);
    uint64_t added_bytes = pg_area_predicted_bytes(area) - used_bytes;
    gboolean is_text = area->kind == PG_AREA_TEXT;
    if (area->kind == PG_AREA_SCATTERED)
        return PG_VERDICT_SCATTERED;
    /* One region is only rounding. Code is never dense, and its misses stall the most. */
    if (added_bytes > (is_text ? used_bytes * 3 : used_bytes / 4) + PG_HUGE_BYTES)
        return PG_VERDICT_SPARSE;
    if (used_bytes < (is_text ? LEAST_CODE_BYTES : LEAST_DATA_BYTES) ||
        area->huge_page_ins == area->page_ins)
        return PG_VERDICT_SMALL;
    return PG_VERDICT_YES;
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
