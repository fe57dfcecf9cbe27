#include "probe/samples/layout.h"

#include <string.h>

/* A stretch ends after this many regions, so that finding it takes no longer than reading it. */
#define STRETCH_REGIONS 64

/* The kernel's half of the addresses has the page [vsyscall]. */
#define USER_END (UINT64_C(1) << 56)

static ProbeHalf half_of(const PgMapping *mapping)
{
    return pg_mapping_is_private_anonymous(mapping) ? PROBE_HALF_ANONYMOUS : PROBE_HALF_FILES;
}

ProbeTableLayout probe_layout_of_table(const PgAddressSpace *mappings, uint64_t start,
                                       uint32_t first_new)
{
    ProbeTableLayout layout = {0};
    uint64_t end = start + PROBE_TABLE_BYTES;
    PgRegion region;
    uint32_t index;
    for (uint64_t at = start;
         at < end && pg_address_space_peek(mappings, at, &region, &index) && region.start < end;
         at = region.end) {
        guint first = (MAX(region.start, start) - start) >> PROBE_PAGE_SHIFT;
        guint limit = (MIN(region.end, end) - start) >> PROBE_PAGE_SHIFT;
        ProbeHalf half = half_of(region.mapping);
        probe_page_set_add(&layout.halves[half], first, limit);
        if (region.mapping->kind == PG_MAPPING_SPECIAL && !region.mapping->shared)
            probe_page_set_add(&layout.special, first, limit);
        if (half == PROBE_HALF_FILES && index < first_new)
            probe_page_set_add(&layout.old_files, first, limit);
        layout.mapping_limit = MAX(layout.mapping_limit, index + 1);
    }
    return layout;
}

gboolean probe_layout_next_stretch(const PgAddressSpace *mappings, ProbeHalf half, uint64_t *start,
                                   uint64_t *end)
{
    guint count = 0;
    PgRegion region;
    uint32_t index;
    for (uint64_t at = *start;
         count < STRETCH_REGIONS && pg_address_space_peek(mappings, at, &region, &index) &&
         region.start < USER_END && (!count || region.start < *end + PROBE_TABLE_BYTES);
         at = region.end) {
        if (half != PROBE_HALF_COUNT && half_of(region.mapping) != half)
            continue;
        if (!count++)
            *start = MAX(*start, region.start & -PROBE_TABLE_BYTES);
        *end = (region.end + PROBE_TABLE_BYTES - 1) & -PROBE_TABLE_BYTES;
    }
    return count > 0;
}

uint64_t probe_layout_find_vdso(const PgAddressSpace *mappings)
{
    PgRegion region;
    uint32_t index;
    for (uint64_t at = 0; pg_address_space_peek(mappings, at, &region, &index); at = region.end)
        if (g_strcmp0(region.mapping->name, "[vdso]") == 0)
            return region.start;
    return 0;
}

gboolean probe_layout_has_misplaced_memory(pid_t pid)
{
    g_autoptr(GArray) areas = pg_procfs_areas(pid, "maps");
    for (guint i = 0; i < areas->len; i++) {
        const PgProcArea *area = &g_array_index(areas, PgProcArea, i);
        if (!area->shared && strcmp(area->name, "/dev/zero") == 0)
            return TRUE;
    }
    return FALSE;
}
