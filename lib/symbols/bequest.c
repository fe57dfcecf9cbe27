#include "lib/symbols/bequest.h"

#include <string.h>

#include "lib/base/compare.h"

#define MEAN_BLOCK_BITS 5
#define MAX_BLOCK_MAPPINGS 128

/* A block holds some neighbouring mappings, whose names are interned GRefStrings. */
typedef struct {
    guint count;
    PgMapping mappings[];
} Block;

typedef struct {
    Block *block;
    guint first_index;
} Part;

struct PgBequest {
    guint count;
    guint part_count;
    Part parts[];
};

static uint64_t end_of(const PgMapping *mapping)
{
    return mapping->start + mapping->size_bytes;
}

/*
 * A hash of the mappings' addresses decides where a block ends, so that a new mapping changes only
 * the block around it.
 */
static guint block_length(const PgMapping *mappings, guint count)
{
    guint length = 1;
    while (length < MIN(count, MAX_BLOCK_MAPPINGS) &&
           mappings[length].start * UINT64_C(0x9e3779b97f4a7c15) >> (64 - MEAN_BLOCK_BITS) != 0)
        length++;
    return length;
}

static gboolean is_same(const PgMapping *a, const PgMapping *b)
{
    return a->start == b->start && a->size_bytes == b->size_bytes && pg_mapping_continues(a, b);
}

static uint64_t end_of_block(const Block *block)
{
    return end_of(&block->mappings[block->count - 1]);
}

static const Part *part_after(const PgBequest *bequest, uint64_t address)
{
    size_t low =
        PG_FIRST_WHERE(i, bequest->part_count, end_of_block(bequest->parts[i].block) > address);
    return low < bequest->part_count ? &bequest->parts[low] : NULL;
}

static Block *find_same_block(const PgBequest *earlier, const PgMapping *mappings, guint count)
{
    const Part *part = earlier ? part_after(earlier, mappings[0].start) : NULL;
    if (!part || part->block->count != count)
        return NULL;
    for (guint i = 0; i < count; i++)
        if (!is_same(&part->block->mappings[i], &mappings[i]))
            return NULL;
    return g_rc_box_acquire(part->block);
}

static Block *new_block(const PgMapping *mappings, guint count, uint64_t *used_bytes)
{
    size_t size_bytes = sizeof(Block) + count * sizeof(PgMapping);
    Block *block = g_rc_box_alloc(size_bytes);
    *used_bytes += size_bytes;
    block->count = count;
    for (guint i = 0; i < count; i++) {
        block->mappings[i] = mappings[i];
        if (mappings[i].name)
            block->mappings[i].name = g_ref_string_new_intern(mappings[i].name);
    }
    return block;
}

static void block_clear(void *data)
{
    Block *block = data;
    for (guint i = 0; i < block->count; i++)
        if (block->mappings[i].name)
            g_ref_string_release((char *)block->mappings[i].name);
}

PgBequest *pg_bequest_new(const PgMapping *mappings, guint count, const PgBequest *earlier,
                          uint64_t *used_bytes)
{
    guint part_count = 0;
    for (guint i = 0; i < count; i += block_length(mappings + i, count - i))
        part_count++;
    size_t size_bytes = sizeof(PgBequest) + part_count * sizeof(Part);
    PgBequest *bequest = g_rc_box_alloc0(size_bytes);
    *used_bytes += size_bytes;
    while (bequest->count < count) {
        const PgMapping *rest = mappings + bequest->count;
        guint length = block_length(rest, count - bequest->count);
        Block *block =
            find_same_block(earlier, rest, length) ?: new_block(rest, length, used_bytes);
        bequest->parts[bequest->part_count++] = (Part){block, bequest->count};
        bequest->count += length;
    }
    return bequest;
}

PgBequest *pg_bequest_ref(PgBequest *bequest)
{
    return g_rc_box_acquire(bequest);
}

static void bequest_clear(void *data)
{
    PgBequest *bequest = data;
    for (guint i = 0; i < bequest->part_count; i++)
        g_rc_box_release_full(bequest->parts[i].block, block_clear);
}

void pg_bequest_unref(PgBequest *bequest)
{
    g_rc_box_release_full(bequest, bequest_clear);
}

guint pg_bequest_count(const PgBequest *bequest)
{
    return bequest->count;
}

const PgMapping *pg_bequest_at(const PgBequest *bequest, guint index)
{
    size_t after = PG_FIRST_WHERE(i, bequest->part_count, bequest->parts[i].first_index > index);
    const Part *part = &bequest->parts[after - 1];
    return &part->block->mappings[index - part->first_index];
}

guint pg_bequest_find(const PgBequest *bequest, uint64_t address)
{
    const Part *part = part_after(bequest, address);
    if (!part)
        return bequest->count;
    guint within = 0;
    while (end_of(&part->block->mappings[within]) <= address)
        within++;
    return part->first_index + within;
}
