#include "data/used_files.h"

static void *new_state(void)
{
    return pg_footprint_new();
}

/* What any process created, none needed. */
static void add(void *run, const PgModel *model, const PgItem *item, const Filter *filter)
{
    const Pagein__Note *note = item->kind == PG_KIND(NOTE) ? item->note : NULL;
    if (!item->space || filter_passes(filter, item->space) ||
        (note && note->body_case == PG_NOTE(FILE_USE) && note->file_use->use == PG_USE(CREATE)))
        pg_footprint_add(model, item, run);
}

static int compare_paths(const void *one, const void *other)
{
    return pg_footprint_compare_paths((*(PgUsedPath *const *)one)->path,
                                      (*(PgUsedPath *const *)other)->path);
}

static void *conclude(void *run, const PgModel *model, const Filter *filter)
{
    UsedFiles *files = g_new(UsedFiles, 1);
    *files = (UsedFiles){pg_footprint_new(), g_ptr_array_new()};
    pg_footprint_unite(files->footprint, run, model);
    GHashTableIter paths;
    g_hash_table_iter_init(&paths, files->footprint->paths);
    for (PgUsedPath *used; g_hash_table_iter_next(&paths, NULL, (void **)&used);) {
        gboolean is_chosen = used->has_more_users;
        for (guint i = 0; i < used->user_count; i++)
            is_chosen |= filter_passes(filter, used->users[i].space);
        if (is_chosen)
            g_ptr_array_add(files->paths, used);
    }
    g_ptr_array_sort(files->paths, compare_paths);
    return files;
}

static void free_result(void *result)
{
    UsedFiles *files = result;
    g_ptr_array_unref(files->paths);
    pg_footprint_free(files->footprint);
    g_free(files);
}

const SideAnalysis used_files_analysis = {
    new_state, (GDestroyNotify)pg_footprint_free, add, conclude, free_result, FALSE};
