#include "analysis/huge_advice.h"

#include "analysis/huge_origin.h"

/* As in preload/. */
#define GIANT_BYTES (UINT64_C(32) << 20)
#define LEAST_SLICE_BYTES (PG_HUGE_BYTES / 8)

/* What glibc maps at a time for a 32-bit thread. */
#define NARROW_ARENA_BYTES (UINT64_C(1) << 20)

/* The kernel puts mappings near the libraries, so one this far away is where the program chose. */
#define FAR_BYTES (UINT64_C(1) << 40)

/* An area's own addresses: what is packed begins at 0, and what lies apart begins here. */
#define APART (UINT64_C(1) << 46)
#define APART_SPACING (UINT64_C(1) << 36)
#define APART_COUNT 65536

/* Where a mapping would lie. */
typedef struct {
    PgArea *area; /* NULL if it is of no interest */
    PgMappingOrigin origin;
    uint64_t shift;      /* added to an address, gives the area's own */
    uint64_t huge_start; /* what lies outside these stays in small pages */
    uint64_t huge_end;
    gboolean is_packed;
    uint64_t reach; /* of a stand-in for the break: the end of what is packed of it; otherwise 0 */
} Placement;

typedef struct {
    PgArea *area; /* set while the page is in use */
    uint32_t region;
    uint32_t interval;
} Page;

typedef struct {
    const PgProcess *process;
    PgTable *pages;
    PgArea *heap;
    PgArea *slices;
    PgArea *scattered;
    uint64_t library_start; /* of the highest that has run, or 0 */
    uint64_t break_start;
    uint64_t break_bytes;
    uint64_t block_bytes; /* packed so far */
    uint64_t slice_bytes;
    uint32_t apart_count;
    uint32_t interval;
    gboolean calls_mremap;
} Space;

struct PgHugeAdvice {
    const PgModel *model;
    GHashTable *spaces;     /* Space, by its PgProcess */
    GHashTable *placements; /* Placement, by its PgMapping */
    GPtrArray *areas;
    uint64_t used_bytes;
};

static void space_free(void *space)
{
    pg_table_free(((Space *)space)->pages);
    g_free(space);
}

PgHugeAdvice *pg_huge_advice_new(void)
{
    PgHugeAdvice *advice = g_new0(PgHugeAdvice, 1);
    advice->spaces = g_hash_table_new_full(NULL, NULL, NULL, space_free);
    advice->placements = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    advice->areas = g_ptr_array_new_with_free_func((GDestroyNotify)pg_area_free);
    return advice;
}

void pg_huge_advice_free(PgHugeAdvice *advice)
{
    g_ptr_array_unref(advice->areas);
    g_hash_table_unref(advice->placements);
    g_hash_table_unref(advice->spaces);
    g_free(advice);
}

static Space *space_of(PgHugeAdvice *advice, const PgProcess *process)
{
    Space *space = g_hash_table_lookup(advice->spaces, process);
    if (!space) {
        space = g_new0(Space, 1);
        *space = (Space){process, pg_table_new(sizeof(Page), &advice->used_bytes), .interval = 1};
        g_hash_table_insert(advice->spaces, (void *)process, space);
    }
    return space;
}

static PgArea *new_area(PgHugeAdvice *advice, PgAreaKind kind, const Space *space,
                        const PgMapping *mapping)
{
    PgArea *area =
        pg_area_new(kind, space->process, mapping, advice->model->page_shift, &advice->used_bytes);
    g_ptr_array_add(advice->areas, area);
    return area;
}

static Placement in_heap(PgHugeAdvice *advice, Space *space, const PgMapping *mapping,
                         PgMappingOrigin origin)
{
    if (!space->heap)
        space->heap = new_area(advice, PG_AREA_HEAP, space, mapping);
    return (Placement){space->heap, origin, .huge_end = UINT64_MAX};
}

static uint64_t next_apart(Space *space)
{
    return APART + space->apart_count++ % APART_COUNT * APART_SPACING;
}

static uint64_t pack(Space *space, uint64_t size_bytes)
{
    space->block_bytes += size_bytes;
    return space->break_bytes + space->block_bytes - size_bytes;
}

