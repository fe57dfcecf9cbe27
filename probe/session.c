#include "session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "stream/bytes.h"
#include "stream/command_signals.h"
#include "stream/error.h"
#include "title.h"

#define DRAIN_INTERVAL_MS 10
#define PRIORITY (-10)

typedef struct {
    const ProbeSession *session;
    ProbeRequest request;
    ProbeChild child;
    int ends_fd;         /* tells when a process of --pid ends; -1 for other targets */
    guint running_count; /* of those processes */
    sigset_t old_mask;
    int signal_fd;
    gboolean was_told_to_end; /* while the command ran */
    int wait_status;          /* the command's, or -1 */
    uint64_t notice_ns;       /* when the command's children have outlived it for long */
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

gboolean probe_signal_asks_to_end(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

/* Returns whether a signal has ended the recording. */
static gboolean read_signals(Running *running)
{
    pid_t child = running->child.pid;
    gboolean command_ran = child && running->wait_status < 0;
    gboolean over = FALSE;
    for (struct signalfd_siginfo info; read(running->signal_fd, &info, sizeof info) > 0;) {
        int number = (int)info.ssi_signo;
        if (number == SIGCHLD)
            continue;
        if (!command_ran) {
            over |= number != SIGWINCH;
            continue;
        }
        running->was_told_to_end |= probe_signal_asks_to_end(number);
        if (pg_command_missed_signal(number, info.ssi_code, (pid_t)info.ssi_pid == child))
            kill(child, number);
    }
    int status;
    if (command_ran && waitpid(child, &status, WNOHANG) == child) {
        running->wait_status = status;
        running->notice_ns = pg_clock_now_ns() + PROBE_QUIET_WAIT_NS;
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

/* A run of one running process is known by that process's command. NULL for any other run. */
static GStrv read_attached_command(const ProbeRequest *request)
{
    if (request->target != PROBE_TARGET_PROCESS || request->pids->len != 1)
        return NULL;
    pid_t pid = g_array_index(request->pids, pid_t, 0);
    GStrv command = probe_procfs_command(pid);
    g_autofree char *kernel_name = probe_procfs_kernel_name(pid);
    g_free(probe_title_tidy(command, kernel_name));
    return command;
}

static PgProducer *start_run(const Running *running, const ProbeRecorder *recorder, GError **error)
{
    const ProbeSession *session = running->session;
    g_auto(GStrv) attached = read_attached_command(&running->request);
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
    header.names_omitted = !session->request.read_binaries;
    header.file_uses = notes_files(running, recorder);
    header.n_limitations = recorder->limitations->len;
    header.limitations = limitations;
    return pg_producer_new(&header, &session->delivery, error);
}

/* Returns the pid of a process of --pid that has ended since the last call, or 0. */
static pid_t take_ended(Running *running)
{
    struct epoll_event end;
    if (running->ends_fd < 0 || epoll_wait(running->ends_fd, &end, 1, 0) != 1)
        return 0;
    running->running_count--;
    return (pid_t)end.data.u32;
}

/* Call it once the command has ended. Returns whether to wait on for its children. */
static gboolean awaits_children(Running *running, ProbeRecorder *recorder,
                                ProbeProcesses *processes)
{
    /* A process may have forked just before it ended, which only the next records tell. */
    gboolean any_runs = probe_processes_any_runs(processes);
    uint32_t last_space = processes->last_space;
    recorder->drain(recorder);
    if (!any_runs && processes->last_space == last_space)
        return FALSE;
    if (pg_clock_now_ns() < running->notice_ns)
        return TRUE;
    if (running->was_told_to_end)
        return FALSE;
    pg_say(PROBE_CHILDREN_NOTICE);
    running->notice_ns = UINT64_MAX;
    return TRUE;
}

static void drain_until_over(Running *running, ProbeRecorder *recorder, ProbeProcesses *processes)
{
    struct pollfd waits[] = {{running->signal_fd, POLLIN, 0},
                             {running->ends_fd, POLLIN, 0},
                             {recorder->wake_fd, POLLIN, 0}};
    for (int wait_ms = 0;;) {
        poll(waits, G_N_ELEMENTS(waits), wait_ms);
        gboolean command_ran = running->wait_status < 0;
        if ((waits[0].revents && read_signals(running)) ||
            (waits[1].revents && take_ended(running) && running->running_count == 0))
            return;
        uint64_t start_ns = pg_clock_now_ns();
        recorder->drain(recorder);
        if (running->wait_status >= 0) {
            ProbeProcess *command = probe_processes_find(processes, running->child.pid);
            if (command_ran && command && recorder->mode == PROBE_MODE_PERF)
                probe_processes_end(processes, command, running->wait_status);
            if (!awaits_children(running, recorder, processes))
                return;
        }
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
    ProbeProcesses *processes =
        probe_processes_new(producer, running->session->request.read_binaries);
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
    if (running->child.pid && probe_processes_any_runs(processes))
        probe_processes_note_left_running(processes);
    probe_output_say_losses(&processes->output);
    probe_files_say_unread(processes->files);
    probe_processes_free(processes);

    /* From here, a signal ends the wait for a collector. */
    read_signals(running);
    sigprocmask(SIG_SETMASK, &running->old_mask, NULL);
    return pg_producer_finish(producer);
}

/* `*pid` may be that of a thread, and becomes that of its process. */
static gboolean watch_process(Running *running, pid_t *pid, GError **error)
{
    *pid = (pid_t)probe_procfs_status(*pid, "Tgid:") ?: *pid;
    int fd = syscall(SYS_pidfd_open, *pid, 0);
    struct epoll_event end = {.events = EPOLLIN | EPOLLONESHOT, .data.u32 = *pid};
    if (fd < 0 || epoll_ctl(running->ends_fd, EPOLL_CTL_ADD, fd, &end) != 0)
        return pg_fail(error, PG_ERROR_IO, "cannot follow process %d: %s", *pid, g_strerror(errno));
    running->running_count++;
    return TRUE;
}

static gboolean find_target(Running *running, GError **error)
{
    ProbeRequest *request = &running->request;
    if (request->target == PROBE_TARGET_COMMAND &&
        !probe_child_fork(&running->child, running->session->command,
                          running->session->takes_stdout, error))
        return FALSE;
    request->pid = running->child.pid;
    /* Each CPU and each process of --pid takes descriptors. The command keeps the old limit. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (request->target != PROBE_TARGET_PROCESS)
        return TRUE;

    running->ends_fd = epoll_create1(EPOLL_CLOEXEC);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = request->pids->len; i-- > 0;) {
        pid_t *pid = &g_array_index(request->pids, pid_t, i);
        if (!watch_process(running, pid, error))
            return FALSE;
        if (!g_hash_table_add(seen, GINT_TO_POINTER(*pid)))
            g_array_remove_index(request->pids, i);
    }
    return TRUE;
}

/* A zombie can be opened, and loading the programs takes a moment. */
static gboolean check_alive(Running *running, GError **error)
{
    pid_t pid = take_ended(running);
    return !pid || pg_fail(error, PG_ERROR_IO,
                           "cannot follow process %d: it has ended; to record a short program from "
                           "its start, give it as -- COMMAND",
                           pid);
}

int probe_session_run(const ProbeSession *session, GError **error)
{
    /* Before the output is opened, so that a mistyped command costs no earlier recording. */
    int status = session->request.target == PROBE_TARGET_COMMAND
                     ? probe_child_check(session->command[0])
                     : 0;
    Running running = {
        .session = session, .request = session->request, .ends_fd = -1, .wait_status = -1};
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
