/*
 * The table is a radix tree of 64 ways that skips the levels with only one child. Before it writes
 * to a shared chunk, it copies that chunk and the shared nodes that lead to it.
 */
#include "lib/base/table.h"

#include <stdbool.h>
#include <string.h>

#include "lib/base/pool.h"

#define LEVEL_BITS 6
#define WAYS (1 << LEVEL_BITS)
#define MALLOC_OVERHEAD_BYTES 16
#define POOLED_FROM_BYTES (16u << 20) /* Below this total, huge pages would be mostly empty. */

G_STATIC_ASSERT(WAYS == PG_TABLE_CHUNK_ENTRIES);

typedef struct Node {
    uint64_t first;    /* the lowest index that it covers */
    uint64_t occupied; /* This has a bit for each child, or in a chunk, for each nonzero entry. */
    uint32_t references;
    uint8_t shift; /* Each way covers 2^shift indices. The shift of a chunk is 0. */
    bool surveyed; /* This is set while a chunk's `occupied` is up to date. */
    bool pooled;
    struct Node *ways[]; /* In a chunk, the entries lie here in place of children. */
} Node;

/*
 * The last two chunks that were found. Two are kept, since a page that comes in often replaces one
 * that is far away.
 */
typedef struct {
    /*
     * This holds the last index of each chunk, or 0 if there is no chunk. The indices are kept here
     * so that a miss need not read either chunk.
     */
    uint64_t last_indices[2];
    Node *chunks[2];
} Recent;

struct PgTable {
    size_t entry_bytes;
    uint64_t *used_bytes;
    uint64_t content_bytes;
    Node *root;
    Recent written;    /* This holds only chunks that no other table shares. */
    Node **branch;     /* A walk for writing may start at this node, which is not shared either. */
    Recent prefetched; /* These chunks may have been freed, so only their addresses are used. */
};

atomic_uint_fast64_t pg_table_total_bytes;

static size_t node_bytes(const PgTable *table, unsigned shift)
{
    return sizeof(Node) + WAYS * (shift ? sizeof(Node *) : table->entry_bytes);
}

static uint64_t node_cost_bytes(const PgTable *table, unsigned shift)
{
    return node_bytes(table, shift) + MALLOC_OVERHEAD_BYTES;
}

/* Returns a mask of the bits in which the indices under a node differ. */
static uint64_t span_mask(unsigned shift)
{
    return ((uint64_t)WAYS << shift) - 1;
}

static bool covers(const Node *node, uint64_t index)
{
    return (index & ~span_mask(node->shift)) == node->first;
}

static unsigned way_of(const Node *node, uint64_t index)
{
    return (index >> node->shift) % WAYS;
}

static void *entry_of(const PgTable *table, const Node *chunk, uint64_t index)
{
    return (char *)chunk->ways + index % WAYS * table->entry_bytes;
}

static Node *recall(const Recent *recent, uint64_t index)
{
    uint64_t last_index = index | (WAYS - 1);
    return recent->last_indices[0] == last_index   ? recent->chunks[0]
           : recent->last_indices[1] == last_index ? recent->chunks[1]
                                                   : NULL;
}

static Node *remember(Recent *recent, uint64_t index, Node *chunk)
{
    *recent = (Recent){{index | (WAYS - 1), recent->last_indices[0]}, {chunk, recent->chunks[0]}};
    return chunk;
}

static void charge(PgTable *table, uint64_t bytes)
{
    table->content_bytes += bytes;
    *table->used_bytes += bytes;
}

/* Returns a new node with one reference. It is a copy of `original`, or zeroed if that is NULL. */
static Node *allocate(const PgTable *table, unsigned shift, const Node *original)
{
    size_t size_bytes = node_bytes(table, shift);
    pg_table_total_bytes += node_cost_bytes(table, shift);
    bool pooled = pg_table_total_bytes > POOLED_FROM_BYTES && size_bytes <= PG_POOL_MAX_BYTES;
    Node *node = pooled ? pg_pool_alloc(size_bytes) : g_malloc(size_bytes);
    if (original)
        memcpy(node, original, size_bytes);
    else
        memset(node, 0, size_bytes);
    node->references = 1;
    node->pooled = pooled;
    return node;
}