static Placement place_block(PgHugeAdvice *advice, Space *space, const PgMapping *mapping)
{
    Placement placement = in_heap(advice, space, mapping, PG_ORIGIN_MALLOC_BLOCK);
    placement.is_packed = mapping->size_bytes < GIANT_BYTES;
    if (placement.is_packed) {
        placement.shift = pack(space, mapping->size_bytes) - mapping->start;
    } else {
        /* Its header has a small page before the first huge one. */
        placement.huge_start = mapping->start + advice->model->header->page_size;
        placement.shift = next_apart(space) - placement.huge_start;
    }
    return placement;
}

static Placement place_own(PgHugeAdvice *advice, Space *space, const PgMapping *mapping)
{
    uint64_t size_bytes = mapping->size_bytes;
    uint64_t distance = mapping->start - space->library_start;
    gboolean is_fixed =
        mapping->image || (space->library_start && MIN(distance, -distance) > FAR_BYTES);
    uint64_t first = mapping->start + (is_fixed ? -mapping->start % PG_HUGE_BYTES : 0);
    if (first + PG_HUGE_BYTES <= mapping->start + size_bytes) {
        return (Placement){.area = new_area(advice, PG_AREA_ANON, space, mapping),
                           .shift = -first,
                           .huge_start = first,
                           .huge_end =
                               first + ((mapping->start + size_bytes - first) & -PG_HUGE_BYTES)};
    }
    if (size_bytes < LEAST_SLICE_BYTES || PG_HUGE_BYTES % size_bytes != 0 || is_fixed ||
        mapping->protection != (PROT_READ | PROT_WRITE)) {
        if (!space->scattered)
            space->scattered = new_area(advice, PG_AREA_SCATTERED, space, mapping);
        return (Placement){.area = space->scattered};
    }
    if (!space->slices)
        space->slices = new_area(advice, PG_AREA_SLICES, space, mapping);
    space->slice_bytes += size_bytes;
    return (Placement){.area = space->slices,
                       .shift = space->slice_bytes - size_bytes - mapping->start,
                       .huge_end = UINT64_MAX};
}

static const Placement *placement_at(const PgHugeAdvice *advice, const PgProcess *process,
                                     uint64_t address)
{
    const PgMapping *mapping = process ? pg_process_mapping(process, address) : NULL;
    return mapping ? g_hash_table_lookup(advice->placements, mapping) : NULL;
}

static Placement place_anonymous(PgHugeAdvice *advice, Space *space, const PgMapping *mapping,
                                 const PgEvent *first)
{
    const PgProcess *process = space->process;
    PgMappingOrigin origin =
        mapping->image ? PG_ORIGIN_PROGRAM : pg_origin_of_mapping(process, mapping, first);
    if (origin == PG_ORIGIN_PROGRAM && process->origin == PAGEIN__ORIGIN__ORIGIN_FORK) {
        const Placement *inherited = placement_at(
            advice, pg_model_process(advice->model, process->parent_space), first->address);
        origin = inherited ? inherited->origin : origin;
    }
    const Placement *before = placement_at(advice, process, mapping->start - 1);
    if (origin == PG_ORIGIN_PROGRAM && space->calls_mremap && before &&
        before->origin == PG_ORIGIN_MALLOC_BLOCK) {
        /* realloc() has extended the block, which has no second header to show for it. */
        if (!before->is_packed)
            return *before;
        return place_block(advice, space, mapping);
    }
    switch (origin) {
    case PG_ORIGIN_MALLOC_BLOCK:
        return place_block(advice, space, mapping);
    case PG_ORIGIN_MALLOC_ARENA: {
        Placement placement = in_heap(advice, space, mapping, origin);
        if (process->word_bits == 32) {
            /* Its threads would share the break. */
            placement.shift =
                pack(space, NARROW_ARENA_BYTES) - (first->address & -NARROW_ARENA_BYTES);
        } else {
            placement.shift = next_apart(space) - (first->address & -PG_HUGE_BYTES);
        }
        return placement;
    }
    case PG_ORIGIN_MALLOC_STAND_IN: {
        Placement placement = in_heap(advice, space, mapping, origin);
        placement.reach = mapping->start;
        return placement;
    }
    case PG_ORIGIN_THREAD_STACK:
        return (Placement){.origin = origin};
    default:
        return place_own(advice, space, mapping);
    }
}

