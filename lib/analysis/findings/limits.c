#include "lib/analysis/findings/limits.h"

#include "lib/analysis/findings/account.h"
#include "lib/base/compare.h"
#include "lib/recording/bytes.h"

/* A state is sent only when it has changed, and the probe looks at least this often. */
#define LAG_NS (2 * PG_SECOND_NS)
#define MAX_CGROUP_DEPTH 64

struct PgLimits {
    PgNames *names;
    GHashTable *histories; /* Each is a GArray of PgMemoryState, by its interned cgroup. */
};

PgLimits *pg_limits_new(PgNames *names)
{
    PgLimits *limits = g_new(PgLimits, 1);
    *limits = (PgLimits){
        names, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref)};
    return limits;
}

void pg_limits_free(PgLimits *limits)
{
    g_hash_table_unref(limits->histories);
    g_free(limits);
}

void pg_limits_observe(PgLimits *limits, const Pagein__MemoryState *note, uint64_t time_ns)
{
    g_autofree char *cgroup = pg_bytes_dup(note->cgroup);
    GArray *history = g_hash_table_lookup(limits->histories, cgroup);
    if (!history) {
        history = g_array_new(FALSE, FALSE, sizeof(PgMemoryState));
        g_hash_table_insert(limits->histories, (char *)pg_names_intern(limits->names, cgroup),
                            history);
    }
    /* Taking 1 from a limit of 0 gives PG_NO_LIMIT. */
    PgMemoryState state = {time_ns,
                           note->max_bytes_plus_1 - 1,
                           note->high_bytes_plus_1 - 1,
                           note->max_count,
                           note->high_count,
                           note->has_pressure,
                           note->some_ns,
                           note->full_ns,
                           note->shared_bytes};
    g_array_append_val(history, state);
}

/* Gives the indices of the states that enclose a span most closely. */
static void enclose(const GArray *history, uint64_t from_ns, uint64_t until_ns, size_t *first,
                    size_t *last)
{
    const PgMemoryState *states = (const PgMemoryState *)history->data;
    *first = PG_FIRST_WHERE(i, history->len, states[i].time_ns > from_ns);
    *first -= *first > 0;
    *last = PG_FIRST_WHERE(i, history->len, states[i].time_ns >= until_ns);
    if (*last == history->len || (*last > 0 && states[*last].time_ns - until_ns > LAG_NS))
        --*last;
    *last = MAX(*first, *last);
}

gboolean pg_limits_around(const PgLimits *limits, const char *cgroup, uint64_t from_ns,
                          uint64_t until_ns, PgMemoryState *before, PgMemoryState *after)
{
    const GArray *history = g_hash_table_lookup(limits->histories, cgroup);
    if (!history)
        return FALSE;
    size_t first;
    size_t last;
    enclose(history, from_ns, until_ns, &first, &last);
    *before = g_array_index(history, PgMemoryState, first);
    *after = g_array_index(history, PgMemoryState, last);
    return TRUE;
}

static PgLimit limit_in(const char *cgroup, const GArray *history, uint64_t from_ns,
                        uint64_t until_ns)
{
    const PgMemoryState *states = (const PgMemoryState *)history->data;
    size_t first;
    size_t last;
    enclose(history, pg_since(LAG_NS, from_ns), until_ns, &first, &last);
    if (states[first].time_ns > until_ns + MIN(LAG_NS, UINT64_MAX - until_ns))
        return (PgLimit){0};
    /* A cgroup that was first seen during the span may have reached its limit just before. */
    PgMemoryState before = states[first].time_ns > from_ns ? (PgMemoryState){0} : states[first];
    uint64_t max_count = pg_since(before.max_count, states[last].max_count);
    uint64_t high_count = pg_since(before.high_count, states[last].high_count);

    PgLimit limit = {.size_bytes = PG_NO_LIMIT, .reached_count = MAX(max_count, high_count)};
    gboolean was_lowered = FALSE;
    for (size_t i = first; i <= last; i++) {
        gboolean is_high = max_count || high_count ? high_count >= max_count
                                                   : states[i].high_bytes <= states[i].max_bytes;
        uint64_t size_bytes = is_high ? states[i].high_bytes : states[i].max_bytes;
        if (size_bytes >= limit.size_bytes)
            continue;
        was_lowered = i > first;
        limit.setting = is_high ? "memory.high" : "memory.max";
        limit.size_bytes = size_bytes;
        limit.set_ns = was_lowered ? states[i].time_ns : 0;
    }
    limit.cgroup = limit.setting && (limit.reached_count || was_lowered) ? cgroup : NULL;
    return limit;
}

PgLimit pg_limits_above(const PgLimits *limits, const char *cgroup, uint64_t from_ns,
                        uint64_t until_ns)
{
    g_autofree char *path = g_strdup(cgroup);
    for (int depth = 0; *path == '/' && depth < MAX_CGROUP_DEPTH; depth++) {
        void *key;
        void *history;
        PgLimit limit = g_hash_table_lookup_extended(limits->histories, path, &key, &history)
                            ? limit_in(key, history, from_ns, until_ns)
                            : (PgLimit){0};
        if (limit.cgroup || !path[1])
            return limit;
        char *slash = strrchr(path, '/');
        slash[slash == path] = 0;
    }
    return (PgLimit){0};
}

PgLimit pg_limits_only(const PgLimits *limits, uint64_t from_ns, uint64_t until_ns)
{
    PgLimit only = {0};
    GHashTableIter each;
    void *cgroup;
    void *history;
    for (g_hash_table_iter_init(&each, limits->histories);
         g_hash_table_iter_next(&each, &cgroup, &history);) {
        PgLimit limit = limit_in(cgroup, history, from_ns, until_ns);
        if (limit.cgroup && only.cgroup)
            return (PgLimit){0};
        only = limit.cgroup ? limit : only;
    }
    return only;
}
