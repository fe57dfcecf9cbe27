#include "probe/track/memory_states.h"

#include <string.h>

#include "lib/base/procfs.h"
#include "lib/recording/bytes.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
/* A cgroup is watched for this many rounds after the last of the run's processes has left it. */
#define LINGER_ROUNDS 4
/*
 * A light run reads a cgroup in one of this many rounds, unless its limit has made it reclaim
 * within the rounds of the second figure.
 */
#define CALM_ROUNDS 20
#define TROUBLED_ROUNDS 60
/* Shared memory is always changing a little, so it counts in this many steps of the whole. */
#define SHARED_STEPS 128

typedef struct {
    Pagein__MemoryState sent;
    gboolean is_sent;
    uint64_t wanted_round;
    uint64_t due_round;
    uint64_t calm_round; /* From this round on, the cgroup counts as calm. */
} Watch;

struct ProbeMemoryStates {
    ProbeProcesses *processes;
    gboolean has_limits;
    uint64_t round;
    Watch machine;
    GHashTable *cgroups; /* Watch, by the cgroup's path */
};

gboolean probe_memory_states_have_limits(void)
{
    g_auto(GStrv) lines = pg_read_lines(CGROUP_ROOT "/cgroup.controllers");
    return *lines && strstr(*lines, "memory");
}

