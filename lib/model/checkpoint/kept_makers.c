#include "lib/model/checkpoint/kept_makers.h"

static void keep(PgKeptMakers *makers, const PgModel *model, uint32_t id)
{
    const PgMaker *maker = pg_model_maker(model, id);
    void *space = GUINT_TO_POINTER(maker->space);
    GArray *positions = g_hash_table_lookup(makers->by_space, space);
    if (!positions)
        g_hash_table_insert(makers->by_space, space,
                            positions = g_array_new(FALSE, FALSE, sizeof(guint)));
    g_array_append_val(positions, makers->list->len);
    makers->new_ids[id] = makers->list->len + PG_FIRST_MAKER;
    g_array_append_vals(makers->list, maker, 1);
    g_hash_table_add(makers->stacks, GUINT_TO_POINTER(maker->stack));
}

static void mark(PgKeptMakers *makers, uint32_t id)
{
    if (id < makers->id_count)
        makers->new_ids[id] = TRUE;
}

PgKeptMakers pg_kept_makers_find(const PgModel *model)
{
    PgKeptMakers makers = {
        .list = g_array_new(FALSE, FALSE, sizeof(PgMaker)),
        .new_ids = g_new0(uint32_t, pg_model_maker_count(model)),
        .id_count = pg_model_maker_count(model),
        .stacks = g_hash_table_new(NULL, NULL),
        .by_space = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        if (process->ended)
            continue;
        const PgPage *page;
        for (uint64_t index = 0; (page = pg_table_peek_next(process->pages, &index, UINT64_MAX));
             index++)
            mark(&makers, page->maker);
        const PgTable *heap = process->heap.pages;
        const PgHeapPage *block;
        for (uint64_t index = 0; heap && (block = pg_table_peek_next(heap, &index, UINT64_MAX));
             index++)
            mark(&makers, block->maker);
    }
    /* The ids keep their order, since a shared page belongs to the earliest of its makers. */
    for (uint32_t id = PG_FIRST_MAKER; id < makers.id_count; id++)
        if (makers.new_ids[id])
            keep(&makers, model, id);
    return makers;
}

void pg_kept_makers_clear(PgKeptMakers *makers)
{
    g_array_unref(makers->list);
    g_free(makers->new_ids);
    g_hash_table_unref(makers->stacks);
    g_hash_table_unref(makers->by_space);
}

void pg_kept_makers_renumber(PgKeptMakers *makers, uint32_t space, const uint32_t *kept_counts,
                             uint32_t count)
{
    const GArray *positions = g_hash_table_lookup(makers->by_space, GUINT_TO_POINTER(space));
    for (guint i = 0; positions && i < positions->len; i++) {
        PgMaker *maker = &g_array_index(makers->list, PgMaker, g_array_index(positions, guint, i));
        maker->mapping_count = kept_counts[MIN(maker->mapping_count, count)];
    }
}
