#include "lib/model/cells.h"

/* The cost of a Sharer includes its place in the hash table and the allocator's overhead. */
#define SHARER_COST_BYTES 96

/*
 * The owners of a shared cell form a ring. The zero page has an owner for every page that was read
 * and never written, so no step may depend on the ring's size.
 */
typedef struct {
    uint64_t index;
    PgOwner owner;
    PgOwner previous;
    PgOwner next;
} Sharer;

static gboolean is_same_owner(PgOwner a, PgOwner b)
{
    return a.page_index == b.page_index && a.space == b.space;
}

static guint hash_sharer(const void *key)
{
    const Sharer *sharer = key;
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    return ((sharer->index * odd + sharer->owner.space) * odd + sharer->owner.page_index) * odd >>
           32;
}

static gboolean is_same_sharer(const void *left, const void *right)
{
    const Sharer *a = left;
    const Sharer *b = right;
    return a->index == b->index && is_same_owner(a->owner, b->owner);
}

static GHashTable *new_sharers(void)
{
    return g_hash_table_new_full(hash_sharer, is_same_sharer, g_free, NULL);
}

static Sharer *find_sharer(const PgCells *cells, uint64_t index, PgOwner owner)
{
    return g_hash_table_lookup(cells->sharers, &(Sharer){.index = index, .owner = owner});
}

static Sharer *add_sharer(PgCells *cells, Sharer sharer, uint64_t *used_bytes)
{
    Sharer *copy = g_memdup2(&sharer, sizeof sharer);
    g_hash_table_add(cells->sharers, copy);
    *used_bytes += SHARER_COST_BYTES;
    return copy;
}

static void remove_sharer(PgCells *cells, Sharer *sharer, uint64_t *used_bytes)
{
    g_hash_table_remove(cells->sharers, sharer);
    *used_bytes -= SHARER_COST_BYTES;
}

void pg_cells_clear(PgCells *cells)
{
    g_clear_pointer(&cells->table, pg_table_free);
    g_clear_pointer(&cells->sharers, g_hash_table_unref);
    g_clear_pointer(&cells->path, g_free);
}

uint64_t pg_cells_bytes(const PgCells *cells)
{
    if (!cells->table)
        return 0;
    return pg_table_bytes(cells->table) +
           (uint64_t)g_hash_table_size(cells->sharers) * SHARER_COST_BYTES;
}

void pg_cells_unshare(PgCells *cells, uint64_t *used_bytes)
{
    cells->path = g_strdup(cells->path);
    if (!cells->table)
        return;
    cells->table = pg_table_copy(cells->table, used_bytes);

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, cells->sharers);
    cells->sharers = new_sharers();
    for (void *sharer; g_hash_table_iter_next(&iterator, &sharer, NULL);)
        g_hash_table_add(cells->sharers, g_memdup2(sharer, sizeof(Sharer)));
}

PgCell *pg_cells_get(PgCells *cells, uint64_t index, uint64_t *used_bytes)
{
    if (!cells->table) {
        cells->table = pg_table_new(sizeof(PgCell), used_bytes);
        cells->sharers = new_sharers();
    }
    return pg_table_get(cells->table, index);
}

static void show(PgCell *cell, PgOwner owner)
{
    cell->page_index = owner.page_index;
    cell->space = owner.space;
}

PgCell *pg_cells_attach(PgCells *cells, uint64_t index, PgOwner owner, uint64_t *used_bytes)
{
    PgCell *cell = pg_cells_get(cells, index, used_bytes);
    if (cell->space) {
        PgOwner shown = {cell->page_index, cell->space};
        Sharer *next = find_sharer(cells, index, shown);
        if (!next)
            next = add_sharer(cells, (Sharer){index, shown, shown, shown}, used_bytes);
        add_sharer(cells, (Sharer){index, owner, next->previous, shown}, used_bytes);
        find_sharer(cells, index, next->previous)->next = owner;
        next->previous = owner;
        cell->shared = TRUE;
    }
    show(cell, owner);
    cell->used = TRUE;
    return cell;
}

gboolean pg_cells_detach(PgCells *cells, uint64_t index, PgOwner owner, uint64_t *used_bytes)
{
    PgCell *cell = cells->table ? pg_table_find(cells->table, index) : NULL;
    if (!cell)
        return FALSE;
    gboolean is_shown = is_same_owner(owner, (PgOwner){cell->page_index, cell->space});
    Sharer *sharer = cell->shared ? find_sharer(cells, index, owner) : NULL;
    if (!sharer) {
        if (is_shown && cell->file)
            show(cell, (PgOwner){0});
        else if (is_shown)
            *cell = (PgCell){0};
        return is_shown;
    }

    Sharer *previous = find_sharer(cells, index, sharer->previous);
    Sharer *next = find_sharer(cells, index, sharer->next);
    previous->next = next->owner;
    next->previous = previous->owner;
    if (is_shown)
        show(cell, next->owner);
    remove_sharer(cells, sharer, used_bytes);
    cell->shared = next != previous;
    if (!cell->shared)
        remove_sharer(cells, next, used_bytes);
    return FALSE;
}

void pg_cells_replace(PgCells *cells, uint64_t index, PgOwner old, PgOwner owner,
                      uint64_t *used_bytes)
{
    PgCell *cell = pg_cells_get(cells, index, used_bytes);
    if (!cell->shared) {
        show(cell, owner);
        return;
    }
    pg_cells_attach(cells, index, owner, used_bytes);
    pg_cells_detach(cells, index, old, used_bytes);
}

gboolean pg_cells_owner(const PgCells *cells, uint64_t index, PgOwner *owner)
{
    const PgCell *cell = cells->table ? pg_table_find(cells->table, index) : NULL;
    if (!cell || !cell->space)
        return FALSE;
    *owner = (PgOwner){cell->page_index, cell->space};
    return TRUE;
}
