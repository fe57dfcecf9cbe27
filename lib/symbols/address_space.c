#include "lib/symbols/address_space.h"

#include <string.h>

#include "lib/base/compare.h"
#include "lib/symbols/bequest.h"
#include "lib/symbols/image.h"

/* A mapping's name is cut to this length, because every copy of the mapping holds the name. */
#define MAX_NAME_BYTES 255

/* These are estimates, which include the allocator's overhead. */
#define MAPPING_COST_BYTES 160
#define REGION_COST_BYTES 96

/*
 * A forked space makes an inherited mapping its own only when it is first looked up. Until then,
 * one region without a mapping stands for each stretch of the mappings that are still only
 * inherited.
 */
struct PgAddressSpace {
    GTree *regions;     /* PgRegion as key and value, by end */
    GPtrArray *history; /* the mappings that follow the inherited ones */
    gboolean keep_history;
    uint32_t mapping_count;
    uint64_t step_count;
    uint64_t kept_bytes; /* This is the memory of its mappings and of the bequest made for it. */

    PgBequest *inherited; /* It is NULL unless the space was made by a fork. */
    GHashTable *adopted;  /* the space's own PgMapping for some of `inherited`, by index */
    guint stretch_count;

    PgBequest *bequest; /* This is what the space last handed down or inherited, or NULL. */
    gboolean is_bequest_current;

    /* These are the latest two regions that were found, which are mostly an event's code and its
     * data. Threads that share a space all write them, so each access is atomic. */
    PgRegion *recent[2];
};

static int compare_ends(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
    const PgRegion *a = left;
    const PgRegion *b = right;
    return PG_COMPARE(a->end, b->end);
}

static void region_free(void *data)
{
    PgRegion *region = data;
    if (region->mapping)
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
    g_clear_pointer(&space->inherited, pg_bequest_unref);
    g_clear_pointer(&space->adopted, g_hash_table_unref);
    g_clear_pointer(&space->bequest, pg_bequest_unref);
}

void pg_address_space_free(PgAddressSpace *space)
{
    g_rc_box_release_full(space, space_clear);
}

static PgRegion *insert(PgAddressSpace *space, PgRegion region)
{
    if (region.mapping)
        g_rc_box_acquire(region.mapping);
    PgRegion *copy = g_memdup2(&region, sizeof region);
    g_tree_insert(space->regions, copy, copy);
    return copy;
}

static void remove_region(PgAddressSpace *space, PgRegion *region)
{
    space->recent[0] = space->recent[1] = NULL;
    g_tree_remove(space->regions, region);
}

static PgMapping *new_mapping(PgAddressSpace *space, const PgMapping *wanted, uint32_t index)
{
    size_t name_bytes = wanted->name ? strnlen(wanted->name, MAX_NAME_BYTES) : 0;
    PgMapping *mapping = g_rc_box_alloc0(sizeof *mapping + name_bytes + 1);
    *mapping = *wanted;
    if (wanted->name)
        mapping->name = memcpy(mapping + 1, wanted->name, name_bytes);
    mapping->index = index;
    space->kept_bytes += MAPPING_COST_BYTES + name_bytes;
    space->step_count++;
    return mapping;
}

static PgRegion whole_of(const PgMapping *mapping)
{
    return (PgRegion){mapping->start, mapping->start + mapping->size_bytes, mapping->protection,
                      (PgMapping *)mapping};
}

/* Inserts one region that stands for the inherited mappings from `first` up to `end`, if any. */
static void insert_stretch(PgAddressSpace *space, guint first, guint end)
{
    if (first == end)
        return;
    insert(space, (PgRegion){.start = pg_bequest_at(space->inherited, first)->start,
                             .end = whole_of(pg_bequest_at(space->inherited, end - 1)).end});
    space->stretch_count++;
}

/* Makes the first mapping of `stretch` that ends after `address` the space's own. */
static PgRegion *adopt(PgAddressSpace *space, PgRegion *stretch, uint64_t address)
{
    guint first = pg_bequest_find(space->inherited, stretch->start);
    guint index = pg_bequest_find(space->inherited, MAX(address, stretch->start));
    guint end = pg_bequest_find(space->inherited, stretch->end);
    remove_region(space, stretch);
    space->stretch_count--;
    insert_stretch(space, first, index);
    insert_stretch(space, index + 1, end);
    PgMapping *mapping = new_mapping(space, pg_bequest_at(space->inherited, index), index);
    g_hash_table_insert(space->adopted, GUINT_TO_POINTER(index), mapping);
    return insert(space, whole_of(mapping));
}

static PgRegion *next_region_or_stretch(const PgAddressSpace *space, uint64_t address)
{
    GTreeNode *node = g_tree_upper_bound(space->regions, &(PgRegion){.end = address});
    return node ? g_tree_node_value(node) : NULL;
}