static Placement place(PgHugeAdvice *advice, Space *space, const PgMapping *mapping,
                       const PgEvent *first)
{
    if (mapping->valgrind || mapping->shared)
        return (Placement){0};
    if (mapping->kind == PG_MAPPING_HEAP) {
        space->break_start = space->break_start ? space->break_start : mapping->start;
        return in_heap(advice, space, mapping, PG_ORIGIN_PROGRAM);
    }
    if (mapping->kind == PG_MAPPING_ANON)
        return place_anonymous(advice, space, mapping, first);
    if (mapping->kind != PG_MAPPING_FILE || !(mapping->protection & PROT_EXEC))
        return (Placement){0};
    const PgRegion *lowest = pg_address_space_next(space->process->mappings, 0);
    gboolean is_program = lowest->mapping->file == mapping->file;
    if (!is_program)
        space->library_start = MAX(space->library_start, mapping->start);
    if (!is_program && mapping->size_bytes < PG_HUGE_BYTES)
        return (Placement){0};
    return (Placement){.area = new_area(advice, PG_AREA_TEXT, space, mapping),
                       .shift = -mapping->start,
                       .huge_end = UINT64_MAX};
}

static Placement *keep(PgHugeAdvice *advice, const PgMapping *mapping, Placement placement)
{
    Placement *kept = g_memdup2(&placement, sizeof placement);
    g_hash_table_insert(advice->placements, (void *)mapping, kept);
    return kept;
}

static uint32_t region_of(Space *space, const PgMapping *mapping, Placement *placement,
                          uint64_t address)
{
    if (placement->reach && address >= placement->reach) {
        uint64_t page_bytes = UINT64_C(1) << placement->area->page_shift;
        uint64_t end = (address | (page_bytes - 1)) + 1;
        /* glibc abandons the end of a stand-in, and marks its last page. */
        if (end == mapping->start + mapping->size_bytes)
            return pack(space, page_bytes) >> PG_HUGE_SHIFT;
        placement->shift = pack(space, end - placement->reach) - placement->reach;
        placement->reach = end;
    }
    if (mapping->kind == PG_MAPPING_HEAP) {
        uint64_t offset = address - MIN(space->break_start, address);
        space->break_bytes = MAX(space->break_bytes, offset);
        return (offset + space->block_bytes) >> PG_HUGE_SHIFT;
    }
    if (address < placement->huge_start || address >= placement->huge_end)
        return PG_NO_REGION;
    return (address + placement->shift) >> PG_HUGE_SHIFT;
}

static void add_page(PgHugeAdvice *advice, Space *space, const PgItem *item, uint64_t address)
{
    const PgMapping *mapping = pg_process_mapping(space->process, address);
    if (!mapping)
        return;
    Placement *placement = g_hash_table_lookup(advice->placements, mapping);
    if (!placement)
        placement = keep(advice, mapping, place(advice, space, mapping, &item->event));
    PgArea *area = placement->area;
    if (!area)
        return;
    Page *page = pg_table_get(space->pages, address >> advice->model->page_shift);
    uint32_t region = page->area ? page->region : region_of(space, mapping, placement, address);
    if (advice->model->header->interval_instructions && page->interval != space->interval)
        pg_area_use_page(area, region, space->interval);
    page->interval = space->interval;

    Pagein__Access access = item->event.access;
    gboolean is_read = access == PG_ACCESS(READ) || access == PG_ACCESS(KERNEL_READ);
    if (!page->area && (!is_read || area->kind == PG_AREA_TEXT)) {
        page->area = area;
        page->region = region;
        pg_area_add_page(area, region);
    }
}

