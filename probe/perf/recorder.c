#include "probe/perf/recorder.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "probe/perf/backlog.h"
#include "probe/perf/records.h"
#include "probe/perf/stack_feed.h"
#include "probe/stacks/pythons.h"
#include "probe/track/events.h"
#include "probe/track/mappings.h"

#define NICENESS 5
#define LONGEST_TITLE_PAUSE_NS UINT64_C(100000000)

static const char *const LIMITATIONS[] = {
    "The causes of faults are missing; eBPF, which needs root, tells them.",
    "Frames, latencies, swapping and the page cache are missing, and reads look like writes.",
    "Faults that the kernel takes inside system calls are missing.",
    "Unmapping and the exit status of children are missing.",
    "A block that mremap moves in a process's last 10 ms can pass for a file that was there.",
    "Uses of files are missing, but for mappings; --files records them.",
};

typedef struct {
    ProbeRecorder base;
    ProbeRequest request;
    ProbeRings *rings;
    ProbePerfStacks stacks; /* Its rings and `unwinder` are NULL unless stacks are recorded. */
    ProbeUnwinder *unwinder;
    ProbeBacklog *backlog;
    ProbeCatcher *catcher;
    ProbeProcesses *processes;
    gboolean has_ended_command;
} Recorder;

/*
 * Perf events do not tell of titles, so /proc is read now and then while a process faults. A child
 * takes its title soon after its fork.
 */
static void follow_title(ProbeProcesses *processes, ProbeProcess *process)
{
    if (processes->output.time_ns < process->next_title_ns)
        return;
    uint64_t now_ns = pg_clock_now_ns();
    uint64_t age_ns = pg_clock_wall_ns(now_ns) - process->start_wall_ns;
    process->next_title_ns = now_ns + MIN(age_ns / 2, LONGEST_TITLE_PAUSE_NS);
    probe_processes_read_title(processes, process);
}

static void read_sample(Recorder *recorder, const ProbeSample *sample)
{
    ProbeProcess *process = probe_processes_adopt(recorder->processes, (pid_t)sample->pid);
    if (!process)
        return;
    follow_title(recorder->processes, process);
    PgEvent event = {.tid = sample->tid, .address = sample->address, .ip = sample->ip};
    if (sample->address == sample->ip)
        event.access = PG_ACCESS(EXEC);
    probe_mappings_at(recorder->processes, process, event.address);
    probe_events_set_code(recorder->processes, process, &event,
                          probe_perf_stack_ticket(recorder->rings, sample));
    gboolean is_major = probe_rings_is_major(recorder->rings, sample);
    probe_events_send(recorder->processes, process, is_major ? PG_KIND(MAJOR) : PG_KIND(MINOR),
                      event, 1);
    uint64_t size_bytes = probe_rings_page_bytes(recorder->rings, sample);
    if (size_bytes > (uint64_t)getpagesize())
        probe_events_send(recorder->processes, process, PG_KIND(MAP),
                          (PgEvent){.address = event.address & -size_bytes},
                          size_bytes / getpagesize());
}

/*
 * The record of an exec has only the program's name. /proc has the arguments, unless the process
 * has ended or become another program.
 */
static void complete_command(ProbeProcesses *processes, ProbeProcess *process)
{
    g_autofree char *name = pg_procfs_kernel_name(process->pid);
    if (!name || g_strcmp0(name, process->command[0]) != 0)
        return;
    GStrv command = pg_procfs_command(process->pid);
    if (command) {
        probe_processes_see_arguments(processes, process, g_strdupv(command));
        probe_processes_update(processes, process, command, NULL);
    }
}

/*
 * If a process gains rights in exec, the kernel takes its perf events away before it maps anything.
 */
static void report_privileged(ProbeProcesses *processes, const ProbeProcess *process)
{
    g_autofree char *name = pg_printable(process->kernel_name);
    g_autofree char *cause = g_strdup_printf(
        "perf events cannot follow process %d (%s) into a program that is set-user-id, has file "
        "capabilities or is not readable; record it as root with --mode fentry, or with --pid",
        process->pid, name);
    probe_output_loss(&processes->output, cause);
}

static void read_task(Recorder *recorder, const ProbeTaskRecord *task)
{
    ProbeProcesses *processes = recorder->processes;
    gboolean is_new_process =
        task->header.type == PERF_RECORD_FORK && task->pid != task->parent_pid;
    if (is_new_process) {
        const ProbeProcess *parent = probe_processes_find(processes, (pid_t)task->parent_pid);
        if (parent)
            probe_processes_fork(processes, (pid_t)task->pid, parent, NULL, FALSE);
    }
    probe_perf_note(processes, &task->header);
    if (is_new_process)
        return;
    ProbeProcess *process = probe_processes_find(processes, (pid_t)task->pid);
    if (!process)
        return;
    process->thread_count += task->header.type == PERF_RECORD_FORK ? 1 : -1;
    if (process->thread_count == 0 && process->is_in_exec && !process->layout.program &&
        !probe_rings_have_dropped(recorder->rings))
        report_privileged(processes, process);
    /* The command ends in drain(), which knows its status. */
    if (process->thread_count == 0 && process->pid != recorder->request.pid)
        probe_processes_end(processes, process, -1);
}

