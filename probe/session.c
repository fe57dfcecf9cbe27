#include "session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "stream/bytes.h"
#include "stream/command_signals.h"
#include "stream/error.h"

#define DRAIN_INTERVAL_MS 10
#define PRIORITY (-10)

typedef struct {
    const ProbeSession *session;
    ProbeRequest request;
    ProbeChild child;
    int process_fd; /* of --pid, or -1 */
    sigset_t old_mask;
    int signal_fd;
    int wait_status; /* the command's, or -1 */
} Running;

/* For a command, the signals that it is likely to be sent; otherwise those that ask us to stop. */
static void take_signals(Running *running)
{
    sigset_t signals = pg_command_signals();
    if (!running->child.pid) {
        sigemptyset(&signals);
        sigaddset(&signals, SIGINT);
        sigaddset(&signals, SIGTERM);
        struct sigaction old;
        if (sigaction(SIGHUP, NULL, &old) == 0 && old.sa_handler != SIG_IGN) /* as under nohup */
            sigaddset(&signals, SIGHUP);
    }
    sigprocmask(SIG_BLOCK, &signals, &running->old_mask);
    running->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* Returns whether the recording is over. */
static gboolean read_signals(Running *running)
{
    pid_t child = running->child.pid;
    gboolean over = FALSE;
    for (struct signalfd_siginfo info; read(running->signal_fd, &info, sizeof info) > 0;) {
        int status;
        if (!child) {
            over = TRUE;
        } else if (running->wait_status >= 0) {
            continue;
        } else if (info.ssi_signo == SIGCHLD) {
            if ((over = waitpid(child, &status, WNOHANG) == child))
                running->wait_status = status;
        } else if (pg_command_missed_signal((int)info.ssi_signo, info.ssi_code,
                                            (pid_t)info.ssi_pid == child)) {
            kill(child, (int)info.ssi_signo);
        }
    }
    return over;
}

/* The probe is needed most when memory is short. Whatever of this is refused, it does without. */
static void stand_firm(void)
{
    setpriority(PRIO_PROCESS, 0, MIN(PRIORITY, getpriority(PRIO_PROCESS, 0)));
    /* Not MCL_FUTURE: that would pin the pages of the binaries that are read for names. */
    mlockall(MCL_CURRENT | MCL_ONFAULT);
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        G_GNUC_UNUSED ssize_t written = write(fd, "-900", 4);
        close(fd);
    }
}

static gboolean notes_files(const Running *running, const ProbeRecorder *recorder)
{
    return running->request.files && recorder->mode != PROBE_MODE_PERF;
}

static PgProducer *start_run(const Running *running, const ProbeRecorder *recorder, GError **error)
{
    const ProbeSession *session = running->session;
    g_auto(GStrv) attached = running->request.target == PROBE_TARGET_PROCESS
                                 ? probe_procfs_command(running->request.pid)
                                 : NULL;
    const char *const *command = attached ? (const char *const *)attached : session->command;
    g_autofree char *directory = g_get_current_dir();
    g_autofree ProtobufCBinaryData *limitations =
        g_new(ProtobufCBinaryData, recorder->limitations->len);
    for (guint i = 0; i < recorder->limitations->len; i++)
        limitations[i] = pg_bytes_of(g_ptr_array_index(recorder->limitations, i));

    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    g_autofree ProtobufCBinaryData *words = pg_bytes_of_command(command, &header.n_command);
    header.producer = recorder->mode == PROBE_MODE_PERF ? PAGEIN__PRODUCER__PRODUCER_PERF
                                                        : PAGEIN__PRODUCER__PRODUCER_EBPF;
    header.facts = recorder->facts;
    header.command = words;
    header.directory = pg_bytes_of(directory);
    header.label = pg_bytes_of(session->label);
    header.stack_depth = running->request.stack_depth;
    header.names_omitted = !session->read_binaries;
    header.file_uses = notes_files(running, recorder);
    header.n_limitations = recorder->limitations->len;
    header.limitations = limitations;
    return pg_producer_new(&header, &session->delivery, error);
}