static void forget(const PgHugeAdvice *advice, Space *space, uint64_t start, uint64_t size_bytes)
{
    if (start + size_bytes <= start)
        return;
    uint64_t first = start >> advice->model->page_shift;
    uint64_t end = ((start + size_bytes - 1) >> advice->model->page_shift) + 1;
    size_t count;
    uint64_t index = first;
    for (Page *run; (run = pg_table_next(space->pages, &index, end, &count)); index += count)
        for (size_t i = 0; i < count; i++)
            if (run[i].area)
                pg_area_remove_page(run[i].area, run[i].region);
    pg_table_clear(space->pages, first, end);
}

/* The pages keep their regions, and the mapping that the model has made for them its placement. */
static void remap(PgHugeAdvice *advice, Space *space, const Pagein__Remap *note)
{
    unsigned page_shift = advice->model->page_shift;
    uint64_t distance = note->new_start - note->start;
    const Placement *old = placement_at(advice, space->process, note->start);
    const PgMapping *mapping = pg_process_mapping(space->process, note->new_start);
    if (!old || !mapping || MIN(distance, -distance) < note->size_bytes)
        return;
    Placement moved = *old;
    moved.shift -= distance;
    moved.reach = moved.huge_start = 0;
    moved.huge_end = old->huge_end ? UINT64_MAX : 0;
    keep(advice, mapping, moved);

    forget(advice, space, note->new_start, note->size_bytes);
    uint64_t first = note->start >> page_shift;
    uint64_t end = first + (note->size_bytes >> page_shift);
    const Page *page;
    for (uint64_t index = first; (page = pg_table_peek_next(space->pages, &index, end)); index++) {
        Page copy = *page;
        *(Page *)pg_table_get(space->pages, index - first + (note->new_start >> page_shift)) = copy;
    }
    pg_table_clear(space->pages, first, end);
}

static void add_note(PgHugeAdvice *advice, Space *space, const Pagein__Note *note)
{
    switch (note->body_case) {
    case PG_NOTE(MAP):
        if (!note->map->keeps_pages)
            forget(advice, space, note->map->start, note->map->size_bytes);
        break;
    case PG_NOTE(UNMAP):
        forget(advice, space, note->unmap->start, note->unmap->size_bytes);
        break;
    case PG_NOTE(FORGET):
        forget(advice, space, note->forget->start, note->forget->size_bytes);
        break;
    case PG_NOTE(REMAP):
        space->calls_mremap = TRUE;
        remap(advice, space, note->remap);
        break;
    case PG_NOTE(INTERVAL):
        space->interval++;
        break;
    case PG_NOTE(PROCESS_END):
        g_hash_table_remove(advice->spaces, space->process);
        break;
    default:
        break;
    }
}

void pg_huge_advice_add(const PgModel *model, const PgItem *item, void *data)
{
    PgHugeAdvice *advice = data;
    advice->model = model;
    const PgProcess *process = pg_model_process(model, item->space);
    if (!process)
        return;
    Space *space = space_of(advice, process);
    if (item->kind == PG_KIND(NOTE)) {
        add_note(advice, space, item->note);
    } else if (item->kind == PG_KIND(BLOCK)) {
        space->calls_mremap |= pg_origin_is_mremap(process, item->block.address);
    } else if (item->kind <= PG_KIND(SWAP_IN) || item->kind == PG_KIND(MAP) ||
               item->kind >= PG_KIND(RESIDENT)) {
        for (uint64_t n = 0; n <= item->event.extra_pages; n++)
            add_page(advice, space, item, item->event.address + (n << model->page_shift));
    }
}

static int compare_areas(const void *left, const void *right)
{
    uint64_t a = pg_area_used_bytes(*(PgArea *const *)left);
    uint64_t b = pg_area_used_bytes(*(PgArea *const *)right);
    return (a < b) - (a > b);
}

GPtrArray *pg_huge_advice_areas(const PgHugeAdvice *advice)
{
    GPtrArray *areas = g_ptr_array_new();
    for (guint i = 0; i < advice->areas->len; i++) {
        PgArea *area = advice->areas->pdata[i];
        /* Every process has a few scattered pages. */
        if (pg_area_used_bytes(area) > (area->kind == PG_AREA_SCATTERED ? PG_HUGE_BYTES : 0))
            g_ptr_array_add(areas, area);
    }
    g_ptr_array_sort(areas, compare_areas);
    return areas;
}
