#include "lib/analysis/filter.h"

#include <string.h>

#include "lib/base/compare.h"

#define KERNEL_NAME_BYTES 15

PgFilter *pg_filter_new(void)
{
    return g_atomic_rc_box_new0(PgFilter);
}

static int compare_spaces(const void *left, const void *right)
{
    return PG_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void pg_spaces_sort(GArray *spaces)
{
    g_array_sort(spaces, compare_spaces);
    uint32_t *values = (uint32_t *)spaces->data;
    guint count = 0;
    for (guint i = 0; i < spaces->len; i++)
        if (!count || values[count - 1] != values[i])
            values[count++] = values[i];
    g_array_set_size(spaces, count);
}

PgFilter *pg_filter_of_spaces(const uint32_t *spaces, guint count)
{
    if (count == 0)
        return NULL;
    PgFilter *filter = pg_filter_new();
    filter->spaces = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *spaces), spaces, count);
    pg_spaces_sort(filter->spaces);
    for (guint i = 0; i < count; i++)
        filter->space_bits |= pg_space_bit(spaces[i]);
    return filter;
}

PgFilter *pg_filter_with_span(const PgFilter *filter, PgMoment from, PgMoment until)
{
    PgFilter *copy = pg_filter_new();
    *copy = *filter;
    copy->spaces = filter->spaces ? g_array_ref(filter->spaces) : NULL;
    copy->pids = filter->pids ? g_array_ref(filter->pids) : NULL;
    copy->programs = g_strdupv(filter->programs);
    copy->cgroups = g_strdupv(filter->cgroups);
    copy->mappings = g_strdupv(filter->mappings);
    copy->threads = g_strdupv(filter->threads);
    copy->from = pg_moment_copy(from);
    copy->until = pg_moment_copy(until);
    return copy;
}

PgFilter *pg_filter_ref(PgFilter *filter)
{
    return filter ? g_atomic_rc_box_acquire(filter) : NULL;
}

static void clear_filter(void *data)
{
    PgFilter *filter = data;
    g_clear_pointer(&filter->spaces, g_array_unref);
    g_clear_pointer(&filter->pids, g_array_unref);
    g_strfreev(filter->programs);
    g_strfreev(filter->cgroups);
    g_strfreev(filter->mappings);
    g_strfreev(filter->threads);
    g_free(filter->from.mark);
    g_free(filter->until.mark);
}

void pg_filter_unref(PgFilter *filter)
{
    if (filter)
        g_atomic_rc_box_release_full(filter, clear_filter);
}

gboolean pg_filter_has_same_spaces(const PgFilter *one, const PgFilter *other)
{
    const GArray *a = one ? one->spaces : NULL;
    const GArray *b = other ? other->spaces : NULL;
    if (!a || !b)
        return a == b;
    return a->len == b->len && memcmp(a->data, b->data, a->len * sizeof(uint32_t)) == 0;
}

gboolean pg_filter_takes_space(const PgFilter *filter, uint32_t space)
{
    return !filter || !filter->spaces ||
           ((filter->space_bits & pg_space_bit(space)) &&
            g_array_binary_search(filter->spaces, &space, compare_spaces, NULL));
}

gboolean pg_filter_chooses_processes(const PgFilter *filter)
{
    return filter && (filter->spaces || filter->pids || filter->programs || filter->cgroups);
}

static gboolean matches(GStrv patterns, const char *name)
{
    for (; *patterns; patterns++)
        if (g_pattern_match_simple(*patterns, name))
            return TRUE;
    return FALSE;
}

static gboolean matches_path(GStrv patterns, const char *path)
{
    const char *slash = strrchr(path, '/');
    return matches(patterns, path) || (slash && matches(patterns, slash + 1));
}

/* What a cgroup's children do counts towards it, as it does in the kernel's own figures. */
static gboolean matches_cgroup(GStrv patterns, const char *cgroup)
{
    g_autofree char *path = g_strdup(cgroup);
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0')
        if (matches_path(patterns, path) || matches(patterns, path + 1))
            return TRUE;
    return *cgroup && matches(patterns, "/");
}

static gboolean takes_as(const PgFilter *filter, const PgProcess *process, const char *name,
                         const char *cgroup)
{
    gboolean has_pid = !filter->pids;
    for (guint i = 0; !has_pid && i < filter->pids->len; i++)
        has_pid = g_array_index(filter->pids, uint32_t, i) == process->pid;
    return has_pid && pg_filter_takes_space(filter, process->space) &&
           (!filter->programs || matches(filter->programs, name)) &&
           (!filter->cgroups || matches_cgroup(filter->cgroups, cgroup));
}

gboolean pg_filter_takes_process(const PgFilter *filter, const PgProcess *process)
{
    return !pg_filter_chooses_processes(filter) ||
           (process && takes_as(filter, process, pg_process_name(process), process->cgroup));
}

gboolean pg_filter_ever_takes_process(const PgFilter *filter, const PgProcess *process)
{
    gboolean is_taken = pg_filter_takes_process(filter, process);
    for (guint i = 0; !is_taken && process && process->past && i < process->past->len; i++) {
        const PgPastIdentity *past = &g_array_index(process->past, PgPastIdentity, i);
        is_taken = takes_as(filter, process, past->name, past->cgroup);
    }
    return is_taken;
}

gboolean pg_filter_takes_mapping(const PgFilter *filter, const char *name)
{
    return !filter || !filter->mappings || (name && matches_path(filter->mappings, name));
}

/* Returns the tid that an entry of `threads` spells, or 0 if the entry is a name. */
static uint32_t tid_in(const char *entry)
{
    guint64 tid = 0;
    g_ascii_string_to_unsigned(entry, 10, 1, UINT32_MAX, &tid, NULL);
    return tid;
}

gboolean pg_filter_takes_thread(const PgFilter *filter, uint32_t tid, const char *name)
{
    if (!filter || !filter->threads)
        return TRUE;
    for (GStrv entry = filter->threads; tid && *entry; entry++) {
        /* The kernel cuts a longer name, which its user knows whole. */
        gboolean is_cut =
            name && strlen(name) == KERNEL_NAME_BYTES && g_str_has_prefix(*entry, name);
        if (tid_in(*entry) == tid || is_cut || (name && g_pattern_match_simple(*entry, name)))
            return TRUE;
    }
    return FALSE;
}

gboolean pg_filter_names_threads(const PgFilter *filter)
{
    for (GStrv entry = filter ? filter->threads : NULL; entry && *entry; entry++)
        if (!tid_in(*entry))
            return TRUE;
    return FALSE;
}