ProbeMemoryStates *probe_memory_states_new(ProbeProcesses *processes)
{
    ProbeMemoryStates *states = g_new(ProbeMemoryStates, 1);
    *states = (ProbeMemoryStates){
        .processes = processes,
        .has_limits = probe_memory_states_have_limits(),
        .cgroups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return states;
}

void probe_memory_states_free(ProbeMemoryStates *states)
{
    g_hash_table_unref(states->cgroups);
    g_free(states);
}

static uint64_t total_ns_of(const char *line)
{
    const char *total = line ? strstr(line, "total=") : NULL;
    return total ? g_ascii_strtoull(total + strlen("total="), NULL, 10) * 1000 : 0;
}

static void take_pressure(Pagein__MemoryState *state, GStrv lines)
{
    state->has_pressure = *lines != NULL;
    state->some_ns = total_ns_of(lines[0]);
    state->full_ns = total_ns_of(lines[0] ? lines[1] : NULL);
    g_strfreev(lines);
}

static void send_if_changed(ProbeMemoryStates *states, Watch *watch, const char *cgroup,
                            Pagein__MemoryState state)
{
    const Pagein__MemoryState *sent = &watch->sent;
    if (watch->is_sent && sent->max_bytes_plus_1 == state.max_bytes_plus_1 &&
        sent->high_bytes_plus_1 == state.high_bytes_plus_1 && sent->max_count == state.max_count &&
        sent->high_count == state.high_count && sent->some_ns == state.some_ns &&
        sent->shared_bytes == state.shared_bytes)
        return;
    watch->sent = state;
    watch->is_sent = TRUE;
    state.cgroup = pg_bytes_of(cgroup);
    pg_write_note(&states->processes->output.notes, 0,
                  PG_NOTE_OF(MEMORY_STATE, memory_state, &state));
}

/* Reads a limit as MemoryState spells it. Returns FALSE if the cgroup has no such file. */
static gboolean read_limit(const char *cgroup, const char *name, uint64_t *bytes_plus_1)
{
    g_auto(GStrv) lines = pg_read_lines(CGROUP_ROOT "%s/%s", cgroup, name);
    if (*lines && pg_parse_numbers(*lines, 10, bytes_plus_1, 1))
        ++*bytes_plus_1;
    return *lines != NULL;
}

static void send_cgroup(ProbeMemoryStates *states, const char *cgroup, Watch *watch)
{
    gboolean is_calm = states->processes->is_light && states->round >= watch->calm_round;
    watch->due_round = states->round + (is_calm ? CALM_ROUNDS : 1);
    Pagein__MemoryState state = PAGEIN__MEMORY_STATE__INIT;
    if (!read_limit(cgroup, "memory.max", &state.max_bytes_plus_1) ||
        !read_limit(cgroup, "memory.high", &state.high_bytes_plus_1))
        return;
    /* Once a cgroup has had a limit, its counts go on being read, so that they never fall. */
    if (state.max_bytes_plus_1 || state.high_bytes_plus_1 || watch->sent.max_count ||
        watch->sent.high_count || watch->sent.has_pressure) {
        g_auto(GStrv) events = pg_read_lines(CGROUP_ROOT "%s/memory.events.local", cgroup);
        if (!*events)
            return;
        state.max_count = pg_number_after(events, "max ");
        state.high_count = pg_number_after(events, "high ");
        take_pressure(&state, pg_read_lines(CGROUP_ROOT "%s/memory.pressure", cgroup));
    }
    send_if_changed(states, watch, cgroup, state);
}

static void watch_cgroup(ProbeMemoryStates *states, const char *cgroup, gboolean is_troubled)
{
    if (!states->has_limits || !cgroup || *cgroup != '/')
        return;
    Watch *watch = g_hash_table_lookup(states->cgroups, cgroup);
    uint64_t calm_round = is_troubled ? states->round + TROUBLED_ROUNDS : 0;
    if (watch && watch->wanted_round == states->round && watch->calm_round >= calm_round)
        return;
    gboolean is_stale = !watch || (is_troubled && watch->due_round > states->round + 1);
    if (!watch)
        g_hash_table_insert(states->cgroups, g_strdup(cgroup), watch = g_new0(Watch, 1));
    watch->calm_round = MAX(watch->calm_round, calm_round);
    watch->wanted_round = states->round;
    if (is_stale)
        send_cgroup(states, cgroup, watch);
    g_autofree char *parent = g_path_get_dirname(cgroup);
    watch_cgroup(states, parent, is_troubled);
}

void probe_memory_states_watch(ProbeMemoryStates *states, const char *cgroup)
{
    watch_cgroup(states, cgroup, TRUE);
}

static ProbeMachineMemory send_machine(ProbeMemoryStates *states)
{
    g_auto(GStrv) lines = pg_read_lines("/proc/meminfo");
    ProbeMachineMemory memory = {.total_bytes = pg_number_after(lines, "MemTotal:") << 10,
                                 .anonymous_bytes = pg_number_after(lines, "AnonPages:") << 10,
                                 .shared_bytes = pg_number_after(lines, "Shmem:") << 10};
    Pagein__MemoryState state = PAGEIN__MEMORY_STATE__INIT;
    take_pressure(&state, pg_read_lines("/proc/pressure/memory"));
    state.shared_bytes = states->machine.sent.shared_bytes;
    if (!states->machine.is_sent ||
        (uint64_t)ABS((int64_t)(memory.shared_bytes - state.shared_bytes)) >
            memory.total_bytes / SHARED_STEPS)
        state.shared_bytes = memory.shared_bytes;
    send_if_changed(states, &states->machine, NULL, state);
    return memory;
}

ProbeMachineMemory probe_memory_states_send(ProbeMemoryStates *states)
{
    GHashTableIter each;
    void *cgroup;
    void *value;
    states->round++;
    for (g_hash_table_iter_init(&each, states->cgroups);
         g_hash_table_iter_next(&each, &cgroup, &value);) {
        if (states->round >= ((Watch *)value)->due_round)
            send_cgroup(states, cgroup, value);
        if (states->round - ((Watch *)value)->wanted_round > LINGER_ROUNDS)
            g_hash_table_iter_remove(&each);
    }
    for (g_hash_table_iter_init(&each, states->processes->by_pid);
         g_hash_table_iter_next(&each, NULL, &value);)
        watch_cgroup(states, ((ProbeProcess *)value)->cgroup, FALSE);
    return send_machine(states);
}
