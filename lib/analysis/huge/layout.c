#include "lib/analysis/huge/layout.h"

#include <string.h>

/* These two limits mirror those of the library in preload/huge, which `pagein huge run` loads. */
#define GIANT_BYTES (UINT64_C(32) << 20)
#define LEAST_SLICE_BYTES (PG_HUGE_BYTES / 8)

/* glibc maps this much at a time for the arena of a thread in a 32-bit process. */
#define NARROW_ARENA_BYTES (UINT64_C(1) << 20)

/*
 * The kernel puts mappings near the libraries. A mapping that is farther from them than this lies
 * at an address that the program chose.
 */
#define FAR_BYTES (UINT64_C(1) << 40)

/* In an area's own addresses, packed mappings begin at 0, and those that lie apart begin here. */
#define APART (UINT64_C(1) << 46)
#define APART_SPACING (UINT64_C(1) << 36)
#define APART_COUNT 65536

static PgPlacement in_area(PgAreaKind kind, PgMappingOrigin origin)
{
    return (PgPlacement){TRUE, kind, origin, .huge_end = UINT64_MAX};
}

static PgPlacement in_heap(const PgHugeLayout *layout, PgMappingOrigin origin)
{
    return in_area(layout->allocator ? PG_HUGE_AREA_ALLOCATOR : PG_HUGE_AREA_HEAP, origin);
}

static uint64_t next_apart(PgHugeLayout *layout)
{
    return APART + layout->apart_count++ % APART_COUNT * APART_SPACING;
}

static uint64_t pack(PgHugeLayout *layout, uint64_t size_bytes)
{
    layout->block_bytes += size_bytes;
    return layout->break_bytes + layout->block_bytes - size_bytes;
}

static PgPlacement place_block(PgHugeLayout *layout, const PgModel *model, const PgMapping *mapping)
{
    PgPlacement placement = in_heap(layout, PG_ORIGIN_MALLOC_BLOCK);
    placement.is_packed = mapping->size_bytes < GIANT_BYTES;
    if (placement.is_packed) {
        placement.shift = pack(layout, mapping->size_bytes) - mapping->start;
    } else {
        /* The block's header lies on a small page before the first huge page. */
        placement.huge_start = mapping->start + model->header->page_size;
        placement.shift = next_apart(layout) - placement.huge_start;
    }
    return placement;
}

static PgPlacement place_for_allocator(PgHugeLayout *layout, const PgMapping *mapping)
{
    PgPlacement placement = in_heap(layout, PG_ORIGIN_PROGRAM);
    /* mimalloc aligns its segments by itself, and tcmalloc maps only once the break cannot grow. */
    if (strcmp(layout->allocator, "mimalloc") == 0)
        placement.shift = next_apart(layout) - (mapping->start & -PG_HUGE_BYTES);
    else if (mapping->size_bytes % PG_HUGE_BYTES == 0 && strcmp(layout->allocator, "tcmalloc") != 0)
        placement.shift = next_apart(layout) - mapping->start;
    else
        placement.shift = pack(layout, mapping->size_bytes) - mapping->start;
    return placement;
}

/* Returns a placement in which only the whole regions from `first` on get huge pages. */
static PgPlacement in_whole_regions(PgAreaKind kind, const PgMapping *mapping, uint64_t first)
{
    PgPlacement placement = in_area(kind, PG_ORIGIN_PROGRAM);
    placement.shift = -first;
    placement.huge_start = first;
    placement.huge_end = first + ((mapping->start + mapping->size_bytes - first) & -PG_HUGE_BYTES);
    return placement;
}

static PgPlacement place_own(PgHugeLayout *layout, const PgMapping *mapping)
{
    uint64_t size_bytes = mapping->size_bytes;
    uint64_t distance = mapping->start - layout->library_start;
    gboolean is_fixed =
        mapping->image || (layout->library_start && MIN(distance, -distance) > FAR_BYTES);
    uint64_t first = mapping->start + (is_fixed ? -mapping->start % PG_HUGE_BYTES : 0);
    if (first + PG_HUGE_BYTES <= mapping->start + size_bytes) {
        PgPlacement placement = in_whole_regions(PG_HUGE_AREA_ANON, mapping, first);
        /* Such a mapping is too small to gain by itself, but a program may have thousands. */
        if (size_bytes < PG_LEAST_DATA_BYTES && !mapping->image) {
            placement.kind = PG_HUGE_AREA_PIECES;
            placement.shift += next_apart(layout);
        }
        return placement;
    }
    if (size_bytes < LEAST_SLICE_BYTES || PG_HUGE_BYTES % size_bytes != 0 || is_fixed ||
        mapping->protection != (PROT_READ | PROT_WRITE))
        return (PgPlacement){TRUE, .kind = PG_HUGE_AREA_SCATTERED};
    PgPlacement placement = in_area(PG_HUGE_AREA_PIECES, PG_ORIGIN_PROGRAM);
    placement.shift = layout->slice_bytes - mapping->start;
    layout->slice_bytes += size_bytes;
    return placement;
}

