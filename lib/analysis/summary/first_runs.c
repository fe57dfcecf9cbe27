#include "lib/analysis/summary/first_runs.h"

#include "lib/analysis/names.h"
#include "lib/base/compare.h"

/* A symbol's size comes from the recording, so its pages are counted only up to this. */
#define LARGEST_FUNCTION_BYTES (UINT64_C(1) << 30)

struct PgFirstRuns {
    const PgModel *model;
    PgNames *names;
    GArray *functions;
    /* A set of offsets for each PgFile, or for the interned name if there is no file. */
    GHashTable *seen;
};

static void *start(const PgPass *pass)
{
    PgFirstRuns runs = {
        pass->model, pass->names, g_array_new(FALSE, FALSE, sizeof(PgFirstRun)),
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref)};
    return g_memdup2(&runs, sizeof runs);
}

static void free_result(void *data)
{
    PgFirstRuns *runs = data;
    g_hash_table_unref(runs->seen);
    g_array_unref(runs->functions);

    g_free(runs);
}

static void observe(void *data, const PgStep *step)
{
    PgFirstRuns *runs = data;
    const PgItem *item = step->item;
    if (item->kind != PG_KIND(BLOCK) || !step->process || !step->weight)
        return;

    uint64_t address = item->block.address;
    const PgMapping *mapping = pg_process_mapping(step->process, address);
    const char *file = pg_names_symbol_file(runs->names, mapping, NULL);
    /* Two builds may have run at one path. */
    const PgFile *build = mapping ? mapping->file : NULL;
    const void *key = build ? (const void *)build : file;
    GHashTable *offsets = g_hash_table_lookup(runs->seen, key);
    if (!offsets)
        g_hash_table_insert(runs->seen, (void *)key, offsets = g_hash_table_new(NULL, NULL));

    /* Assembly may have several entries in the unwind tables under one symbol. */
    const PgSymbol *symbol = pg_names_find(runs->names, mapping, PG_SYMBOL_FUNCTION, address);
    uint64_t entry = symbol ? symbol->address + mapping->bias : address;
    uint64_t offset = mapping ? entry - mapping->start + mapping->offset : entry;
    if (!g_hash_table_add(offsets, GSIZE_TO_POINTER(offset)))
        return;
    PgFirstRun function = {.name = pg_names_readable(runs->names, symbol),
                           .file = file,
                           .file_id = build ? build->id : 0,
                           .offset = offset,
                           .size_bytes =
                               symbol ? MIN(symbol->size_bytes, LARGEST_FUNCTION_BYTES) : 0,
                           .time_ns = item->time_ns,
                           .pid = step->process->pid};
    g_array_append_val(runs->functions, function);
}

const GArray *pg_first_runs_functions(const PgFirstRuns *runs)
{
    return runs->functions;
}

static int by_place(const void *left, const void *right)
{
    const PgFirstRun *a = left;
    const PgFirstRun *b = right;
    return a->file != b->file         ? g_strcmp0(a->file, b->file)
           : a->file_id != b->file_id ? PG_COMPARE(a->file_id, b->file_id)
                                      : PG_COMPARE(a->offset, b->offset);
}

static int by_pages(const void *left, const void *right)
{
    const PgFileFunctions *a = left;
    const PgFileFunctions *b = right;
    return PG_COMPARE(b->pages, a->pages);
}

GArray *pg_first_runs_files(const PgFirstRuns *runs)
{
    g_autoptr(GArray) sorted = g_array_copy(runs->functions);
    g_array_sort(sorted, by_place);
    const PgFirstRun *all = (const PgFirstRun *)sorted->data;
    unsigned shift = runs->model->page_shift;
    GArray *files = g_array_new(FALSE, FALSE, sizeof(PgFileFunctions));
    for (guint i = 0; i < sorted->len;) {
        PgFileFunctions file = {.file = all[i].file};
        uint32_t file_id = all[i].file_id;
        for (uint64_t next_page = 0;
             i < sorted->len && all[i].file == file.file && all[i].file_id == file_id; i++) {
            uint64_t end_page = ((all[i].offset + MAX(all[i].size_bytes, 1) - 1) >> shift) + 1;
            if (end_page > next_page)
                file.pages += end_page - MAX(next_page, all[i].offset >> shift);
            next_page = MAX(next_page, end_page);
            file.function_count++;
            file.unnamed_count += all[i].size_bytes == 0;
            file.size_bytes += all[i].size_bytes;
        }
        if (file.unnamed_count * 10 <= file.function_count || file.unnamed_count <= 2)
            file.packed_pages = (file.size_bytes + (UINT64_C(1) << shift) - 1) >> shift;
        g_array_append_val(files, file);
    }
    g_array_sort(files, by_pages);
    return files;
}

const PgAnalysis pg_first_runs_analysis = {
    .needs = PG_FACT(FUNCTION_STARTS), .start = start, .observe = observe, .free = free_result};
