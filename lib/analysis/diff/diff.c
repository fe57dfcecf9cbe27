#include "lib/analysis/diff/diff.h"

#include <string.h>

#include "lib/analysis/diff/counterparts.h"
#include "lib/base/compare.h"
#include "lib/base/error.h"

/* A run that holds one of these facts sees some pages that a run without that fact would miss. */
#define DECIDING_FACTS                                                                             \
    (PG_FACT(MINOR_FAULTS) | PG_FACT(MAJOR_FAULTS) | PG_FACT(KERNEL_FAULTS) | PG_FACT(FRAMES) |    \
     PG_FACT(POPULATED) | PG_FACT(PAGE_SIZES))

static const char *const KIND_NAMES[] = {
    [PG_USAGE_TOUCHES] = "first touches",
    [PG_USAGE_TEXT] = "first touches as text",
    [PG_USAGE_FAULTS] = "the kernel's faults",
    [PG_USAGE_FUNCTIONS] = "function entries",
};

const char *pg_change_name(PgChange change)
{
    static const char *const names[] = {"none", "added", "removed", "changed"};
    return names[change];
}

static gboolean has_page(const PgUsageFile *other, gboolean is_rebuilt, void *offset,
                         const PgUsagePage *page)
{
    if (!other || !is_rebuilt)
        return other && g_hash_table_contains(other->pages, offset);
    /*
     * A page without names cannot be found in another build, so it counts only in its file's total.
     */
    if (!page->names)
        return TRUE;
    GHashTableIter names;
    g_hash_table_iter_init(&names, page->names);
    for (void *name; g_hash_table_iter_next(&names, &name, NULL);)
        if (g_hash_table_contains(other->names, name) ||
            g_hash_table_contains(other->functions, name))
            return TRUE;
    return FALSE;
}

/* Adds the pages and functions that `file` has and `other` lacks. `other` may be NULL. */
static void add_side(PgDiff *diff, const PgFileChange *row, const PgUsageFile *file,
                     const PgUsageFile *other, PgChange change)
{
    GHashTableIter each;
    void *key;
    void *value;
    for (g_hash_table_iter_init(&each, file->pages); g_hash_table_iter_next(&each, &key, &value);) {
        PgPageChange page = {change, row->path, GPOINTER_TO_SIZE(key),
                             ((PgUsagePage *)value)->first_name};
        if (!has_page(other, row->is_rebuilt, key, value))
            g_array_append_val(diff->pages, page);
    }
    for (g_hash_table_iter_init(&each, file->functions);
         g_hash_table_iter_next(&each, &key, &value);) {
        void *other_value = NULL;
        gboolean is_in_both =
            other && g_hash_table_lookup_extended(other->functions, key, NULL, &other_value);
        gboolean is_after = change == PG_CHANGE_ADDED;
        PgFunctionChange function = {is_in_both ? PG_CHANGE_CHANGED : change, key, row->path,
                                     GPOINTER_TO_SIZE(is_after ? other_value : value),
                                     GPOINTER_TO_SIZE(is_after ? value : other_value)};
        if (!is_in_both || (is_after && value != other_value))
            g_array_append_val(diff->functions, function);
    }
}

