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
    gboolean has_missed_states;
};

PgLimits *pg_limits_new(PgNames *names)
{
    PgLimits *limits = g_new(PgLimits, 1);
    *limits = (PgLimits){
        names, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref),
        FALSE};
    return limits;
}

void pg_limits_free(PgLimits *limits)
{
    g_hash_table_unref(limits->histories);
    g_free(limits);
}

void pg_limits_miss_states(PgLimits *limits)
{
    limits->has_missed_states = TRUE;
}

const char *pg_limits_observe(PgLimits *limits, const Pagein__MemoryState *note, uint64_t time_ns)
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
    /* Nothing tells how much of the first counts is recent, so the later ones count from them. */
    if (!history->len && limits->has_missed_states) {
        g_array_append_val(history, state);
        g_array_index(history, PgMemoryState, 0).time_ns = 0;
    }
    const PgMemoryState *last =
        history->len ? &g_array_index(history, PgMemoryState, history->len - 1) : &state;
    gboolean has_changed =
        last->max_bytes != state.max_bytes || last->high_bytes != state.high_bytes;
    g_array_append_val(history, state);
    return has_changed ? pg_names_intern(limits->names, cgroup) : NULL;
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

uint64_t pg_limits_shared_growth(const PgLimits *limits, uint64_t from_ns, uint64_t until_ns)
{
    const GArray *history = g_hash_table_lookup(limits->histories, "");
    if (!history)
        return 0;
    size_t first;
    size_t last;
    enclose(history, from_ns, until_ns, &first, &last);
    uint64_t least_bytes = UINT64_MAX;
    uint64_t growth_bytes = 0;
    for (size_t i = first; i <= last; i++) {
        uint64_t size_bytes = g_array_index(history, PgMemoryState, i).shared_bytes;
        least_bytes = MIN(least_bytes, size_bytes);
        growth_bytes = MAX(growth_bytes, size_bytes - least_bytes);
    }
    return growth_bytes;
}

/* The two limits of a cgroup, so that one piece of code can treat both. */
typedef enum {
    HIGH,
    MAX,
    SETTING_COUNT
} Setting;

static uint64_t size_of(const PgMemoryState *state, Setting setting)
{
    return setting == HIGH ? state->high_bytes : state->max_bytes;
}

/* Returns how often a limit was reached between the state before `index` and that one. */
static uint64_t reached_count_at(const PgMemoryState *states, size_t index, Setting setting)
{
    uint64_t count = setting == HIGH ? states[index].high_count : states[index].max_count;
    uint64_t before = !index            ? 0
                      : setting == HIGH ? states[index - 1].high_count
                                        : states[index - 1].max_count;
    /* The count starts again if the cgroup is removed and made anew. */
    return count < before ? count : count - before;
}

/* Returns the limit that was reached most often during a span, or else one that was lowered. */
static PgLimit limit_in(const char *cgroup, const GArray *history, uint64_t from_ns,
                        uint64_t until_ns)
{
    const PgMemoryState *states = (const PgMemoryState *)history->data;
    size_t first =
        PG_FIRST_WHERE(i, history->len, states[i].time_ns >= pg_since(LAG_NS / 2, from_ns));
    PgLimit best = {0};
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        PgLimit limit = {0};
        for (size_t i = first; i < history->len && pg_since(until_ns, states[i].time_ns) <= LAG_NS;
             i++) {
            uint64_t size_bytes = size_of(&states[i], setting);
            if (!limit.cgroup || size_bytes != limit.size_bytes) {
                gboolean is_lowered = i > 0 && size_bytes < size_of(&states[i - 1], setting) &&
                                      pg_since(from_ns, states[i].time_ns) <= LAG_NS;
                limit = (PgLimit){cgroup, setting == HIGH ? "memory.high" : "memory.max",
                                  size_bytes, is_lowered ? states[i].time_ns : 0, 0};
            }
            /* The counts in a cgroup's first state may be from long before. */
            if (i > 0 || states[i].time_ns >= from_ns)
                limit.reached_count += reached_count_at(states, i, setting);
            if (size_bytes != PG_NO_LIMIT &&
                (limit.reached_count > best.reached_count || (!best.cgroup && limit.set_ns)))
                best = limit;
        }
    }
    return best;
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
