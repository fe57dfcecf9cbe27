#include "lib/analysis/memory/bill.h"

#include "lib/base/compare.h"
#include "lib/recording/bytes.h"

static void clear_file(void *file)
{
    g_free(((PgBilledFile *)file)->path);
}

static int compare_files(const void *left, const void *right)
{
    const PgBilledFile *a = left;
    const PgBilledFile *b = right;
    return PG_COMPARE(b->size_bytes, a->size_bytes) ?: strcmp(a->path, b->path);
}

static void add_files(PgBill *bill, const PgModel *model)
{
    uint64_t page_bytes = model->header->page_size;
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);
    const PgTable *frames = model->memory.frames.table;
    const PgCell *cell;
    for (uint64_t frame = 0; frames && (cell = pg_table_peek_next(frames, &frame, UINT64_MAX));
         frame++) {
        if (!cell->file)
            continue;
        if (!cell->billing) {
            bill->elsewhere_bytes += cell->space ? page_bytes : 0;
            continue;
        }
        guint position =
            GPOINTER_TO_UINT(g_hash_table_lookup(positions, GUINT_TO_POINTER(cell->file)));
        if (!position) {
            const PgFile *file = pg_model_file(model, cell->file);
            g_array_append_val(
                bill->files,
                ((PgBilledFile){.path = g_strdup(file ? file->path : "[unknown file]")}));
            position = bill->files->len;
            g_hash_table_insert(positions, GUINT_TO_POINTER(cell->file),
                                GUINT_TO_POINTER(position));
        }
        PgBilledFile *file = &g_array_index(bill->files, PgBilledFile, position - 1);
        file->size_bytes += page_bytes;
        file->mapped_bytes += cell->space ? page_bytes : 0;
        file->is_shared_memory = cell->billing == PG_BILLED_AS_SHARED_MEMORY;
        if (!file->is_shared_memory)
            bill->parts[cell->space ? PG_BILL_MAPPED_FILES : PG_BILL_CACHED_FILES] += page_bytes;
    }
    g_array_sort(bill->files, compare_files);
}

PgBill *pg_bill_explain(const PgModel *model, PgOwnerBook *book)
{
    const Pagein__Bill *note = &model->bill;
    if (!note->cgroup.len)
        return NULL;
    g_autoptr(PgCensus) census = pg_census_take(model, book, &(PgCensusQuery){0});
    PgBill *bill = g_new(PgBill, 1);
    *bill = (PgBill){.cgroup = pg_bytes_dup(note->cgroup),
                     .time_ns = model->time_ns,
                     .current_bytes = note->current_bytes,
                     .parts = {[PG_BILL_PROCESSES] = census->private_bytes,
                               [PG_BILL_SHARED_MEMORY] = note->shared_bytes,
                               [PG_BILL_PAGE_TABLES] = note->page_table_bytes,
                               [PG_BILL_KERNEL] = note->kernel_bytes,
                               [PG_BILL_SOCKETS] = note->socket_bytes,
                               [PG_BILL_SWAP_CACHE] = note->swap_cache_bytes},
                     .anonymous_bytes = note->anonymous_bytes,
                     .file_bytes = note->file_bytes,
                     .files = g_array_new(FALSE, FALSE, sizeof(PgBilledFile))};
    g_array_set_clear_func(bill->files, clear_file);
    add_files(bill, model);
    for (PgBillPart part = 0; part < PG_BILL_PART_COUNT; part++)
        bill->explained_bytes += bill->parts[part];
    return bill;
}

void pg_bill_free(PgBill *bill)
{
    g_array_unref(bill->files);
    g_free(bill->cgroup);
    g_free(bill);
}
