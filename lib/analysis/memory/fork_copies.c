#include "lib/analysis/memory/fork_copies.h"

#include "lib/base/compare.h"
#include "lib/model/visit.h"

struct PgForkCopies {
    PgOwnerBook *book;
    GHashTable *set;     /* PgForkCopy, by its owner and its copier */
    GHashTable *copiers; /* PgMemoryOwner, by a space and the id of a stack */
    const PgForkCopy *latest;
};

static guint hash_copy(const void *key)
{
    const PgForkCopy *copy = key;
    return copy->owner->index * 65599 + copy->copier->index;
}

static gboolean is_same_copy(const void *left, const void *right)
{
    const PgForkCopy *a = left;
    const PgForkCopy *b = right;
    return a->owner == b->owner && a->copier == b->copier;
}

PgForkCopies *pg_fork_copies_new(PgOwnerBook *book)
{
    PgForkCopies *copies = g_new(PgForkCopies, 1);
    *copies = (PgForkCopies){book, g_hash_table_new_full(hash_copy, is_same_copy, g_free, NULL),
                             g_hash_table_new(NULL, NULL), NULL};
    return copies;
}

void pg_fork_copies_free(PgForkCopies *copies)
{
    g_hash_table_unref(copies->set);
    g_hash_table_unref(copies->copiers);
    g_free(copies);
}

static const PgMemoryOwner *copier_of(PgForkCopies *copies, const PgStep *step)
{
    const PgEvent *event = &step->item->event;
    void *key = GSIZE_TO_POINTER((uint64_t)event->stack << 32 | step->process->space);
    const PgMemoryOwner *copier = event->stack ? g_hash_table_lookup(copies->copiers, key) : NULL;
    if (copier)
        return copier;
    copier = pg_owner_book_find_code(copies->book, step->process, pg_trigger_of(event));
    if (event->stack)
        g_hash_table_insert(copies->copiers, key, (void *)copier);
    return copier;
}

void pg_fork_copies_observe(PgForkCopies *copies, const PgStep *step)
{
    if (!step->copied_pages || !step->weight)
        return;
    const PgProcess *process = step->process;
    uint64_t index = step->item->event.address >> step->model->page_shift;
    const PgPage *page = pg_process_page(process, index);
    PgForkCopy key = {.owner =
                          pg_owner_book_find(copies->book, process, pg_step_mapping(step), NULL,
                                             page->maker, pg_heap_page(&process->heap, index)),
                      .copier = copier_of(copies, step),
                      .pid = process->pid};
    PgForkCopy *copy = g_hash_table_lookup(copies->set, &key);
    if (!copy)
        g_hash_table_add(copies->set, copy = g_memdup2(&key, sizeof key));
    copy->pid = copy->pid == key.pid ? key.pid : 0;
    copy->size_bytes += (uint64_t)step->copied_pages << step->model->page_shift;
    copies->latest = copy;
}

const PgForkCopy *pg_fork_copies_latest(const PgForkCopies *copies)
{
    return copies->latest;
}

static int compare_copies(const void *left, const void *right)
{
    const PgForkCopy *a = left;
    const PgForkCopy *b = right;
    return PG_COMPARE(b->size_bytes, a->size_bytes) ?: PG_COMPARE(a->owner->index, b->owner->index)
                                                       ?: PG_COMPARE(a->copier->index, b->copier->index);
}

GArray *pg_fork_copies_list(const PgForkCopies *copies)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(PgForkCopy));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, copies->set);
    for (void *copy; g_hash_table_iter_next(&iterator, &copy, NULL);)
        g_array_append_vals(list, copy, 1);
    g_array_sort(list, compare_copies);
    return list;
}

void pg_fork_copies_add(const GArray *list, PgCensus *census)
{
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);
    GArray *rows = census->rows;
    for (guint i = 0; list->len && i < rows->len; i++)
        g_hash_table_insert(positions, (void *)g_array_index(rows, PgOwned, i).owner,
                            GUINT_TO_POINTER(i + 1));
    for (guint i = 0; i < list->len; i++) {
        const PgForkCopy *copy = &g_array_index(list, PgForkCopy, i);
        guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, copy->owner));
        if (!position) {
            g_array_append_val(
                rows, ((PgOwned){.owner = copy->owner, .pid = copy->pid, .owner_count = 1}));
            position = rows->len;
            g_hash_table_insert(positions, (void *)copy->owner, GUINT_TO_POINTER(position));
        }
        g_array_index(rows, PgOwned, position - 1).bytes[PG_AMOUNT_COPIED] += copy->size_bytes;
        census->bytes[PG_AMOUNT_COPIED] += copy->size_bytes;
    }
    census->knows[PG_AMOUNT_COPIED] = TRUE;
}
