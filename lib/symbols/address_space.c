#include "symbols/address_space.h"

#include <string.h>

#include "symbols/image.h"

/* Every copy of a mapping holds its name. */
#define MAX_NAME_BYTES 255

struct PgAddressSpace {
    GTree *regions; /* PgRegion as key and value, by end */
    GPtrArray *history;
    gboolean keep_history;
    uint32_t mapping_count;
    uint64_t step_count;
};

static int compare_ends(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
    const PgRegion *a = left;
    const PgRegion *b = right;
    return (a->end > b->end) - (a->end < b->end);
}

static void region_free(void *data)
{
    PgRegion *region = data;
    g_rc_box_release(region->mapping);
    g_free(region);
}

PgAddressSpace *pg_address_space_new(gboolean keep_history)
{
    PgAddressSpace *space = g_rc_box_new0(PgAddressSpace);
    space->regions = g_tree_new_full(compare_ends, NULL, region_free, NULL);
    space->history = g_ptr_array_new_with_free_func(g_rc_box_release);
    space->keep_history = keep_history;
    return space;
}

PgAddressSpace *pg_address_space_share(PgAddressSpace *space)
{
    return g_rc_box_acquire(space);
}

static void space_clear(void *data)
{
    PgAddressSpace *space = data;
    g_tree_unref(space->regions);
    g_ptr_array_unref(space->history);
}

void pg_address_space_free(PgAddressSpace *space)
{
    g_rc_box_release_full(space, space_clear);
}

static PgRegion *next_region(const PgAddressSpace *space, uint64_t address)
{
    GTreeNode *node = g_tree_upper_bound(space->regions, &(PgRegion){.end = address});
    return node ? g_tree_node_value(node) : NULL;
}

static PgRegion *region_at(const PgAddressSpace *space, uint64_t address)
{
    PgRegion *region = next_region(space, address);
    return region && region->start <= address ? region : NULL;
}

const PgRegion *pg_address_space_next(const PgAddressSpace *space, uint64_t address)
{
    return next_region(space, address);
}

const PgRegion *pg_address_space_find(const PgAddressSpace *space, uint64_t address)
{
    return region_at(space, address);
}

static void insert(PgAddressSpace *space, PgRegion region)
{
    g_rc_box_acquire(region.mapping);
    PgRegion *copy = g_memdup2(&region, sizeof region);
    g_tree_insert(space->regions, copy, copy);
}

static void split_at(PgAddressSpace *space, uint64_t address)
{
    PgRegion *upper = region_at(space, address);
    if (!upper || upper->start == address)
        return;
    PgRegion lower = *upper;
    lower.end = upper->start = address;
    insert(space, lower);
}

/* Makes every region lie wholly inside or outside the range. FALSE for a range that is none. */
static gboolean isolate(PgAddressSpace *space, uint64_t start, uint64_t end)
{
    if (end <= start)
        return FALSE;
    split_at(space, start);
    split_at(space, end);
    return TRUE;
}

static void clear(PgAddressSpace *space, uint64_t start, uint64_t end, gboolean replacing)
{
    if (!isolate(space, start, end))
        return;
    for (PgRegion *region; (region = next_region(space, start)) && region->start < end;) {
        if (replacing)
            region->mapping->replaced_bytes += region->end - region->start;
        g_tree_remove(space->regions, region);
    }
}

static PgMapping *new_mapping(PgAddressSpace *space, const PgMapping *wanted)
{
    size_t name_bytes = wanted->name ? strnlen(wanted->name, MAX_NAME_BYTES) : 0;
    PgMapping *mapping = g_rc_box_alloc0(sizeof *mapping + name_bytes + 1);
    *mapping = *wanted;
    if (wanted->name)
        mapping->name = memcpy(mapping + 1, wanted->name, name_bytes);
    mapping->index = space->mapping_count++;
    return mapping;
}

static void add_mapping(PgAddressSpace *space, const PgMapping *wanted)
{
    PgMapping *mapping = new_mapping(space, wanted);
    mapping->replaced_bytes = 0;

    uint64_t end = mapping->start + mapping->size_bytes;
    clear(space, mapping->start, end, TRUE);
    insert(space, (PgRegion){mapping->start, end, mapping->protection, mapping});
    if (space->keep_history)
        g_ptr_array_add(space->history, mapping);
    else
        g_rc_box_release(mapping);
}

/* An arena that grows by mprotect or brk would otherwise end up as a region for each page. */
static void join_at(PgAddressSpace *space, uint64_t address)
{
    PgRegion *lower = region_at(space, address - 1);
    PgRegion *upper = region_at(space, address);
    if (lower && upper && lower != upper && lower->mapping == upper->mapping &&
        lower->protection == upper->protection) {
        upper->start = lower->start;
        g_tree_remove(space->regions, lower);
    }
}