static void read_note(Recorder *recorder, const struct perf_event_header *record)
{
    gboolean has_begun = !recorder->processes->awaited_pid;
    ProbeProcess *process = probe_perf_note(recorder->processes, record);
    if (process && has_begun)
        complete_command(recorder->processes, process);
}

static void read_record(const struct perf_event_header *record, uint64_t time_ns G_GNUC_UNUSED,
                        void *data)
{
    Recorder *recorder = data;
    if (record->type == PERF_RECORD_SAMPLE)
        read_sample(recorder, (const ProbeSample *)record);
    else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
        read_task(recorder, (const ProbeTaskRecord *)record);
    else if (record->type == PERF_RECORD_LOST)
        probe_rings_report_loss(recorder->rings, record, &recorder->processes->output);
    else
        read_note(recorder, record);
}

static void start(ProbeRecorder *base, ProbeProcesses *processes)
{
    Recorder *recorder = (Recorder *)base;
    recorder->processes = processes;
    recorder->stacks.faults = recorder->backlog = probe_backlog_new(recorder->rings, processes);
    if (recorder->request.read_binaries)
        processes->catcher = recorder->catcher =
            probe_catcher_new(&recorder->request, NULL, (ProbeCodeListener){0});
    if (!recorder->stacks.rings)
        return;
    processes->code_listener = probe_python_apology();
    processes->unwinder = recorder->unwinder =
        probe_unwinder_new(processes, recorder->request.stack_depth,
                           probe_perf_stack_feed(&recorder->stacks), (ProbePupil){0});
    /* The threads that empty the rings have no more priority than this one, unless it gives way. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
}

static void drain(ProbeRecorder *base)
{
    Recorder *recorder = (Recorder *)base;
    uint64_t now_ns = pg_clock_now_ns();
    probe_backlog_drain(recorder->backlog, read_record, recorder);
    /* No record has the command's status, so it ends once its parent has learnt that. */
    int wait_status = recorder->request.child->wait_status;
    ProbeProcess *command = wait_status < 0 || recorder->has_ended_command
                                ? NULL
                                : probe_processes_find(recorder->processes, recorder->request.pid);
    if (command)
        probe_processes_end(recorder->processes, command, wait_status);
    recorder->has_ended_command = wait_status >= 0;
    if (recorder->catcher)
        probe_catcher_expire(recorder->catcher, now_ns);
}

static void stop(ProbeRecorder *base)
{
    Recorder *recorder = (Recorder *)base;
    probe_rings_disable(recorder->rings);
    drain(base);
    g_clear_pointer(&recorder->backlog, probe_backlog_free);
    probe_rings_report_last_loss(recorder->rings, &recorder->processes->output);
    if (recorder->unwinder)
        probe_unwinder_say_losses(recorder->unwinder, probe_rings_advice(recorder->stacks.rings));
}

static void free_recorder(ProbeRecorder *base)
{
    Recorder *recorder = (Recorder *)base;
    g_clear_pointer(&recorder->catcher, probe_catcher_free);
    g_clear_pointer(&recorder->backlog, probe_backlog_free);
    g_clear_pointer(&recorder->unwinder, probe_unwinder_free);
    g_clear_pointer(&recorder->stacks.rings, probe_rings_free);
    probe_rings_free(recorder->rings);
    g_free(recorder);
}

ProbeRecorder *probe_perf_recorder_open(const ProbeRequest *request, GError **error)
{
    if (request->target != PROBE_TARGET_COMMAND) {
        pg_fail(error, PG_ERROR_USAGE,
                "--mode perf records only a command; --all, --pid and --cgroup need eBPF");
        return NULL;
    }
    ProbeRings *rings = probe_rings_open(request, PROBE_RINGS_OF_FAULTS, error);
    if (!rings)
        return NULL;
    ProbeRings *stack_rings =
        request->stack_depth ? probe_rings_open(request, PROBE_RINGS_OF_STACKS, error) : NULL;
    if (request->stack_depth && !stack_rings) {
        probe_rings_free(rings);
        return NULL;
    }
    Recorder *recorder = g_new0(Recorder, 1);
    recorder->stacks.rings = stack_rings;
    recorder->base =
        (ProbeRecorder){.name = probe_mode_name(PROBE_MODE_PERF),
                        .producer = PAGEIN__PRODUCER__PRODUCER_PERF,
                        .facts = PG_FACTS_OF_PERF | PG_FACT(THREAD_NAMES) |
                                 (probe_rings_have_page_sizes(rings) ? PG_FACT(PAGE_SIZES) : 0),
                        .limitations = g_ptr_array_new(),
                        .wake_fd = probe_rings_wake_fd(rings),
                        .start = start,
                        .drain = drain,
                        .stop = stop,
                        .free = free_recorder};
    recorder->request = *request;
    recorder->rings = rings;
    for (size_t i = 0; i < G_N_ELEMENTS(LIMITATIONS); i++)
        g_ptr_array_add(recorder->base.limitations, (char *)LIMITATIONS[i]);
    return &recorder->base;
}
