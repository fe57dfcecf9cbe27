#include "lib/analysis/order/used_bytes.h"

#include "lib/base/compare.h"
#include "lib/recording/facts.h"

/* This limit bounds the work for one item. Only a system call uses more bytes at once. */
#define MAX_SPAN_BYTES (UINT64_C(64) << 20)

struct PgUsedBytes {
    GPtrArray *files;
    GHashTable *by_file;
};

static void free_file_usage(void *data)
{
    PgUsedFile *usage = data;
    g_array_unref(usage->spans);
    pg_bits_clear(&usage->bytes);
    pg_bits_clear(&usage->instructions);
    g_free(usage);
}

static void *start(const PgPass *pass G_GNUC_UNUSED)
{
    PgUsedBytes *usage = g_new0(PgUsedBytes, 1);
    usage->files = g_ptr_array_new_with_free_func(free_file_usage);
    usage->by_file = g_hash_table_new(NULL, NULL);
    return usage;
}

static void free_result(void *data)
{
    PgUsedBytes *usage = data;
    g_hash_table_unref(usage->by_file);
    g_ptr_array_unref(usage->files);
    g_free(usage);
}

const GPtrArray *pg_used_bytes_files(const PgUsedBytes *usage)
{
    return usage->files;
}

static PgUsedFile *usage_of_file(PgUsedBytes *usage, const PgModel *model, const PgFile *file)
{
    PgUsedFile *found = g_hash_table_lookup(usage->by_file, file);
    if (found)
        return found;
    found = g_new0(PgUsedFile, 1);
    found->file = file;
    found->spans = g_array_new(FALSE, FALSE, sizeof(PgSpan));
    found->only_starts = pg_run_holds(model->header, PG_FACT(FUNCTION_STARTS));
    found->knows_data = model->header->data_uses;
    g_hash_table_insert(usage->by_file, (void *)file, found);
    g_ptr_array_add(usage->files, found);
    return found;
}

static void add_span(PgUsedFile *usage, PgSpan span)
{
    uint64_t known = usage->bytes.count;
    pg_bits_add(&usage->bytes, span.address, span.size_bytes);
    if (usage->bytes.count == known)
        return;
    guint count = usage->spans->len;
    PgSpan *last = count ? &g_array_index(usage->spans, PgSpan, count - 1) : NULL;
    if (last && last->address + last->size_bytes == span.address)
        last->size_bytes += span.size_bytes;
    else
        g_array_append_val(usage->spans, span);
}

static gboolean find_span(const PgItem *item, PgSpan *span)
{
    if (item->kind == PG_KIND(BLOCK))
        *span = (PgSpan){item->block.address, item->block.size_bytes};
    else if (item->kind == PG_KIND(TOUCH) && item->event.access != PG_ACCESS(EXEC))
        *span = (PgSpan){item->event.address, 1};
    else if (pg_item_note(item, PG_NOTE(DATA_USE)))
        *span = (PgSpan){item->note->data_use->address, item->note->data_use->size_bytes};
    else
        return FALSE;
    return TRUE;
}

static void observe(void *data, const PgStep *step)
{
    const PgItem *item = step->item;
    PgSpan span;
    const PgProcess *process = step->weight && find_span(item, &span) ? step->process : NULL;
    const PgMapping *mapping = process ? pg_process_mapping(process, span.address) : NULL;
    if (!mapping || !mapping->image || mapping->valgrind)
        return;
    span.address -= mapping->bias;
    span.size_bytes = MIN(span.size_bytes, MAX_SPAN_BYTES);
    if (span.address >> 63)
        return;
    PgUsedFile *usage = usage_of_file(data, step->model, mapping->image);
    add_span(usage, span);
    if (item->kind != PG_KIND(BLOCK))
        return;
    for (uint32_t i = 0; i < item->block.instruction_count; i++) {
        pg_bits_add(&usage->instructions, span.address, 1);
        span.address += item->block.lengths[i];
    }
}

PgUsedFile *pg_used_bytes_of_build(PgUsedBytes *usage, const PgPieces *pieces)
{
    PgUsedFile *first = NULL;
    for (guint i = 0; i < usage->files->len; i++) {
        PgUsedFile *copy = usage->files->pdata[i];
        if (!pg_pieces_match(pieces, copy->file))
            continue;
        if (!first) {
            first = copy;
            continue;
        }
        for (guint k = 0; k < copy->spans->len; k++)
            add_span(first, g_array_index(copy->spans, PgSpan, k));
        pg_bits_add_all(&first->instructions, &copy->instructions);
    }
    return first;
}

static int compare_spans(const void *left, const void *right)
{
    const PgSpan *a = left;
    const PgSpan *b = right;
    return PG_COMPARE(a->address, b->address);
}

void pg_spans_merge(GArray *spans)
{
    g_array_sort(spans, compare_spans);
    PgSpan *all = (PgSpan *)spans->data;
    guint count = 0;
    for (guint i = 0; i < spans->len; i++) {
        PgSpan *last = count ? &all[count - 1] : NULL;
        if (last && all[i].address <= last->address + last->size_bytes)
            last->size_bytes =
                MAX(last->size_bytes, all[i].address + all[i].size_bytes - last->address);
        else
            all[count++] = all[i];
    }
    g_array_set_size(spans, count);
}

GArray *pg_used_file_spans(const PgUsedFile *usage, const PgPieces *pieces)
{
    GArray *spans = g_array_copy(usage->spans);
    for (guint i = 0; usage->only_starts && i < usage->spans->len; i++) {
        const PgSpan *span = &g_array_index(usage->spans, PgSpan, i);
        for (guint k = pg_pieces_search(pieces, span->address); k < pieces->pieces->len; k++) {
            const PgPiece *piece = pg_piece(pieces, k);
            if (piece->address >= span->address + span->size_bytes)
                break;
            g_array_append_vals(spans, &(PgSpan){piece->address, piece->size_bytes}, 1);
        }
    }
    pg_spans_merge(spans);
    return spans;
}

const PgAnalysis pg_used_bytes_analysis = {.start = start, .observe = observe, .free = free_result};
