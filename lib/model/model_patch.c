#include "lib/model/model_patch.h"

#include "lib/model/table_patch.h"

/* A smaller patch is not worth a second thread. */
#define SHARED_FROM_CHUNKS 2048

/* A table has the same number in every copy: the frames, each swap device, and then each process.
 */
#define FIRST_PROCESS_TABLE (1 + PG_MAX_SWAP_DEVICES)

typedef struct {
    guint table;
    PgTablePatch *patch;
} Entry;

struct PgModelPatch {
    GArray *entries;
    uint64_t size_bytes;
    uint64_t chunk_count;
};

static guint table_count(const PgModel *model)
{
    return FIRST_PROCESS_TABLE + model->processes->len;
}

/* Returns NULL if the model does not have the table yet. */
static PgTable *table_of(const PgModel *model, guint number)
{
    if (number < FIRST_PROCESS_TABLE)
        return number ? model->memory.swap[number - 1].table : model->memory.frames.table;
    return number < table_count(model)
               ? ((const PgProcess *)model->processes->pdata[number - FIRST_PROCESS_TABLE])->pages
               : NULL;
}

PgModelPatch *pg_model_patch_new(const PgModel *earlier, const PgModel *later)
{
    PgModelPatch *patch = g_new0(PgModelPatch, 1);
    patch->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    for (guint i = 0; i < table_count(earlier); i++) {
        const PgTable *table = table_of(earlier, i);
        Entry entry = {i, table ? pg_table_patch_new(table, table_of(later, i)) : NULL};
        if (!entry.patch)
            continue;
        g_array_append_val(patch->entries, entry);
        patch->size_bytes += pg_table_patch_bytes(entry.patch);
        patch->chunk_count += pg_table_patch_chunk_count(entry.patch);
    }
    return patch;
}

void pg_model_patch_free(PgModelPatch *patch)
{
    for (guint i = 0; i < patch->entries->len; i++)
        pg_table_patch_free(g_array_index(patch->entries, Entry, i).patch);
    g_array_unref(patch->entries);
    g_free(patch);
}

uint64_t pg_model_patch_bytes(const PgModelPatch *patch)
{
    return patch->size_bytes;
}

uint64_t pg_model_patch_chunk_count(const PgModelPatch *patch)
{
    return patch->chunk_count;
}

void pg_model_fill(PgModel *model, const PgModel *later)
{
    for (guint i = 0; i < table_count(model); i++)
        if (table_of(model, i))
            pg_table_adopt(table_of(model, i), later ? table_of(later, i) : NULL);
}

void pg_model_hollow(PgModel *model)
{
    pg_model_fill(model, NULL);
}

/* Two tables of one model share nothing, so each thread may write to its own. */
typedef struct {
    const PgModelPatch *patch;
    PgModel *model;
    atomic_uint *taken_count;
    gboolean goes_back;  /* It takes the last entries first. */
    uint64_t used_bytes; /* The model has grown by this much. */
} Applier;

static void *apply_entries(void *data)
{
    Applier *applier = data;
    const GArray *entries = applier->patch->entries;
    for (guint i = 0; (*applier->taken_count)++ < entries->len; i++) {
        const Entry *entry =
            &g_array_index(entries, Entry, applier->goes_back ? entries->len - 1 - i : i);
        PgTable *table = table_of(applier->model, entry->table);
        if (!table)
            continue;
        pg_table_count_in(table, &applier->used_bytes);
        pg_table_patch_apply(entry->patch, table);
        pg_table_count_in(table, &applier->model->used_bytes);
    }
    return NULL;
}

void pg_model_patch_apply(const PgModelPatch *patch, PgModel *model)
{
    /* Cells and pages come from different pools, so the two threads seldom wait for each other. */
    atomic_uint taken_count = 0;
    Applier of_cells = {patch, model, &taken_count, FALSE, 0};
    Applier of_pages = {patch, model, &taken_count, TRUE, 0};
    GThread *thread = patch->chunk_count >= SHARED_FROM_CHUNKS
                          ? g_thread_try_new("patch", apply_entries, &of_pages, NULL)
                          : NULL;
    apply_entries(&of_cells);
    if (thread)
        g_thread_join(thread);
    model->used_bytes += of_cells.used_bytes + of_pages.used_bytes;
}