static PgPlacement place_anonymous(PgHugeLayout *layout, const PgModel *model,
                                   const PgProcess *process, const PgMapping *mapping,
                                   const PgEvent *first, const PgPlacement *below)
{
    if (mapping->image)
        return place_own(layout, mapping);
    PgMappingOrigin origin = pg_origin_of_mapping(process, mapping, first);
    if (origin == PG_ORIGIN_THREAD_STACK)
        return (PgPlacement){.origin = origin};
    if (layout->allocator)
        return place_for_allocator(layout, mapping);
    /* realloc() has extended the block, which has no second header to show for it. */
    if (mapping->extends && below && below->origin == PG_ORIGIN_MALLOC_BLOCK)
        return below->is_packed ? place_block(layout, model, mapping) : *below;
    if (origin == PG_ORIGIN_PROGRAM)
        return place_own(layout, mapping);
    if (origin == PG_ORIGIN_MALLOC_BLOCK)
        return place_block(layout, model, mapping);
    PgPlacement placement = in_heap(layout, origin);
    if (origin == PG_ORIGIN_MALLOC_STAND_IN)
        placement.reach = mapping->start;
    else if (process->word_bits == 32) /* The threads of a 32-bit process would share the break. */
        placement.shift = pack(layout, NARROW_ARENA_BYTES) - (first->address & -NARROW_ARENA_BYTES);
    else
        placement.shift = next_apart(layout) - (first->address & -PG_HUGE_BYTES);
    return placement;
}

static PgPlacement place_shared(const PgMapping *mapping)
{
    if ((mapping->file && !pg_origin_names_shared_memory(mapping->file->path)) ||
        mapping->size_bytes < PG_HUGE_BYTES)
        return (PgPlacement){0};
    uint64_t lead_bytes = -mapping->offset % PG_HUGE_BYTES;
    PgPlacement placement =
        in_whole_regions(PG_HUGE_AREA_SHARED, mapping, mapping->start + lead_bytes);
    placement.shift = mapping->offset - mapping->start;
    return placement;
}

static PgPlacement place_code(PgHugeLayout *layout, const PgProcess *process,
                              const PgMapping *mapping)
{
    const PgRegion *lowest = pg_address_space_next(process->mappings, 0);
    if (lowest->mapping->file != mapping->file) {
        layout->library_start = MAX(layout->library_start, mapping->start);
        layout->allocator = layout->allocator ?: pg_origin_allocator_in(mapping);
        if (mapping->size_bytes < PG_HUGE_BYTES)
            return (PgPlacement){0};
    }
    PgPlacement placement = in_area(PG_HUGE_AREA_TEXT, PG_ORIGIN_PROGRAM);
    placement.shift = -mapping->start;
    return placement;
}

static gboolean is_code(const PgMapping *mapping)
{
    return mapping->kind == PG_MAPPING_FILE && mapping->file && mapping->protection & PROT_EXEC;
}

gboolean pg_layout_places_at_once(const PgMapping *mapping)
{
    return mapping->shared || is_code(mapping);
}

PgPlacement pg_layout_place(PgHugeLayout *layout, const PgModel *model, const PgProcess *process,
                            const PgMapping *mapping, const PgEvent *first,
                            const PgPlacement *below)
{
    if (mapping->valgrind)
        return (PgPlacement){0};
    if (mapping->shared)
        return place_shared(mapping);
    if (is_code(mapping))
        return place_code(layout, process, mapping);
    if (mapping->kind == PG_MAPPING_ANON && first)
        return place_anonymous(layout, model, process, mapping, first, below);
    return (PgPlacement){0};
}

PgPlacement pg_layout_place_break(PgHugeLayout *layout, const PgMapping *mapping)
{
    layout->break_start = layout->break_start ? layout->break_start : mapping->start;
    return in_heap(layout, PG_ORIGIN_PROGRAM);
}

uint32_t pg_layout_region(PgHugeLayout *layout, const PgModel *model, const PgMapping *mapping,
                          PgPlacement *placement, uint64_t address)
{
    if (placement->reach && address >= placement->reach) {
        uint64_t page_bytes = model->header->page_size;
        uint64_t end = (address | (page_bytes - 1)) + 1;
        /* glibc abandons the end of a stand-in, and marks its last page. */
        if (end == mapping->start + mapping->size_bytes)
            return pack(layout, page_bytes) >> PG_HUGE_SHIFT;
        placement->shift = pack(layout, end - placement->reach) - placement->reach;
        placement->reach = end;
    }
    if (mapping->kind == PG_MAPPING_HEAP) {
        uint64_t offset = address - MIN(layout->break_start, address);
        layout->break_bytes = MAX(layout->break_bytes, offset);
        return (offset + layout->block_bytes) >> PG_HUGE_SHIFT;
    }
    if (address < placement->huge_start || address >= placement->huge_end)
        return PG_NO_REGION;
    return (address + placement->shift) >> PG_HUGE_SHIFT;
}