/* The mapping of the last region that starts before `address`, or NULL. */
static const PgMapping *mapping_below(const PgAddressSpace *space, uint64_t address)
{
    GTreeNode *node = g_tree_upper_bound(space->regions, &(PgRegion){.end = address});
    if (node && ((PgRegion *)g_tree_node_value(node))->start >= address)
        node = g_tree_node_previous(node);
    else if (!node)
        node = g_tree_node_last(space->regions);
    return node ? ((PgRegion *)g_tree_node_value(node))->mapping : NULL;
}

void pg_address_space_map(PgAddressSpace *space, const PgMapping *mapping)
{
    uint64_t end = mapping->start + mapping->size_bytes;
    if (end <= mapping->start)
        return;
    PgRegion *below = region_at(space, mapping->start - 1);
    if (mapping->kind == PG_MAPPING_HEAP && below && below->mapping->kind == PG_MAPPING_HEAP) {
        PgMapping *heap = below->mapping;
        heap->size_bytes = MAX(heap->size_bytes, end - heap->start);
        clear(space, mapping->start, end, FALSE);
        insert(space, (PgRegion){mapping->start, end, mapping->protection, heap});
        join_at(space, mapping->start);
        join_at(space, end);
        return;
    }

    PgMapping placed = *mapping;
    const PgRegion *under = region_at(space, mapping->start);
    pg_image_place(&placed, under ? under->mapping : NULL, mapping_below(space, mapping->start));
    add_mapping(space, &placed);
}

void pg_address_space_unmap(PgAddressSpace *space, uint64_t start, uint64_t size_bytes)
{
    clear(space, start, start + size_bytes, FALSE);
}

void pg_address_space_protect(PgAddressSpace *space, uint64_t start, uint64_t size_bytes,
                              uint32_t protection)
{
    uint64_t end = start + size_bytes;
    if (!isolate(space, start, end))
        return;
    for (PgRegion *region = next_region(space, start); region && region->start < end;
         region = next_region(space, region->end)) {
        region->protection = protection;
        join_at(space, region->start);
        space->step_count++;
    }
    join_at(space, end);
}

void pg_address_space_copy(PgAddressSpace *space, uint64_t new_start, const PgAddressSpace *from,
                           uint64_t start, uint64_t size_bytes)
{
    uint64_t end = start + size_bytes;
    if (end <= start || new_start + size_bytes <= new_start)
        return;
    /* The originals are held while the copies are made, since a copy may replace one. */
    g_autoptr(GArray) copies = g_array_new(FALSE, FALSE, sizeof(PgMapping));
    g_autoptr(GPtrArray) originals = g_ptr_array_new_with_free_func(g_rc_box_release);
    for (const PgRegion *region = next_region(from, start); region && region->start < end;
         region = next_region(from, region->end)) {
        uint64_t first = MAX(region->start, start);
        PgMapping copy = *region->mapping;
        copy.offset += copy.file ? first - copy.start : 0;
        copy.start = first - start + new_start;
        copy.size_bytes = MIN(region->end, end) - first;
        copy.protection = region->protection;
        copy.bias += new_start - start;
        g_array_append_val(copies, copy);
        g_ptr_array_add(originals, g_rc_box_acquire(region->mapping));
    }
    for (guint i = 0; i < copies->len; i++)
        add_mapping(space, &g_array_index(copies, PgMapping, i));
}

const GPtrArray *pg_address_space_history(const PgAddressSpace *space)
{
    return space->history;
}

size_t pg_address_space_region_count(const PgAddressSpace *space)
{
    return g_tree_nnodes(space->regions);
}

uint64_t pg_address_space_step_count(const PgAddressSpace *space)
{
    return space->step_count + space->mapping_count;
}

void pg_address_space_restore(PgAddressSpace *space, const PgMapping *mapping)
{
    g_ptr_array_add(space->history, new_mapping(space, mapping));
}

void pg_address_space_restore_region(PgAddressSpace *space, uint64_t index, uint64_t offset,
                                     uint64_t size_bytes, uint32_t protection)
{
    if (index >= space->history->len)
        return;
    PgMapping *mapping = g_ptr_array_index(space->history, index);
    if (mapping->start + mapping->size_bytes <= mapping->start || offset >= mapping->size_bytes ||
        size_bytes == 0 || size_bytes > mapping->size_bytes - offset)
        return;
    uint64_t start = mapping->start + offset;
    clear(space, start, start + size_bytes, FALSE);
    insert(space, (PgRegion){start, start + size_bytes, protection, mapping});
}

const char *pg_mapping_name(const PgMapping *mapping)
{
    if (mapping->file)
        return mapping->file->path;
    if (mapping->name && *mapping->name)
        return mapping->name;
    return mapping->kind == PG_MAPPING_HEAP    ? "[heap]"
           : mapping->kind == PG_MAPPING_STACK ? "[stack]"
                                               : "[anon]";
}

const PgSymbol *pg_mapping_find_symbol(const PgMapping *mapping, PgSymbolKind kind,
                                       uint64_t address)
{
    if (!mapping || !mapping->image)
        return NULL;
    return pg_file_find_symbol(mapping->image, kind, address - mapping->bias);
}