static Node *new_node(PgTable *table, unsigned shift, uint64_t index)
{
    Node *node = allocate(table, shift, NULL);
    node->first = index & ~span_mask(shift);
    node->shift = shift;
    charge(table, node_cost_bytes(table, shift));
    return node;
}

static void release(const PgTable *table, Node *node)
{
    if (!node || --node->references > 0)
        return;
    /* The children lie all over memory. Asked for together, their cache misses overlap. */
    for (unsigned way = 0; node->shift && way < WAYS; way++)
        __builtin_prefetch(node->ways[way], 1);
    for (unsigned way = 0; node->shift && way < WAYS; way++)
        release(table, node->ways[way]);
    pg_table_total_bytes -= node_cost_bytes(table, node->shift);
    if (node->pooled)
        pg_pool_free(node);
    else
        g_free(node);
}

/* Copies the node at `place` if it is shared. The nodes above it must be unshared already. */
static Node *own(const PgTable *table, Node **place)
{
    Node *node = *place;
    if (G_LIKELY(node->references == 1))
        return node;
    node->references--;
    node = allocate(table, node->shift, node);
    for (unsigned way = 0; node->shift && way < WAYS; way++)
        if (node->ways[way])
            node->ways[way]->references++;
    return *place = node;
}

PgTable *pg_table_new(size_t entry_bytes, uint64_t *used_bytes)
{
    PgTable *table = g_new0(PgTable, 1);
    table->entry_bytes = entry_bytes;
    table->used_bytes = used_bytes;
    return table;
}

void pg_table_free(PgTable *table)
{
    *table->used_bytes -= table->content_bytes;
    release(table, table->root);
    g_free(table);
}

PgTable *pg_table_copy(PgTable *table, uint64_t *used_bytes)
{
    table->written = (Recent){0};
    table->branch = NULL;
    if (table->root)
        table->root->references++;
    PgTable *copy = g_memdup2(table, sizeof *table);
    copy->used_bytes = used_bytes;
    return copy;
}

void pg_table_adopt(PgTable *table, PgTable *other)
{
    Node *root = other ? other->root : NULL;
    if (root) {
        other->written = (Recent){0};
        other->branch = NULL;
        root->references++;
    }
    release(table, table->root);
    charge(table, (other ? other->content_bytes : 0) - table->content_bytes);
    table->root = root;
    table->written = (Recent){0};
    table->branch = NULL;
}

void pg_table_count_in(PgTable *table, uint64_t *used_bytes)
{
    table->used_bytes = used_bytes;
}

size_t pg_table_entry_bytes(const PgTable *table)
{
    return table->entry_bytes;
}

/* Returns what a node, which may be NULL, has under one way of a node at the level `shift`. */
static const Node *below(const Node *node, unsigned shift, unsigned way)
{
    if (!node || node->shift == shift)
        return node ? node->ways[way] : NULL;
    return (node->first >> shift) % WAYS == way ? node : NULL;
}

static void compare(const Node *one, const Node *other, PgChunkVisitor visit, void *data)
{
    if (one == other)
        return;
    const Node *top = !other || (one && one->shift >= other->shift) ? one : other;
    if (one && other && !(covers(top, one->first) && covers(top, other->first))) {
        bool is_lower = one->first < other->first;
        compare(is_lower ? one : NULL, is_lower ? NULL : other, visit, data);
        compare(is_lower ? NULL : one, is_lower ? other : NULL, visit, data);
    } else if (!top->shift) {
        visit(top->first, one ? one->ways : NULL, other ? other->ways : NULL, data);
    } else {
        const Node *pairs[WAYS][2];
        unsigned count = 0;
        for (unsigned way = 0; way < WAYS; way++) {
            pairs[count][0] = below(one, top->shift, way);
            pairs[count][1] = below(other, top->shift, way);
            if (pairs[count][0] == pairs[count][1])
                continue;
            __builtin_prefetch(pairs[count][0]);
            __builtin_prefetch(pairs[count++][1]);
        }
        for (unsigned i = 0; i < count; i++)
            compare(pairs[i][0], pairs[i][1], visit, data);
    }
}

