#include "probe/ptrace/recorder.h"

#include <sys/wait.h>

#include "lib/base/error.h"
#include "probe/ptrace/tracer.h"

#define INTERVAL_NS (PROBE_DRAIN_INTERVAL_MS * UINT64_C(1000000))

static const char FILES_LIMITATION[] =
    "only the uses of files are recorded; `pagein footprint` shows them";
static const char FUNCTIONS_LIMITATION[] =
    "only each function's first entry is recorded, and only if the "
    "unwind tables list it; no pages or data";

typedef struct {
    ProbeRecorder base;
    PgChild *child;
    ProbeTracer *tracer;
    gboolean is_over; /* The command has ended, and nothing is traced any more. */
} Recorder;

static gboolean is_of_command(pid_t pid, void *processes)
{
    return probe_processes_find(processes, pid) != NULL;
}

static void start(ProbeRecorder *base, ProbeProcesses *processes)
{
    Recorder *recorder = (Recorder *)base;
    recorder->tracer = probe_tracer_new(recorder->child->pid, processes);
    recorder->child->relay->is_of_command = is_of_command;
    recorder->child->relay->data = processes;
}

/* Any other children of ours come from whatever program exec'd us. */
static gboolean traces_any(const ProbeTracer *tracer)
{
    return tracer->wait_status < 0 || g_hash_table_size(tracer->threads) > 0;
}

/*
 * Handles the tracees' stops. The command waits at each stop, so this function stays with it for a
 * whole interval. Returns FALSE once there is nothing left to trace.
 */
static gboolean follow(Recorder *recorder)
{
    sigset_t news;
    sigemptyset(&news);
    sigaddset(&news, SIGCHLD);
    uint64_t due_ns = pg_clock_now_ns() + INTERVAL_NS;
    for (uint64_t now_ns; (now_ns = pg_clock_now_ns()) < due_ns;) {
        int status;
        pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
        if (tid < 0 || (tid == 0 && !traces_any(recorder->tracer)))
            return FALSE;
        if (tid > 0)
            probe_tracer_handle(recorder->tracer, tid, status);
        else
            sigtimedwait(&news, NULL, &(struct timespec){0, (long)(due_ns - now_ns)});
    }
    return TRUE;
}

static void drain(ProbeRecorder *base)
{
    Recorder *recorder = (Recorder *)base;
    ProbeTracer *tracer = recorder->tracer;
    recorder->is_over = !follow(recorder);
    recorder->child->wait_status = tracer->wait_status;
    probe_pin_drop(&tracer->pin);
    /*
     * The shell watches the probe, so the probe stops when the command does. It must not stop
     * earlier, since the command's signal handlers cannot run without their tracer.
     */
    PgRelay *relay = recorder->child->relay;
    if (relay->was_told_to_stop && (tracer->is_stopped || !probe_tracer_follows_command(tracer))) {
        relay->was_told_to_stop = FALSE;
        raise(SIGSTOP);
    }
}

static gboolean follows_any(const ProbeRecorder *base)
{
    return !((const Recorder *)base)->is_over;
}

/* Children that still run lose their breakpoints, and are let go. */
static void stop(ProbeRecorder *base)
{
    Recorder *recorder = (Recorder *)base;
    if (!recorder->is_over && probe_processes_any_runs(recorder->tracer->processes)) {
        probe_processes_note_left_running(recorder->tracer->processes);
        pg_say("the recording is incomplete, since children of the command still run");
    }
    if (!recorder->is_over)
        probe_tracer_release(recorder->tracer);
    while (!recorder->is_over)
        drain(base);
    recorder->child->relay->is_of_command = NULL;
    g_clear_pointer(&recorder->tracer, probe_tracer_free);
}

ProbeRecorder *probe_ptrace_recorder_open(const ProbeRequest *request, GError **error)
{
    if (!probe_tracer_attach(request->pid, error))
        return NULL;
    const int job_control[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    for (size_t i = 0; i < G_N_ELEMENTS(job_control); i++)
        pg_relay_hold(request->child->relay, job_control[i]);

    gboolean only_files = request->trace == PROBE_TRACE_FILES;
    Recorder *recorder = g_new0(Recorder, 1);
    recorder->child = request->child;
    recorder->base =
        (ProbeRecorder){.name = "ptrace",
                        .producer = only_files ? PAGEIN__PRODUCER__PRODUCER_SYSTEM_CALLS
                                               : PAGEIN__PRODUCER__PRODUCER_BREAKPOINTS,
                        .facts = PG_FACT(MAPPINGS) | (only_files ? 0 : PG_FACT(FUNCTION_STARTS)),
                        .limitations = g_ptr_array_new(),
                        .wake_fd = -1,
                        .notes_files = only_files,
                        .is_tracer = TRUE,
                        .start = start,
                        .drain = drain,
                        .stop = stop,
                        .follows_any = follows_any,
                        .free = (void (*)(ProbeRecorder *))g_free};
    g_ptr_array_add(recorder->base.limitations,
                    (char *)(only_files ? FILES_LIMITATION : FUNCTIONS_LIMITATION));
    return &recorder->base;
}
