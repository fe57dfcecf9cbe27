#include "probe/track/neighbours.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/procfs.h"
#include "lib/recording/bytes.h"

/* /proc is read once the machine's anonymous memory has moved by this part of all its memory. */
#define LOOK_PART 64
/* A process is told of once it has moved by this part. */
#define TELL_PART 512
#define STALE_NS UINT64_C(30000000000)

typedef struct {
    char *name; /* It is NULL until the process has been looked at. */
    char *cgroup;
    uint64_t size_bytes;
    uint64_t told_bytes; /* The run has been told of every change up to this size. */
    uint64_t from_ns;    /* The changes that it has not been told of lie between these two times. */
    uint64_t until_ns;
    uint64_t look_count;
    gboolean was_told;
} Neighbour;

struct ProbeNeighbours {
    ProbeProcesses *processes;
    GHashTable *by_pid;
    uint64_t look_count;
    uint64_t look_ns;
    uint64_t asked_ns;
    ProbeMachineMemory memory; /* This is what the machine had at the latest look. */
};

static void neighbour_free(void *data)
{
    Neighbour *neighbour = data;
    g_free(neighbour->name);
    g_free(neighbour->cgroup);
    g_free(neighbour);
}

static GArray *list_pids(void)
{
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    pg_procfs_list_all(pids);
    return pids;
}

ProbeNeighbours *probe_neighbours_new(ProbeProcesses *processes)
{
    ProbeNeighbours *neighbours = g_new(ProbeNeighbours, 1);
    *neighbours =
        (ProbeNeighbours){processes, g_hash_table_new_full(NULL, NULL, NULL, neighbour_free),
                          .asked_ns = processes->output.time_ns};
    /* What these processes have at the first look is not growth, unlike what any later one has. */
    g_autoptr(GArray) pids = list_pids();
    for (guint i = 0; i < pids->len; i++)
        g_hash_table_insert(neighbours->by_pid, GINT_TO_POINTER(g_array_index(pids, pid_t, i)),
                            g_new0(Neighbour, 1));
    return neighbours;
}

void probe_neighbours_free(ProbeNeighbours *neighbours)
{
    g_hash_table_unref(neighbours->by_pid);
    g_free(neighbours);
}

static void resize(ProbeNeighbours *neighbours, Neighbour *neighbour, uint64_t size_bytes)
{
    uint64_t least_bytes = neighbours->memory.total_bytes / TELL_PART;
    if (size_bytes && (uint64_t)ABS((int64_t)(size_bytes - neighbour->size_bytes)) < least_bytes)
        return;
    if (neighbour->size_bytes == neighbour->told_bytes)
        neighbour->from_ns = neighbours->asked_ns;
    neighbour->size_bytes = size_bytes;
    neighbour->until_ns = neighbours->processes->output.time_ns;
}

/* Tells whether a process has not called exec, and so began with its parent's pages. */
static gboolean is_mere_fork(pid_t pid)
{
    const uint64_t forked_without_exec = 0x40; /* PF_FORKNOEXEC */
    g_auto(GStrv) lines = pg_read_lines("/proc/%d/stat", pid);
    const char *after_name = *lines ? strrchr(*lines, ')') : NULL;
    /* The flags follow the parent, the group, the session, the terminal and the terminal's group.
     */
    uint64_t numbers[6] = {0};
    if (after_name)
        pg_parse_numbers(after_name, 10, numbers, G_N_ELEMENTS(numbers));
    return (numbers[5] & forked_without_exec) != 0;
}