void pg_table_compare(const PgTable *table, const PgTable *other, PgChunkVisitor visit, void *data)
{
    compare(table->root, other->root, visit, data);
}

uint64_t pg_table_bytes(const PgTable *table)
{
    return table->content_bytes;
}

static void *writable_entry(const PgTable *table, Node *chunk, uint64_t index)
{
    if (chunk->surveyed)
        chunk->surveyed = false;
    return entry_of(table, chunk, index);
}

void *pg_table_find(const PgTable *table, uint64_t index)
{
    Node *chunk = recall(&table->written, index);
    if (chunk)
        return writable_entry(table, chunk, index);
    for (Node **place = (Node **)&table->root; *place && covers(*place, index);) {
        Node *node = own(table, place);
        if (!node->shift)
            return writable_entry(table, node, index);
        place = &node->ways[way_of(node, index)];
    }
    return NULL;
}

/* Returns a new parent for `node`, at the level where the path to `index` parts from it. */
static Node *new_fork(PgTable *table, Node *node, uint64_t index)
{
    unsigned highest_difference = 63 - __builtin_clzll(node->first ^ index);
    Node *fork = new_node(table, highest_difference / LEVEL_BITS * LEVEL_BITS, index);
    fork->ways[way_of(fork, node->first)] = node;
    fork->occupied = UINT64_C(1) << way_of(fork, node->first);
    return fork;
}

void *pg_table_get(PgTable *table, uint64_t index)
{
    Node *chunk = recall(&table->written, index);
    if (chunk)
        return writable_entry(table, chunk, index);
    bool is_near = table->branch && covers(*table->branch, index);
    for (Node **place = is_near ? table->branch : &table->root;;) {
        if (!*place)
            *place = new_node(table, 0, index);
        else if (!covers(*place, index))
            *place = new_fork(table, *place, index);
        Node *node = own(table, place);
        if (!node->shift)
            return writable_entry(table, remember(&table->written, index, node), index);
        if (node->shift == 2 * LEVEL_BITS)
            table->branch = place;
        node->occupied |= UINT64_C(1) << way_of(node, index);
        place = &node->ways[way_of(node, index)];
    }
}

const void *pg_table_peek(const PgTable *table, uint64_t index)
{
    for (const Node *node = table->root; node && covers(node, index);
         node = node->ways[way_of(node, index)])
        if (!node->shift)
            return entry_of(table, node, index);
    return NULL;
}

/*
 * Returns the chunk that probably holds `index`, or NULL. The guess is not checked, because reading
 * the chunk would cause the very wait that prefetching is meant to avoid.
 */
static Node *guess_chunk(const PgTable *table, uint64_t index)
{
    const Node *node = table->root;
    while (node && node->shift > LEVEL_BITS) {
        unsigned likely_way = (index >> (node->shift - LEVEL_BITS)) % WAYS;
        node = node->ways[way_of(node, index)];
        if (node)
            __builtin_prefetch(node->ways + likely_way);
    }
    return node && node->shift ? node->ways[way_of(node, index)] : NULL;
}

void pg_table_prefetch(const PgTable *table, uint64_t index)
{
    const Node *chunk = recall(&table->prefetched, index);
    if (!chunk && (chunk = guess_chunk(table, index)))
        __builtin_prefetch(remember((Recent *)&table->prefetched, index, (Node *)chunk));
    if (chunk)
        __builtin_prefetch(entry_of(table, chunk, index));
}