static void add_file(PgDiff *diff, const PgUsageFile *before, const PgUsageFile *after)
{
    PgFileChange row = {.path = (after ? after : before)->path,
                        .old_path = before ? before->path : NULL,
                        .is_rebuilt = before && after && !pg_is_same_build(before, after),
                        .pages_before = before ? before->page_count : 0,
                        .pages_after = after ? after->page_count : 0,
                        .bytes_before = before ? before->size_bytes : 0,
                        .bytes_after = after ? after->size_bytes : 0};
    guint change_count = diff->pages->len + diff->functions->len;
    if (before)
        add_side(diff, &row, before, after, PG_CHANGE_REMOVED);
    if (after)
        add_side(diff, &row, after, before, PG_CHANGE_ADDED);
    if (!before || !after)
        row.change = before ? PG_CHANGE_REMOVED : PG_CHANGE_ADDED;
    else if (row.pages_before != row.pages_after || row.bytes_before != row.bytes_after ||
             change_count != diff->pages->len + diff->functions->len)
        row.change = PG_CHANGE_CHANGED;
    g_array_append_val(diff->files, row);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

static int larger_first(uint64_t a, uint64_t b)
{
    return PG_COMPARE(b, a);
}

static int compare_files(const void *left, const void *right)
{
    const PgFileChange *a = left;
    const PgFileChange *b = right;
    int order = larger_first(distance(a->bytes_before, a->bytes_after),
                             distance(b->bytes_before, b->bytes_after));
    return order ? order : strcmp(a->path, b->path);
}

static int compare_functions(const void *left, const void *right)
{
    const PgFunctionChange *a = left;
    const PgFunctionChange *b = right;
    int order = larger_first(distance(a->memory_pages_before, a->memory_pages_after),
                             distance(b->memory_pages_before, b->memory_pages_after));
    order = order ? order : (int)a->change - (int)b->change;
    order = order ? order : strcmp(a->path, b->path);
    return order ? order : strcmp(a->name, b->name);
}

static int compare_pages(const void *left, const void *right)
{
    const PgPageChange *a = left;
    const PgPageChange *b = right;
    int order = strcmp(a->path, b->path);
    order = order ? order : larger_first(b->offset, a->offset);
    return order ? order : (int)a->change - (int)b->change;
}

/* Fails if `run` holds a deciding fact that `other` lacks. */
static gboolean check_alike(const PgUsage *run, const PgUsage *other, gboolean is_first,
                            GError **error)
{
    const Pagein__RunHeader *header = run->model->header;
    PgFacts extra = header->facts & ~other->model->header->facts & DECIDING_FACTS;
    if (!extra)
        return TRUE;
    g_autofree char *text = pg_facts_describe(extra, "and");
    return pg_fail(error, PG_ERROR_FAILED,
                   "the %s run, from %s, holds %s, which the %s, from %s, does not; record both in "
                   "the same way, as one user and on one kind of kernel",
                   is_first ? "first" : "second", pg_run_recorder(header), text,
                   is_first ? "second" : "first", pg_run_recorder(other->model->header));
}

PgDiff *pg_diff_new(const PgUsage *before, const PgUsage *after, GError **error)
{
    if (before->kind != after->kind) {
        pg_fail(error, PG_ERROR_FAILED,
                "the first run holds %s and the second %s; record both in the same way",
                KIND_NAMES[before->kind], KIND_NAMES[after->kind]);
        return NULL;
    }
    gboolean is_first_counted = pg_run_is_counted(before->model->header);
    if (is_first_counted != pg_run_is_counted(after->model->header)) {
        pg_fail(error, PG_ERROR_FAILED,
                "only the %s run is a light one; record both with --light, or both without it",
                is_first_counted ? "first" : "second");
        return NULL;
    }
    if (!check_alike(before, after, TRUE, error) || !check_alike(after, before, FALSE, error))
        return NULL;
    if (before->model->page_shift != after->model->page_shift) {
        pg_fail(error, PG_ERROR_FAILED,
                "the runs have pages of %u and %u bytes; record both on one kind of machine",
                before->model->header->page_size, after->model->header->page_size);
        return NULL;
    }
    PgDiff diff = {g_array_new(FALSE, FALSE, sizeof(PgFileChange)),
                   g_array_new(FALSE, FALSE, sizeof(PgFunctionChange)),
                   g_array_new(FALSE, FALSE, sizeof(PgPageChange))};
    g_autoptr(GHashTable) counterparts = pg_counterparts_find(before, after);
    g_autoptr(GList) old = g_hash_table_get_values(before->files);
    g_autoptr(GList) new = g_hash_table_get_values(after->files);
    for (const GList *file = old; file; file = file->next)
        add_file(&diff, file->data, g_hash_table_lookup(counterparts, file->data));
    for (const GList *file = new; file; file = file->next)
        if (!g_hash_table_contains(counterparts, file->data))
            add_file(&diff, NULL, file->data);
    g_array_sort(diff.files, compare_files);
    g_array_sort(diff.functions, compare_functions);
    g_array_sort(diff.pages, compare_pages);
    return g_memdup2(&diff, sizeof diff);
}

void pg_diff_free(PgDiff *diff)
{
    g_array_unref(diff->files);
    g_array_unref(diff->functions);
    g_array_unref(diff->pages);
    g_free(diff);
}
