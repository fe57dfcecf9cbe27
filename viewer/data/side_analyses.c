#include "viewer/data/side_analyses.h"

#include "lib/analysis/calls/calls.h"
#include "lib/analysis/order/used_bytes.h"
#include "lib/analysis/order/waste.h"

static void *answer_calls(void *counter, const SideQuestion *question)
{
    gboolean has_news =
        pg_run_holds(question->model->header, PG_FACT(CALLS)) && pg_call_counter_has_news(counter);
    return has_news ? pg_call_counter_profile(counter) : NULL;
}

const SideAnalysis call_graph_analysis = {&pg_calls_analysis, answer_calls,
                                          (GDestroyNotify)pg_call_profile_free, FALSE};

static void *answer_wastes(void *used, const SideQuestion *question G_GNUC_UNUSED)
{
    return pg_waste_list(used);
}

const SideAnalysis wastes_analysis = {&pg_used_bytes_analysis, answer_wastes,
                                      (GDestroyNotify)g_ptr_array_unref, FALSE};

static int compare_paths(const void *one, const void *other)
{
    return pg_footprint_compare_paths((*(PgUsedPath *const *)one)->path,
                                      (*(PgUsedPath *const *)other)->path);
}

static void *answer_files(void *run, const SideQuestion *question)
{
    UsedFiles *files = g_new(UsedFiles, 1);
    *files = (UsedFiles){pg_footprint_new(), g_ptr_array_new()};
    pg_footprint_unite(files->footprint, run, question->model);
    GHashTableIter paths;
    g_hash_table_iter_init(&paths, files->footprint->paths);
    for (PgUsedPath *used; g_hash_table_iter_next(&paths, NULL, (void **)&used);)
        g_ptr_array_add(files->paths, used);
    g_ptr_array_sort(files->paths, compare_paths);
    return files;
}

static void free_files(void *result)
{
    UsedFiles *files = result;
    g_ptr_array_unref(files->paths);
    pg_footprint_free(files->footprint);
    g_free(files);
}

const SideAnalysis used_files_analysis = {&pg_footprint_analysis, answer_files, free_files, FALSE};