static bool is_zero(const PgTable *table, const char *entry)
{
    size_t checked = 0;
    for (uint64_t word; checked + sizeof word <= table->entry_bytes; checked += sizeof word) {
        memcpy(&word, entry + checked, sizeof word);
        if (word)
            return false;
    }
    while (checked < table->entry_bytes && !entry[checked])
        checked++;
    return checked == table->entry_bytes;
}

static uint64_t nonzero_entries(const PgTable *table, Node *chunk)
{
    if (!chunk->surveyed) {
        chunk->occupied = 0;
        for (unsigned i = 0; i < WAYS; i++)
            chunk->occupied |= (uint64_t)!is_zero(table, entry_of(table, chunk, i)) << i;
        chunk->surveyed = true;
    }
    return chunk->occupied;
}

/*
 * Finds the first allocated entry from `*index` on and before `end`, and moves `*index` to it. With
 * `nonzero`, entries of all zeroes are skipped. Returns the entry's chunk, or NULL if there is no
 * such entry.
 */
static Node *seek(const PgTable *table, Node *node, uint64_t *index, uint64_t end, bool nonzero)
{
    if (!node || node->first >= end || (node->first | span_mask(node->shift)) < *index)
        return NULL;
    uint64_t ways = node->shift ? node->occupied
                    : nonzero   ? nonzero_entries(table, node)
                                : UINT64_MAX;
    for (ways &= UINT64_MAX << way_of(node, MAX(*index, node->first)); ways; ways &= ways - 1) {
        unsigned way = __builtin_ctzll(ways);
        uint64_t first = node->first + ((uint64_t)way << node->shift);
        if (first >= end)
            break;
        if (!node->shift) {
            *index = first;
            return node;
        }
        Node *chunk = seek(table, node->ways[way], index, end, nonzero);
        if (chunk)
            return chunk;
    }
    return NULL;
}

const void *pg_table_peek_next(const PgTable *table, uint64_t *index, uint64_t end)
{
    const void *entry = *index < end ? pg_table_peek(table, *index) : NULL;
    if (entry && !is_zero(table, entry))
        return entry; /* This shortcut spares a full table the surveys of its chunks. */
    const Node *chunk = seek(table, table->root, index, end, true);
    return chunk ? entry_of(table, chunk, *index) : NULL;
}

void *pg_table_next(const PgTable *table, uint64_t *index, uint64_t end, size_t *count)
{
    if (!seek(table, table->root, index, end, false))
        return NULL;
    *count = MIN(WAYS - *index % WAYS, end - *index);
    return pg_table_find(table, *index);
}

/* Removes the chunk at `index`, which exists, and the nodes that this leaves empty. */
static void remove_chunk(PgTable *table, Node **place, uint64_t index)
{
    if ((*place)->shift) {
        Node *node = own(table, place);
        unsigned way = way_of(node, index);
        remove_chunk(table, &node->ways[way], index);
        if (!node->ways[way])
            node->occupied &= ~(UINT64_C(1) << way);
        if (node->occupied)
            return;
    }
    charge(table, -node_cost_bytes(table, (*place)->shift));
    release(table, g_steal_pointer(place));
}

void pg_table_remove_chunk(PgTable *table, uint64_t index)
{
    table->written = (Recent){0};
    table->branch = NULL;
    remove_chunk(table, &table->root, index);
}

void pg_table_clear(PgTable *table, uint64_t first, uint64_t end)
{
    table->written = (Recent){0};
    table->branch = NULL;
    for (size_t count; seek(table, table->root, &first, end, false); first += count) {
        count = MIN(WAYS - first % WAYS, end - first);
        if (count == WAYS)
            remove_chunk(table, &table->root, first);
        else
            memset(pg_table_get(table, first), 0, count * table->entry_bytes);
    }
}