static void look_at(ProbeNeighbours *neighbours, pid_t pid)
{
    g_auto(GStrv) lines = pg_read_lines("/proc/%d/status", pid);
    if (!*lines || !g_str_has_prefix(*lines, "Name:\t"))
        return;
    const char *name = *lines + strlen("Name:\t");
    uint64_t size_bytes = pg_number_after(lines, "RssAnon:") << 10;
    Neighbour *neighbour = g_hash_table_lookup(neighbours->by_pid, GINT_TO_POINTER(pid));
    /* After an exec, or once its pid has been used again, it is not the process that was told of.
     */
    if (neighbour && neighbour->was_told && !g_str_equal(neighbour->name, name))
        neighbour = NULL;
    if (!neighbour) {
        const Neighbour *parent = g_hash_table_lookup(
            neighbours->by_pid, GSIZE_TO_POINTER(pg_number_after(lines, "PPid:")));
        neighbour = g_new0(Neighbour, 1);
        if (parent && is_mere_fork(pid))
            neighbour->size_bytes = neighbour->told_bytes = MIN(size_bytes, parent->size_bytes);
        g_hash_table_insert(neighbours->by_pid, GINT_TO_POINTER(pid), neighbour);
    } else if (!neighbour->name) {
        neighbour->size_bytes = neighbour->told_bytes = size_bytes;
    }
    neighbour->look_count = neighbours->look_count;
    if (!neighbour->was_told) {
        g_free(neighbour->name);
        neighbour->name = g_strdup(name);
    }
    resize(neighbours, neighbour, size_bytes);
    if (!neighbour->was_told && neighbour->size_bytes != neighbour->told_bytes) {
        g_free(neighbour->cgroup);
        neighbour->cgroup = pg_procfs_cgroup(pid);
    }
}

static gboolean forget_if_gone(void *pid G_GNUC_UNUSED, void *value, void *data)
{
    ProbeNeighbours *neighbours = data;
    Neighbour *neighbour = value;
    if (neighbour->look_count == neighbours->look_count)
        return FALSE;
    /* The run must still hear of the end of one whose growth it knows. */
    if (neighbour->size_bytes)
        resize(neighbours, neighbour, 0);
    return !neighbour->was_told || !neighbour->told_bytes;
}

void probe_neighbours_look(ProbeNeighbours *neighbours, ProbeMachineMemory memory)
{
    uint64_t now_ns = neighbours->processes->output.time_ns;
    uint64_t change_bytes =
        ABS((int64_t)(memory.anonymous_bytes - neighbours->memory.anonymous_bytes));
    /* One process may grow as another shrinks, so /proc is read now and then in any case. */
    if (change_bytes >= memory.total_bytes / LOOK_PART || now_ns - neighbours->look_ns > STALE_NS) {
        neighbours->memory = memory;
        neighbours->look_count++;
        neighbours->look_ns = now_ns;
        g_autoptr(GArray) pids = list_pids();
        for (guint i = 0; i < pids->len; i++) {
            pid_t pid = g_array_index(pids, pid_t, i);
            if (pid != getpid() && !probe_processes_find(neighbours->processes, pid))
                look_at(neighbours, pid);
        }
        g_hash_table_foreach_remove(neighbours->by_pid, forget_if_gone, neighbours);
    }
    neighbours->asked_ns = now_ns;
}

void probe_neighbours_send(ProbeNeighbours *neighbours)
{
    GHashTableIter each;
    void *pid;
    void *value;
    for (g_hash_table_iter_init(&each, neighbours->by_pid);
         g_hash_table_iter_next(&each, &pid, &value);) {
        Neighbour *neighbour = value;
        if (neighbour->size_bytes == neighbour->told_bytes ||
            (!neighbour->was_told && neighbour->size_bytes < neighbour->told_bytes))
            continue;
        Pagein__Neighbour note = PAGEIN__NEIGHBOUR__INIT;
        note.pid = GPOINTER_TO_UINT(pid);
        note.name = pg_bytes_of(neighbour->name);
        note.cgroup = pg_bytes_of(neighbour->cgroup);
        note.from_ns = neighbour->from_ns;
        note.until_ns = neighbour->until_ns;
        note.grown_bytes = (int64_t)(neighbour->size_bytes - neighbour->told_bytes);
        pg_write_note(&neighbours->processes->output.notes, 0,
                      PG_NOTE_OF(NEIGHBOUR, neighbour, &note));
        neighbour->told_bytes = neighbour->size_bytes;
        neighbour->was_told = TRUE;
    }
}
