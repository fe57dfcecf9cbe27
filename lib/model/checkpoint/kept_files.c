#include "lib/model/checkpoint/kept_files.h"

#include "lib/base/compare.h"

static void claim(PgKeptFiles *files, uint32_t id)
{
    g_hash_table_remove(files->unused, GUINT_TO_POINTER(id));
}

static void claim_cells(PgKeptFiles *files, const PgCells *cells)
{
    const PgCell *cell;
    uint32_t latest = 0;
    for (uint64_t index = 0; cells->table && g_hash_table_size(files->unused) &&
                             (cell = pg_table_peek_next(cells->table, &index, UINT64_MAX));
         index++)
        if (cell->file && cell->file != latest)
            claim(files, latest = cell->file);
}

PgKeptFiles pg_kept_files_find(const PgModel *model)
{
    PgKeptFiles files = {model, g_hash_table_new(NULL, NULL)};
    GHashTableIter each;
    void *id;
    void *file;
    for (g_hash_table_iter_init(&each, model->files); g_hash_table_iter_next(&each, &id, &file);)
        if (((const PgFile *)file)->has_ended)
            g_hash_table_add(files.unused, id);
    claim_cells(&files, &model->memory.frames);
    for (int device = 0; device < PG_MAX_SWAP_DEVICES; device++)
        claim_cells(&files, &model->memory.swap[device]);
    return files;
}

void pg_kept_files_clear(PgKeptFiles *files)
{
    g_hash_table_unref(files->unused);
}

void pg_kept_files_add_mapping(PgKeptFiles *files, const PgMapping *mapping)
{
    if (mapping->file)
        claim(files, mapping->file->id);
    if (mapping->image)
        claim(files, mapping->image->id);
}

void pg_kept_files_add_stack(PgKeptFiles *files, const PgStack *stack)
{
    for (uint32_t i = 0; i < stack->script_count; i++)
        claim(files, stack->scripts[i].file);
}

static void save_file(PgSaver *saver, const PgFile *file)
{
    const PgNoteWriter *writer = pg_saver_at(saver, 0);
    pg_write_file(writer, file);
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++) {
        GTreeNode *node = file->symbols[kind] ? g_tree_node_first(file->symbols[kind]) : NULL;
        for (; node; node = g_tree_node_next(node))
            pg_write_symbol(writer, file, kind, g_tree_node_value(node));
    }
    Pagein__FileEnd end = PAGEIN__FILE_END__INIT;
    end.n_ids = 1;
    end.ids = (uint32_t *)&file->id;
    if (file->has_ended)
        pg_write_note(writer, 0, PG_NOTE_OF(FILE_END, file_end, &end));
}

static int compare_files(const void *left, const void *right)
{
    return PG_COMPARE(((const PgFile *)left)->id, ((const PgFile *)right)->id);
}

void pg_kept_files_save(const PgKeptFiles *files, PgSaver *saver)
{
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(files->model->files), compare_files);
    for (const GList *each = all; each; each = each->next)
        if (!g_hash_table_contains(files->unused,
                                   GUINT_TO_POINTER(((const PgFile *)each->data)->id)))
            save_file(saver, each->data);
}