static PgRegion *next_region(const PgAddressSpace *space, uint64_t address)
{
    PgRegion *region = next_region_or_stretch(space, address);
    return region && !region->mapping ? adopt((PgAddressSpace *)space, region, address) : region;
}

gboolean pg_address_space_peek(const PgAddressSpace *space, uint64_t address, PgRegion *region,
                               uint32_t *index)
{
    const PgRegion *found = next_region_or_stretch(space, address);
    if (!found)
        return FALSE;
    *index = found->mapping ? found->mapping->index
                            : pg_bequest_find(space->inherited, MAX(address, found->start));
    *region = found->mapping ? *found : whole_of(pg_bequest_at(space->inherited, *index));
    return TRUE;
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
    PgRegion **recent = ((PgAddressSpace *)space)->recent;
    PgRegion *region = NULL;
    for (int i = 1; i >= 0; i--) {
        region = __atomic_load_n(&recent[i], __ATOMIC_RELAXED);
        if (region && address - region->start < region->end - region->start)
            return region;
    }
    PgRegion *latest = region;
    if ((region = region_at(space, address))) {
        __atomic_store_n(&recent[1], latest, __ATOMIC_RELAXED);
        __atomic_store_n(&recent[0], region, __ATOMIC_RELAXED);
    }
    return region;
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

/*
 * Splits regions so that each lies wholly inside or outside the range. Returns FALSE, and does
 * nothing, if the range is empty or wraps around.
 */
static gboolean isolate(PgAddressSpace *space, uint64_t start, uint64_t end)
{
    if (end <= start)
        return FALSE;
    space->is_bequest_current = FALSE;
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
        remove_region(space, region);
    }
}

static void add_mapping(PgAddressSpace *space, const PgMapping *wanted)
{
    PgMapping *mapping = new_mapping(space, wanted, space->mapping_count++);
    mapping->replaced_bytes = 0;

    uint64_t end = mapping->start + mapping->size_bytes;
    clear(space, mapping->start, end, TRUE);
    insert(space, whole_of(mapping));
    if (space->keep_history)
        g_ptr_array_add(space->history, mapping);
    else
        g_rc_box_release(mapping);
}

/*
 * Joins the two regions that meet at `address`, if they have one mapping and one protection. An
 * arena that grows by mprotect or brk would otherwise end up as a region for each page.
 */
static void join_at(PgAddressSpace *space, uint64_t address)
{
    PgRegion *lower = region_at(space, address - 1);
    PgRegion *upper = region_at(space, address);
    if (lower && upper && lower != upper && lower->mapping == upper->mapping &&
        lower->protection == upper->protection) {
        upper->start = lower->start;
        remove_region(space, lower);
    }
}

/* Returns the mapping of the last region that starts before `address`, or NULL if none does. */
static const PgMapping *mapping_below(const PgAddressSpace *space, uint64_t address)
{
    /* The look-up leaves no stretch of inherited mappings across the address. */
    next_region(space, address);
    GTreeNode *node = g_tree_upper_bound(space->regions, &(PgRegion){.end = address});
    if (node && ((PgRegion *)g_tree_node_value(node))->start >= address)
        node = g_tree_node_previous(node);
    else if (!node)
        node = g_tree_node_last(space->regions);
    return node ? next_region(space, ((PgRegion *)g_tree_node_value(node))->end - 1)->mapping
                : NULL;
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

void pg_address_space_set_image(PgAddressSpace *space, uint64_t address, const PgFile *image,
                                uint64_t bias)
{
    PgRegion *region = region_at(space, address);
    if (!region)
        return;
    region->mapping->image = image;
    region->mapping->bias = bias;
    space->is_bequest_current = FALSE;
}

/* Returns a separate mapping for the part of a region that lies from `start` up to `end`. */
static PgMapping part_of(const PgRegion *region, uint64_t start, uint64_t end)
{
    PgMapping part = *region->mapping;
    part.start = MAX(region->start, start);
    part.offset += part.file ? part.start - region->mapping->start : 0;
    part.size_bytes = MIN(region->end, end) - part.start;
    part.protection = region->protection;
    part.index = 0;
    part.replaced_bytes = 0;
    return part;
}

gboolean pg_mapping_continues(const PgMapping *mapping, const PgMapping *other)
{
    return mapping->kind == other->kind && mapping->protection == other->protection &&
           mapping->shared == other->shared && mapping->valgrind == other->valgrind &&
           mapping->file == other->file && mapping->image == other->image &&
           (!mapping->image || mapping->bias == other->bias) &&
           (!mapping->file || mapping->offset - mapping->start == other->offset - other->start) &&
           g_strcmp0(mapping->name, other->name) == 0;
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
        PgMapping copy = part_of(region, start, end);
        copy.start += new_start - start;
        copy.bias += new_start - start;
        /*
         * Neighbours are joined, or a block that grows at each move would gain a mapping each time.
         */
        PgMapping *last = copies->len ? &g_array_index(copies, PgMapping, copies->len - 1) : NULL;
        if (from == space && last && last->start + last->size_bytes == copy.start &&
            pg_mapping_continues(last, &copy))
            last->size_bytes += copy.size_bytes;
        else
            g_array_append_val(copies, copy);
        g_ptr_array_add(originals, g_rc_box_acquire(region->mapping));
    }
    for (guint i = 0; i < copies->len; i++)
        add_mapping(space, &g_array_index(copies, PgMapping, i));
}

