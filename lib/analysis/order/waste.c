#include "lib/analysis/order/waste.h"

#include "lib/base/compare.h"

static void free_waste(void *data)
{
    PgWaste *waste = data;
    g_free(waste->path);
    g_array_unref(waste->before);
    g_array_unref(waste->after);
    g_free(waste);
}

static PgWaste *measure(PgUsedFile *file)
{
    g_autoptr(PgPieces) pieces = pg_pieces_of_recorded(file->file);
    g_autoptr(GArray) spans = pg_used_file_spans(file, pieces);
    g_autoptr(GArray) before = pg_layout_pages(NULL, pieces, PG_AREA_TEXT, spans);
    if (!before->len)
        return NULL;
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    g_ptr_array_add(runs, file);
    g_autoptr(PgLinkOrder) order = pg_order_new(pieces, runs, PG_LINKER_LLD, NULL);
    g_autoptr(PgLayout) layout = pg_layout_predict(order, PG_AREA_TEXT);
    const PgSection *code = &g_array_index(pieces->sections, PgSection, 0);

    PgWaste *waste = g_new0(PgWaste, 1);
    waste->path = g_strdup(file->file->path);
    waste->code = (PgSpan){code->address, code->size_bytes};
    waste->used_bytes = pg_pages_used_bytes(before);
    waste->wasted_bytes = (uint64_t)before->len * PG_LAYOUT_PAGE_BYTES - waste->used_bytes;
    waste->before = g_steal_pointer(&before);
    waste->after = pg_layout_pages(layout, pieces, PG_AREA_TEXT, spans);
    return waste;
}

static int compare_wastes(const void *left, const void *right)
{
    const PgWaste *a = *(PgWaste *const *)left;
    const PgWaste *b = *(PgWaste *const *)right;
    return PG_COMPARE(b->wasted_bytes, a->wasted_bytes);
}

GPtrArray *pg_waste_list(const PgUsedBytes *used)
{
    GPtrArray *wastes = g_ptr_array_new_with_free_func(free_waste);
    const GPtrArray *files = pg_used_bytes_files(used);
    for (guint i = 0; i < files->len; i++) {
        PgUsedFile *file = files->pdata[i];
        PgWaste *waste = file->instructions.count ? measure(file) : NULL;
        if (waste)
            g_ptr_array_add(wastes, waste);
    }
    g_ptr_array_sort(wastes, compare_wastes);
    return wastes;
}
