#include "probe/ebpf/pressure.h"

#include <string.h>

#include "lib/base/procfs.h"
#include "lib/recording/bytes.h"
#include "probe/ebpf/file_keys.h"
#include "probe/track/neighbours.h"

#define ROUND_NS UINT64_C(500000000)
/* The run hears of its neighbours until this long after it last suffered from reclaim. */
#define AFTERMATH_NS UINT64_C(15000000000)
#define SAMPLES_PER_MEMORY 4096
#define MIN_SAMPLE_PAGES 256

G_STATIC_ASSERT((int)PROBE_STALL_READ == PG_STALL(READ));

struct ProbePressure {
    ProbeProcesses *processes;
    ProbeState *state;
    ProbeMemoryStates *states;
    ProbeNeighbours *neighbours; /* It is NULL if the run has every process, or cannot see all. */
    ProbeMachineMemory memory;
    uint64_t round_ns;
    uint64_t suffered_ns;
};

PgFacts probe_pressure_facts(void)
{
    return (probe_memory_states_have_limits() ? PG_FACT(LIMITS) : 0) |
           (pg_procfs_shows_all() ? PG_FACT(NEIGHBOURS) : 0);
}

ProbePressure *probe_pressure_new(const ProbeRequest *request, ProbeProcesses *processes,
                                  ProbeState *state)
{
    ProbePressure *pressure = g_new(ProbePressure, 1);
    *pressure = (ProbePressure){
        .processes = processes, .state = state, .states = probe_memory_states_new(processes)};
    if (request->target != PROBE_TARGET_MACHINE && pg_procfs_shows_all())
        pressure->neighbours = probe_neighbours_new(processes);
    return pressure;
}

void probe_pressure_free(ProbePressure *pressure)
{
    g_clear_pointer(&pressure->neighbours, probe_neighbours_free);
    probe_memory_states_free(pressure->states);
    g_free(pressure);
}

static void take_round(ProbePressure *pressure)
{
    uint64_t now_ns = pressure->processes->output.time_ns;
    gboolean is_first = !pressure->round_ns;
    pressure->round_ns = now_ns;
    pressure->memory = probe_memory_states_send(pressure->states);
    /* Reading all of /proc can wait, so that a short command does not. */
    if (!pressure->neighbours || is_first)
        return;
    probe_neighbours_look(pressure->neighbours, pressure->memory);
    if (pressure->suffered_ns && now_ns - pressure->suffered_ns < AFTERMATH_NS)
        probe_neighbours_send(pressure->neighbours);
    else
        pressure->state->neighbour_sample_pages = 0;
}

void probe_pressure_tick(ProbePressure *pressure, gboolean is_last)
{
    if (is_last && !pressure->state->neighbour_sample_pages)
        probe_memory_states_send(pressure->states);
    else if (is_last || pressure->processes->output.time_ns >= pressure->round_ns + ROUND_NS)
        take_round(pressure);
}

static void suffer(ProbePressure *pressure)
{
    pressure->suffered_ns = pressure->processes->output.time_ns;
    if (!pressure->neighbours || pressure->state->neighbour_sample_pages)
        return;
    pressure->state->neighbour_sample_pages = MAX(
        (pressure->memory.total_bytes >> PROBE_PAGE_SHIFT) / SAMPLES_PER_MEMORY, MIN_SAMPLE_PAGES);
    take_round(pressure);
}

void probe_pressure_see_eviction(ProbePressure *pressure, const ProbeProcess *process,
                                 ProbeReason reason)
{
    if (reason == PROBE_REASON_KSWAPD || reason == PROBE_REASON_DIRECT_RECLAIM)
        suffer(pressure);
    else if (reason == PROBE_REASON_CGROUP_LIMIT && process)
        probe_memory_states_watch(pressure->states, process->cgroup);
}

void probe_pressure_read_stall(ProbePressure *pressure, const ProbeProcess *process,
                               const ProbeStall *stall, uint32_t count)
{
    if (stall->kind == PROBE_STALL_RECLAIM)
        suffer(pressure);
    else if (stall->kind == PROBE_STALL_CGROUP_RECLAIM)
        probe_memory_states_watch(pressure->states, process->cgroup);
    g_autofree char *holder_name = g_strndup(stall->holder_name, sizeof stall->holder_name);
    Pagein__Stall note = PAGEIN__STALL__INIT;
    note.kind = (Pagein__StallKind)stall->kind;
    note.tid = stall->head.tid;
    note.duration_ns = stall->duration_ns;
    note.in_fault = stall->in_fault;
    note.frame = stall->frame;
    note.file = probe_file_id_of(pressure->processes->files, stall->file, stall->file_page);
    note.file_page = stall->file_page;
    note.count = count;
    note.holder_pid = stall->holder_pid;
    note.holder_tid = stall->holder_tid;
    note.holder_name = pg_bytes_of(holder_name);
    pg_write_note(&pressure->processes->output.notes, process->space,
                  PG_NOTE_OF(STALL, stall, &note));
}

void probe_pressure_read_kill(ProbePressure *pressure, const ProbeProcess *process,
                              const ProbeKill *kill, const char *cgroup)
{
    /* A reader looks at a kill at once, so all that may explain it must come first. */
    if (!kill->by_cgroup)
        suffer(pressure);
    take_round(pressure);
    if (pressure->neighbours)
        probe_neighbours_send(pressure->neighbours);
    Pagein__Kill note = PAGEIN__KILL__INIT;
    note.resident_bytes = kill->resident_pages << PROBE_PAGE_SHIFT;
    if (kill->by_cgroup) {
        note.cgroup = pg_bytes_of(cgroup);
        note.limit_bytes = kill->limit_pages << PROBE_PAGE_SHIFT;
    }
    pg_write_note(&pressure->processes->output.notes, process->space,
                  PG_NOTE_OF(KILL, kill, &note));
}

void probe_pressure_read_neighbour(ProbePressure *pressure, const ProbeNeighbour *neighbour,
                                   const char *cgroup, uint32_t file)
{
    ProbeOutput *output = &pressure->processes->output;
    g_autofree char *name = g_strndup(neighbour->name, sizeof neighbour->name);
    Pagein__Neighbour note = PAGEIN__NEIGHBOUR__INIT;
    note.pid = neighbour->file.head.pid;
    note.name = pg_bytes_of(name);
    note.cgroup = pg_bytes_of(cgroup);
    note.from_ns = note.until_ns = output->time_ns;
    *(neighbour->is_dropped ? &note.dropped_bytes : &note.filled_bytes) = neighbour->page_count
                                                                          << PROBE_PAGE_SHIFT;
    note.file = file;
    note.writes = neighbour->is_written;
    pg_write_note(&output->notes, 0, PG_NOTE_OF(NEIGHBOUR, neighbour, &note));
}
