#include "lib/producer/writer/areas.h"

#include <string.h>

#define STACK_STEP_BYTES (UINT64_C(8) << 20)
#define FARTHEST_HEAP_BYTES (UINT64_C(1025) << 20) /* how far the kernel randomises the break */

/* Newer kernels do not call the heap by its name until it grows a second time. */
static gboolean is_heap(const PgProgramLayout *layout, const PgMapping *area)
{
    if (strcmp(area->name, "[heap]") == 0)
        return TRUE;
    if (layout->heap_start)
        return area->start == layout->heap_start;
    return layout->program_is_mapped && layout->program_end && area->start > layout->program_end &&
           area->start - layout->program_end < FARTHEST_HEAP_BYTES;
}

static PgMappingKind kind_of(const PgProgramLayout *layout, const PgMapping *area)
{
    if (area->file)
        return PG_MAPPING_FILE;
    if (strcmp(area->name, "[stack]") == 0)
        return PG_MAPPING_STACK;
    if (area->name[0] == '[' && strcmp(area->name, "[heap]") != 0 &&
        !g_str_has_prefix(area->name, "[anon:"))
        return PG_MAPPING_SPECIAL;
    return !area->shared && is_heap(layout, area) ? PG_MAPPING_HEAP : PG_MAPPING_ANON;
}

/* Returns whether a known region is part of `mapping` already, apart from its protection. */
static gboolean stands_for(const PgRegion *region, const PgMapping *mapping)
{
    const PgMapping *old = region->mapping;
    if (old->file != mapping->file || old->shared != mapping->shared)
        return FALSE;
    /* The loader maps a library's segments over one read-only mapping of it all. */
    if (old->file)
        return old->start - old->offset == mapping->start - mapping->offset &&
               !(mapping->protection & ~old->protection);
    if (mapping->kind == PG_MAPPING_ANON)
        return old->kind != PG_MAPPING_SPECIAL;
    return old->kind == mapping->kind || (mapping->kind == PG_MAPPING_HEAP && old->image);
}

/* A stack grows a page at a time, so it is given room ahead. */
static void extend_stack(const PgAddressSpace *space, PgMapping *stack)
{
    uint64_t end = stack->start + stack->size_bytes;
    uint64_t size_bytes = (stack->size_bytes + STACK_STEP_BYTES - 1) & -STACK_STEP_BYTES;
    const PgRegion *next = pg_address_space_next(space, end - size_bytes);
    if (size_bytes < end &&
        (!next || next->start >= stack->start || next->mapping->kind == PG_MAPPING_STACK)) {
        stack->start = end - size_bytes;
        stack->size_bytes = size_bytes;
    }
}

/* Exec maps the program and its .bss first, and then the loader or the vDSO. */
static void follow_program(PgProgramLayout *layout, const PgMapping *mapping)
{
    if (layout->program_is_mapped || mapping->kind == PG_MAPPING_STACK)
        return;
    if (!layout->program)
        layout->program = mapping->file;
    if (mapping->file ? mapping->file != layout->program : mapping->kind == PG_MAPPING_SPECIAL)
        layout->program_is_mapped = TRUE;
    else if (layout->program)
        layout->program_end = mapping->start + mapping->size_bytes;
}

gboolean pg_area_take_memory_path(PgMapping *mapping, const char *path)
{
    static const char *const anonymous[] = {"/dev/zero", "/dev/zero (deleted)",
                                            "/anon_hugepage (deleted)", NULL};
    gboolean is_segment = g_pattern_match_simple("/SYSV???????\? (deleted)", path);
    if (!is_segment && !g_strv_contains(anonymous, path) && !g_str_has_prefix(path, "[anon_shmem:"))
        return FALSE;
    mapping->kind = is_segment ? PG_MAPPING_SPECIAL : PG_MAPPING_ANON;
    mapping->name = is_segment ? "[shm]" : "";
    mapping->file = NULL;
    mapping->offset = 0;
    return TRUE;
}

PgMapping pg_area_part(const PgMapping *whole, uint64_t start, uint64_t end)
{
    PgMapping part = *whole;
    part.offset += part.file ? start - part.start : 0;
    part.start = start;
    part.size_bytes = end - start;
    return part;
}

static void map(PgSpaceWriter space, const PgMapping *whole, uint64_t start, uint64_t end)
{
    PgMapping part = pg_area_part(whole, start, end);
    if (start < end)
        pg_space_map(space, &part, TRUE);
}

void pg_area_describe(PgSpaceWriter space, PgProgramLayout *layout, PgMapping area)
{
    uint64_t end = area.start + area.size_bytes;
    area.kind = kind_of(layout, &area);
    if (area.kind != PG_MAPPING_SPECIAL)
        area.name = NULL;
    follow_program(layout, &area);
    if (area.kind == PG_MAPPING_STACK)
        extend_stack(space.mappings, &area);
    if (area.kind == PG_MAPPING_HEAP && !layout->heap_start)
        layout->heap_start = area.start;

    uint64_t new_start = area.start;
    for (uint64_t at = area.start; at < end;) {
        const PgRegion *found = pg_address_space_next(space.mappings, at);
        if (!found || found->start >= end)
            break;
        uint64_t start = MAX(found->start, at);
        at = MIN(found->end, end);
        if (!stands_for(found, &area))
            continue;
        if (found->protection != area.protection)
            pg_space_protect(space, start, at - start, area.protection);
        map(space, &area, new_start, start);
        new_start = at;
    }
    map(space, &area, new_start, end);
}