static void drain_until_over(Running *running, ProbeRecorder *recorder, ProbeProcesses *processes)
{
    struct pollfd waits[] = {{running->signal_fd, POLLIN, 0},
                             {running->process_fd, POLLIN, 0},
                             {recorder->wake_fd, POLLIN, 0}};
    for (int wait_ms = 0;;) {
        poll(waits, G_N_ELEMENTS(waits), wait_ms);
        if ((waits[0].revents && read_signals(running)) || waits[1].revents)
            return;
        uint64_t start_ns = pg_clock_now_ns();
        recorder->drain(recorder);
        probe_processes_tick(processes);
        uint64_t spent_ms = (pg_clock_now_ns() - start_ns) / 1000000;
        wait_ms = DRAIN_INTERVAL_MS - (int)MIN(spent_ms, DRAIN_INTERVAL_MS);
    }
}

/* Returns whether all of the run was delivered. */
static gboolean record(Running *running, ProbeRecorder *recorder, PgProducer *producer)
{
    if (recorder->mode != PROBE_MODE_PERF)
        stand_firm();
    ProbeProcesses *processes = probe_processes_new(producer, running->session->read_binaries);
    processes->awaited_pid = running->child.pid;
    processes->awaited_command = running->session->command;
    if (notes_files(running, recorder))
        processes->file_notes = pg_file_notes_new(producer, running->session->delivery.path);
    recorder->start(recorder, processes);
    if (running->child.pid)
        probe_child_release(&running->child);
    else
        pg_say("recording with %s; stop with Ctrl-C", probe_mode_name(recorder->mode));

    drain_until_over(running, recorder, processes);
    recorder->stop(recorder);
    ProbeProcess *command = probe_processes_find(processes, running->child.pid);
    if (command)
        probe_processes_end(processes, command, running->wait_status);
    if (processes->output.lost_count)
        pg_say("%" PRIu64
               " events were lost, and the recording says where; a larger --buffer may help",
               processes->output.lost_count);
    probe_processes_free(processes);

    /* From here, a signal ends the wait for a collector. */
    read_signals(running);
    sigprocmask(SIG_SETMASK, &running->old_mask, NULL);
    return pg_producer_finish(producer);
}

static gboolean find_target(Running *running, GError **error)
{
    ProbeRequest *request = &running->request;
    if (request->target == PROBE_TARGET_COMMAND) {
        if (!probe_child_fork(&running->child, running->session->command, error))
            return FALSE;
        request->pid = running->child.pid;
    } else if (request->target == PROBE_TARGET_PROCESS) {
        pid_t leader = (pid_t)probe_procfs_status(request->pid, "Tgid:");
        request->pid = leader ? leader : request->pid;
        running->process_fd = syscall(SYS_pidfd_open, request->pid, 0);
        if (running->process_fd < 0)
            return pg_fail(error, PG_ERROR_IO, "cannot follow process %d: %s", request->pid,
                           g_strerror(errno));
    }
    return TRUE;
}

/* A zombie can be opened, and loading the programs takes a moment. */
static gboolean check_alive(const Running *running, GError **error)
{
    return poll(&(struct pollfd){running->process_fd, POLLIN, 0}, 1, 0) <= 0 ||
           pg_fail(error, PG_ERROR_IO,
                   "cannot follow process %d: it has ended; to record a short program from its "
                   "start, give it as -- COMMAND",
                   running->request.pid);
}

int probe_session_run(const ProbeSession *session, GError **error)
{
    /* Before the output is opened, so that a mistyped command costs no earlier recording. */
    int status = session->request.target == PROBE_TARGET_COMMAND
                     ? probe_child_check(session->command[0])
                     : 0;
    Running running = {
        .session = session, .request = session->request, .process_fd = -1, .wait_status = -1};
    if (status != 0 || !find_target(&running, error))
        return status;
    take_signals(&running);
    g_autoptr(ProbeRecorder) recorder = probe_recorder_open(&running.request, error);
    PgProducer *producer =
        recorder && check_alive(&running, error) ? start_run(&running, recorder, error) : NULL;
    if (!producer) {
        if (running.child.pid)
            probe_child_cancel(&running.child);
        return 1;
    }
    gboolean delivered = record(&running, recorder, producer);
    if (running.child.pid)
        status = pg_command_status(running.wait_status);
    return status != 0 ? status : !delivered;
}