static void renew_bequest(PgAddressSpace *parent, PgAddressSpace *child)
{
    g_autoptr(GArray) parts =
        g_array_sized_new(FALSE, FALSE, sizeof(PgMapping), pg_address_space_region_count(parent));
    PgRegion region = {0};
    for (uint32_t index; pg_address_space_peek(parent, region.end, &region, &index);) {
        PgMapping part = part_of(&region, 0, UINT64_MAX);
        g_array_append_val(parts, part);
    }
    PgBequest *bequest =
        pg_bequest_new((PgMapping *)parts->data, parts->len, parent->bequest, &child->kept_bytes);
    g_clear_pointer(&parent->bequest, pg_bequest_unref);
    parent->bequest = bequest;
    parent->is_bequest_current = TRUE;
    child->step_count += parts->len;
}

void pg_address_space_inherit(PgAddressSpace *child, PgAddressSpace *parent)
{
    if (child->mapping_count || child->inherited) {
        pg_address_space_copy(child, 0, parent, 0, UINT64_MAX);
        return;
    }
    if (!parent->is_bequest_current)
        renew_bequest(parent, child);
    child->inherited = pg_bequest_ref(parent->bequest);
    child->adopted = g_hash_table_new_full(NULL, NULL, NULL, g_rc_box_release);
    child->mapping_count = pg_bequest_count(child->inherited);
    insert_stretch(child, 0, child->mapping_count);
    g_clear_pointer(&child->bequest, pg_bequest_unref);
    child->bequest = pg_bequest_ref(parent->bequest);
    child->is_bequest_current = TRUE;
    /* Whoever lists every process's mappings still visits each of these. */
    child->step_count += child->mapping_count / 8;
}

static guint inherited_count(const PgAddressSpace *space)
{
    return space->inherited ? pg_bequest_count(space->inherited) : 0;
}

uint32_t pg_address_space_mapping_count(const PgAddressSpace *space)
{
    return inherited_count(space) + space->history->len;
}

const PgMapping *pg_address_space_mapping(const PgAddressSpace *space, uint32_t index)
{
    if (index >= inherited_count(space))
        return g_ptr_array_index(space->history, index - inherited_count(space));
    const PgMapping *adopted = g_hash_table_lookup(space->adopted, GUINT_TO_POINTER(index));
    return adopted ? adopted : pg_bequest_at(space->inherited, index);
}

size_t pg_address_space_region_count(const PgAddressSpace *space)
{
    size_t adopted_count = space->adopted ? g_hash_table_size(space->adopted) : 0;
    return g_tree_nnodes(space->regions) - space->stretch_count + inherited_count(space) -
           adopted_count;
}

uint64_t pg_address_space_bytes(const PgAddressSpace *space)
{
    return space->kept_bytes + (uint64_t)g_tree_nnodes(space->regions) * REGION_COST_BYTES;
}

uint64_t pg_address_space_step_count(const PgAddressSpace *space)
{
    return space->step_count;
}

void pg_address_space_restore(PgAddressSpace *space, const PgMapping *mapping)
{
    g_ptr_array_add(space->history, new_mapping(space, mapping, space->mapping_count++));
}

void pg_address_space_restore_region(PgAddressSpace *space, uint64_t index, uint64_t offset,
                                     uint64_t size_bytes, uint32_t protection)
{
    if (space->inherited || index >= space->history->len)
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
           : mapping->shared                   ? "[shared anon]"
                                               : "[anon]";
}

const PgSymbol *pg_mapping_find_symbol(const PgMapping *mapping, PgSymbolKind kind,
                                       uint64_t address)
{
    if (!mapping || !mapping->image)
        return NULL;
    return pg_file_find_symbol(mapping->image, kind, address - mapping->bias);
}

const char *pg_protection_name(uint32_t protection)
{
    static const char *const names[] = {"---", "r--", "-w-", "rw-", "--x", "r-x", "-wx", "rwx"};
    return names[protection % G_N_ELEMENTS(names)];
}
