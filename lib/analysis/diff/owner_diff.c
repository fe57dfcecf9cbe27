#include "lib/analysis/diff/owner_diff.h"

#include "lib/analysis/diff/counterparts.h"
#include "lib/base/compare.h"

typedef struct {
    GHashTable *changes;   /* This set of PgOwnerChange owns them. */
    GHashTable *new_paths; /* It maps paths of the earlier run to those of the later. */
    /* If the main program has been renamed, these are its two names, and otherwise NULL. */
    const char *old_program;
    const char *new_program;
    GRegex *passing_marks;
} Matcher;

static const PgOwned *row_at(const PgCensus *census, guint index)
{
    return &g_array_index(census->rows, PgOwned, index);
}

/*
 * The frame is the symbol's, and never that of an inlined function, since the binary that would
 * tell of those is often gone for the earlier run.
 */
static const PgStackFrame *frame_of(const PgMemoryOwner *owner)
{
    return owner->depth ? owner->frames[owner->place_index] : NULL;
}

/* Generated code has its names from a perf-PID.map, and so has another file in each process. */
static gboolean is_generated(const PgStackFrame *frame)
{
    return frame->file && g_str_has_suffix(frame->file, ".map") && strstr(frame->file, "/perf-");
}

static const char *file_of(const PgMemoryOwner *owner)
{
    const PgStackFrame *frame = frame_of(owner);
    return !frame ? owner->mapping : is_generated(frame) ? "[generated]" : frame->file;
}

static guint hash_change(const void *key)
{
    const PgOwnerChange *change = key;
    return g_str_hash(change->function ?: "") * 31 + g_str_hash(change->file ?: "") +
           g_str_hash(change->program ?: "");
}

static int compare_names(const PgOwnerChange *a, const PgOwnerChange *b)
{
    int order = g_strcmp0(a->function, b->function);
    order = order ?: g_strcmp0(a->file, b->file);
    order = order ?: g_strcmp0(a->program, b->program);
    return order ?: PG_COMPARE(a->owner->kind, b->owner->kind);
}

static gboolean is_same_change(const void *left, const void *right)
{
    return compare_names(left, right) == 0;
}

static uint64_t distance_bytes(const PgOwnerChange *change)
{
    return MAX(change->bytes_before, change->bytes_after) -
           MIN(change->bytes_before, change->bytes_after);
}

static int compare_changes(const void *left, const void *right)
{
    const PgOwnerChange *a = *(const PgOwnerChange *const *)left;
    const PgOwnerChange *b = *(const PgOwnerChange *const *)right;
    return PG_COMPARE(distance_bytes(b), distance_bytes(a)) ?: compare_names(a, b);
}

static void free_change(void *data)
{
    PgOwnerChange *change = data;
    g_free(change->function);
    g_free(change->label);
    g_free(change);
}

/* Returns a new copy of a frame's name, without what differs between builds or between runs. */
static char *stable_name(const Matcher *matcher, const PgStackFrame *frame, const char *name)
{
    char *stable = is_generated(frame)
                       ? g_regex_replace(matcher->passing_marks, name, -1, 0, "", 0, NULL)
                       : g_strdup(name);
    if (frame->kind == PG_STACK_FRAME_NATIVE)
        pg_usage_cut_suffixes(stable);
    return stable;
}

static char *new_label(const Matcher *matcher, const PgOwnerChange *change)
{
    const PgStackFrame *frame = frame_of(change->owner);
    if (change->function)
        return stable_name(matcher, frame, frame->label);
    g_autofree char *name = g_path_get_basename(change->file ?: "[unknown]");
    return g_strconcat(frame ? "unnamed code in " : "", name, NULL);
}

static PgOwnerChange *find_change(const Matcher *matcher, const PgMemoryOwner *owner,
                                  gboolean is_before)
{
    const PgStackFrame *frame = frame_of(owner);
    g_autofree char *function =
        frame && frame->function ? stable_name(matcher, frame, frame->function) : NULL;
    PgOwnerChange key = {
        .owner = owner, .program = owner->program, .function = function, .file = file_of(owner)};
    if (is_before && key.file)
        key.file = g_hash_table_lookup(matcher->new_paths, key.file) ?: key.file;
    if (is_before && key.program && g_strcmp0(key.program, matcher->old_program) == 0)
        key.program = matcher->new_program;
    PgOwnerChange *change = g_hash_table_lookup(matcher->changes, &key);
    if (!change) {
        key.function = g_steal_pointer(&function);
        key.label = new_label(matcher, &key);
        g_hash_table_add(matcher->changes, change = g_memdup2(&key, sizeof key));
    }
    return change;
}

static void add_census(const Matcher *matcher, const PgCensus *census, gboolean is_before)
{
    for (guint i = 0; i < census->rows->len; i++) {
        const PgOwned *row = row_at(census, i);
        PgOwnerChange *change = find_change(matcher, row->owner, is_before);
        *(is_before ? &change->bytes_before : &change->bytes_after) +=
            row->bytes[PG_AMOUNT_RESIDENT];
    }
}

/* Returns a new set of the owners' files that no fault was on, as is so for scripts. */
static GHashTable *list_other_paths(PgOwnedRun run, const PgUsage *other)
{
    GHashTable *paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < run.census->rows->len; i++) {
        const char *path = file_of(row_at(run.census, i)->owner);
        if (path && !g_hash_table_contains(run.usage->files, path) &&
            !g_hash_table_contains(other->files, path))
            g_hash_table_add(paths, (char *)path);
    }
    return paths;
}

static gboolean has_program(const PgCensus *census, const char *program)
{
    for (guint i = 0; i < census->rows->len; i++)
        if (g_strcmp0(row_at(census, i)->owner->program, program) == 0)
            return TRUE;
    return FALSE;
}

GPtrArray *pg_owner_diff_new(PgOwnedRun before, PgOwnedRun after)
{
    g_autoptr(GHashTable) changes =
        g_hash_table_new_full(hash_change, is_same_change, free_change, NULL);
    g_autoptr(GHashTable) new_paths = pg_counterparts_find_paths(before.usage, after.usage);
    g_autoptr(GHashTable) old_others = list_other_paths(before, after.usage);
    g_autoptr(GHashTable) new_others = list_other_paths(after, before.usage);
    pg_counterparts_add_paths(new_paths, old_others, new_others);
    /* V8 names code as "JS:*parse /app/a.js:12:3", with its tier and its place in the source. */
    g_autoptr(GRegex) passing_marks =
        g_regex_new("(?<=\\w:)[*~^+]'?|(:\\d+)+$", G_REGEX_RAW, 0, NULL);
    Matcher matcher = {changes, new_paths, NULL, NULL, passing_marks};
    const char *old_program = before.census->program;
    const char *new_program = after.census->program;
    if (old_program && new_program && !has_program(after.census, old_program) &&
        !has_program(before.census, new_program)) {
        matcher.old_program = old_program;
        matcher.new_program = new_program;
    }
    add_census(&matcher, after.census, FALSE);
    add_census(&matcher, before.census, TRUE);

    GPtrArray *list = g_ptr_array_new_with_free_func(free_change);
    GHashTableIter each;
    g_hash_table_iter_init(&each, changes);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL);) {
        PgOwnerChange *change = key;
        if (!distance_bytes(change))
            continue;
        change->change = !change->bytes_before  ? PG_CHANGE_ADDED
                         : !change->bytes_after ? PG_CHANGE_REMOVED
                                                : PG_CHANGE_CHANGED;
        g_hash_table_iter_steal(&each);
        g_ptr_array_add(list, change);
    }
    g_ptr_array_sort(list, compare_changes);
    return list;
}
