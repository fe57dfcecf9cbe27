#include "functions_session.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "functions_tracer.h"
#include "stream/bytes.h"
#include "stream/command_signals.h"
#include "stream/error.h"

#define TICK_NS 20000000

static const char FILES_LIMITATION[] = "only the uses of files are recorded; `pagein footprint` "
                                       "shows them";
static const char LIMITATION[] = "only each function's first entry is recorded, and only if the "
                                 "unwind tables list it; no pages or data";

typedef struct {
    ProbeTracer *tracer;
    sigset_t signals;
    gboolean was_told_to_stop;
    gboolean was_told_to_end; /* while the command ran */
    uint64_t notice_ns;       /* when to say that children still run; 0: not yet known */
} Loop;

static PgProducer *start_run(const ProbeSession *session, GError **error)
{
    g_autofree char *directory = g_get_current_dir();
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    g_autofree ProtobufCBinaryData *words =
        pg_bytes_of_command(session->command, &header.n_command);
    ProtobufCBinaryData limitation =
        pg_bytes_of(session->only_files ? FILES_LIMITATION : LIMITATION);
    header.producer = session->only_files ? PAGEIN__PRODUCER__PRODUCER_SYSTEM_CALLS
                                          : PAGEIN__PRODUCER__PRODUCER_BREAKPOINTS;
    header.file_uses = session->only_files;
    header.command = words;
    header.directory = pg_bytes_of(directory);
    header.label = pg_bytes_of(session->label);
    header.names_omitted = !session->request.read_binaries;
    header.n_limitations = 1;
    header.limitations = &limitation;
    return pg_producer_new(&header, &session->delivery, error);
}

static void take_signals(sigset_t *signals, sigset_t *old_mask)
{
    const int numbers[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    *signals = pg_command_signals();
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(signals, numbers[i]);
    sigprocmask(SIG_BLOCK, signals, old_mask);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static void leave_children(ProbeTracer *tracer)
{
    if (tracer->is_releasing)
        return;
    if (probe_processes_any_runs(tracer->processes)) {
        probe_processes_note_left_running(tracer->processes);
        pg_say("the recording is incomplete, since children of the command still run");
    }
    probe_tracer_release(tracer);
}

static void on_signal(Loop *loop, const siginfo_t *info)
{
    ProbeTracer *tracer = loop->tracer;
    int number = info->si_signo;
    gboolean is_job_control = number >= SIGCONT && number <= SIGTTOU;
    if (is_job_control)
        loop->was_told_to_stop = number != SIGCONT;
    gboolean reached_only_us = pg_command_missed_signal(
        number, info->si_code, probe_processes_find(tracer->processes, info->si_pid) != NULL);
    loop->was_told_to_end |= probe_signal_asks_to_end(number);
    if (tracer->wait_status < 0 && reached_only_us)
        kill(tracer->command_pid, number);
    else if (tracer->wait_status >= 0 && !is_job_control && number != SIGWINCH)
        leave_children(tracer);
}

static void attend(Loop *loop, long wait_ns)
{
    const ProbeTracer *tracer = loop->tracer;
    siginfo_t info;
    if (sigtimedwait(&loop->signals, &info, &(struct timespec){0, wait_ns}) > 0 &&
        info.si_signo != SIGCHLD)
        on_signal(loop, &info);
    probe_processes_tick(tracer->processes);
    /* The shell watches us, so we stop with the command; not before, since its handlers need us. */
    if (loop->was_told_to_stop && (tracer->is_stopped || !probe_tracer_follows_command(tracer))) {
        loop->was_told_to_stop = FALSE;
        raise(SIGSTOP);
    }
    if (tracer->wait_status >= 0 && !loop->notice_ns) {
        loop->notice_ns = pg_clock_now_ns() + PROBE_QUIET_WAIT_NS;
    } else if (loop->notice_ns && pg_clock_now_ns() > loop->notice_ns) {
        if (loop->was_told_to_end)
            leave_children(loop->tracer);
        else
            pg_say(PROBE_CHILDREN_NOTICE);
        loop->notice_ns = UINT64_MAX;
    }
}

static void follow(Loop *loop)
{
    for (uint64_t tick_ns = 0;;) {
        int status;
        pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
        /* What is left then are children of whatever program exec'd us. */
        if (tid < 0 || (tid == 0 && loop->tracer->wait_status >= 0 &&
                        g_hash_table_size(loop->tracer->threads) == 0))
            return;
        if (tid > 0)
            probe_tracer_handle(loop->tracer, tid, status);
        uint64_t now_ns = pg_clock_now_ns();
        gboolean is_due = now_ns - tick_ns >= TICK_NS;
        if (is_due) {
            probe_pin_drop(&loop->tracer->pin);
            tick_ns = now_ns;
        }
        if (tid == 0 || is_due)
            attend(loop, tid ? 0 : TICK_NS);
    }
}

/* On a thread, since it waits for an exec that a stop of the child's can hold up. */
static void *release_child(void *child)
{
    probe_child_release(child);
    return NULL;
}

int probe_functions_run(const ProbeSession *session, GError **error)
{
    ProbeChild child;
    int status = probe_child_check(session->command[0]);
    if (status != 0 || !probe_child_fork(&child, session->command, session->takes_stdout, error))
        return status;
    Loop loop = {0};
    sigset_t old_mask;
    take_signals(&loop.signals, &old_mask);
    PgProducer *producer = probe_tracer_attach(child.pid, error) ? start_run(session, error) : NULL;
    if (!producer) {
        kill(child.pid, SIGKILL);
        probe_child_cancel(&child);
        return 1;
    }
    /* Each living process takes a descriptor. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    ProbeProcesses *processes = probe_processes_new(producer, session->request.read_binaries);
    processes->awaited_pid = child.pid;
    processes->awaited_command = session->command;
    if (session->only_files)
        processes->file_notes = pg_file_notes_new(producer, session->delivery.path);
    loop.tracer = probe_tracer_new(child.pid, processes);
    GThread *releaser = g_thread_new("release", release_child, &child);
    follow(&loop);
    g_thread_join(releaser);
    status = loop.tracer->wait_status;
    probe_tracer_free(loop.tracer);
    probe_processes_free(processes);

    /* From here, a signal ends the wait for a collector. */
    while (sigtimedwait(&loop.signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    gboolean delivered = pg_producer_finish(producer);
    status = pg_command_status(status);
    return status != 0 ? status : !delivered;
}
