#include "lib/analysis/diff/counterparts.h"

#include <string.h>

/*
 * Each unpaired file of one run is compared with each of the other's. If that takes more
 * comparisons than this number squared, the files stay unpaired.
 */
#define MAX_LEFT_FILES 1000
#define FEWEST_SHARED_FUNCTIONS 8

/*
 * Returns a score for how surely two files are the same one. A score of 0 means that they are not.
 */
typedef size_t (*Likeness)(const PgUsageFile *a, const PgUsageFile *b);

gboolean pg_is_same_build(const PgUsageFile *a, const PgUsageFile *b)
{
    const PgFile *x = a->file;
    const PgFile *y = b->file;
    if (!x || !y)
        return x == y;
    if (x->build_id && y->build_id)
        return g_bytes_equal(x->build_id, y->build_id);
    return x->size_bytes == y->size_bytes && x->modified_ns == y->modified_ns;
}

static size_t by_build_id(const PgUsageFile *a, const PgUsageFile *b)
{
    return a->file && b->file && a->file->build_id && b->file->build_id && pg_is_same_build(a, b);
}

/*
 * Scores two files by how many names at the ends of their paths agree, so the folders decide among
 * files of one name. A library's version is ignored: libz.so.1.2 matches libz.so.1.3.
 */
static size_t by_name(const PgUsageFile *a, const PgUsageFile *b)
{
    const char *paths[] = {a->path, b->path};
    const char *ends[2];
    for (int i = 0; i < 2; i++) {
        const char *name = strrchr(paths[i], '/');
        if (!name)
            return 0;
        const char *version = strstr(name, ".so.");
        ends[i] = version ? version + strlen(".so") : strchr(name, '\0');
    }
    size_t shared_parts = 0;
    while (ends[0] > paths[0] && ends[1] > paths[1] && *--ends[0] == *--ends[1])
        shared_parts += *ends[0] == '/';
    return shared_parts;
}

static size_t by_functions(const PgUsageFile *a, const PgUsageFile *b)
{
    size_t shared = 0;
    size_t most = MAX(g_hash_table_size(a->functions), g_hash_table_size(b->functions));
    if (2 * MIN(g_hash_table_size(a->functions), g_hash_table_size(b->functions)) <= most)
        return 0;
    GHashTableIter names;
    g_hash_table_iter_init(&names, a->functions);
    for (void *name; g_hash_table_iter_next(&names, &name, NULL);)
        shared += g_hash_table_contains(b->functions, name);
    return shared >= FEWEST_SHARED_FUNCTIONS && 2 * shared > most ? shared : 0;
}

static void join(GHashTable *pairs, const PgUsageFile *a, const PgUsageFile *b)
{
    if (!a || !b || g_hash_table_contains(pairs, a) || g_hash_table_contains(pairs, b))
        return;
    g_hash_table_insert(pairs, (void *)a, (void *)b);
    g_hash_table_insert(pairs, (void *)b, (void *)a);
}

static const PgUsageFile *likest(GHashTable *pairs, const PgUsageFile *file, const GList *others,
                                 Likeness likeness)
{
    const PgUsageFile *best = NULL;
    for (size_t best_score = 0; others; others = others->next) {
        size_t score =
            g_hash_table_contains(pairs, others->data) ? 0 : likeness(file, others->data);
        if (score > best_score) {
            best_score = score;
            best = others->data;
        }
    }
    return best;
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const PgUsageFile *)left)->path, ((const PgUsageFile *)right)->path);
}

static GList *unpaired(GHashTable *pairs, const PgUsage *usage)
{
    g_autoptr(GList) all = g_hash_table_get_values(usage->files);
    GList *left = NULL;
    for (const GList *file = all; file; file = file->next)
        if (!g_hash_table_contains(pairs, file->data))
            left = g_list_prepend(left, file->data);
    return g_list_sort(left, by_path);
}

static void join_alike(GHashTable *pairs, const PgUsage *before, const PgUsage *after,
                       Likeness likeness)
{
    g_autoptr(GList) old = unpaired(pairs, before);
    g_autoptr(GList) new = unpaired(pairs, after);
    if ((uint64_t)g_list_length(old) * g_list_length(new) > MAX_LEFT_FILES * MAX_LEFT_FILES)
        return;
    for (const GList *file = old; file; file = file->next) {
        const PgUsageFile *other = likest(pairs, file->data, new, likeness);
        if (other && likest(pairs, other, old, likeness) == file->data)
            join(pairs, file->data, other);
    }
}

GHashTable *pg_counterparts_find(const PgUsage *before, const PgUsage *after)
{
    GHashTable *pairs = g_hash_table_new(NULL, NULL);
    g_autoptr(GList) files = g_hash_table_get_values(before->files);
    for (const GList *file = files; file; file = file->next)
        join(pairs, file->data,
             g_hash_table_lookup(after->files, ((PgUsageFile *)file->data)->path));
    join_alike(pairs, before, after, by_build_id);
    join_alike(pairs, before, after, by_name);
    join(pairs, before->program, after->program);
    join_alike(pairs, before, after, by_functions);
    return pairs;
}

static void add_paths(GHashTable *paths, GHashTable *pairs, const PgUsage *before)
{
    g_autoptr(GList) files = g_hash_table_get_values(before->files);
    for (const GList *each = files; each; each = each->next) {
        const PgUsageFile *old = each->data;
        const PgUsageFile *new = g_hash_table_lookup(pairs, old);
        if (new)
            g_hash_table_insert(paths, (char *)old->path, (char *)new->path);
    }
}

GHashTable *pg_counterparts_find_paths(const PgUsage *before, const PgUsage *after)
{
    GHashTable *paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) pairs = pg_counterparts_find(before, after);
    add_paths(paths, pairs, before);
    return paths;
}

/* Returns a new table with a bare PgUsageFile for each of `paths` that `others` lacks. */
static GHashTable *files_only_in(GHashTable *paths, GHashTable *others)
{
    GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GList) all = g_hash_table_get_keys(paths);
    for (const GList *path = all; path; path = path->next)
        if (!g_hash_table_contains(others, path->data))
            g_hash_table_insert(files, path->data,
                                g_memdup2(&(PgUsageFile){.path = path->data}, sizeof(PgUsageFile)));
    return files;
}

void pg_counterparts_add_paths(GHashTable *new_paths, GHashTable *before, GHashTable *after)
{
    g_autoptr(GHashTable) old = files_only_in(before, after);
    g_autoptr(GHashTable) new = files_only_in(after, before);
    g_autoptr(GHashTable) pairs = g_hash_table_new(NULL, NULL);
    join_alike(pairs, &(PgUsage){.files = old}, &(PgUsage){.files = new}, by_name);
    add_paths(new_paths, pairs, &(PgUsage){.files = old});
}
