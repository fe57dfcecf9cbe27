#include "probe/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/recording/bytes.h"
#include "preload/launch/environment.h"
#include "probe/track/mark_switches.h"
#include "probe/track/title.h"

/*
 * Children that outlive the command are recorded to their end. The user is told so once they have
 * outlived it by this long.
 */
#define QUIET_WAIT_NS UINT64_C(2000000000)
/* Ids have 32 bits, and this leaves more of them than a turn can use. */
#define MOST_IDS UINT32_C(4000000000)

typedef struct {
    const ProbeSession *session;
    ProbeRequest request;
    PgRelay relay;
    PgChild child; /* Its pid is 0 unless a command is recorded. */
    /* This is readable when a process of --pid ends. It is -1 for other targets. */
    int ends_fd;
    guint running_count; /* the number of processes of --pid that still run */
    uint64_t notice_ns;  /* when to tell the user that children have outlived the command */
} Running;

/*
 * A run that attaches to a single process is known by that process's command. Returns the command
 * as a new array, or NULL for any other run.
 */
static GStrv read_attached_command(const ProbeRequest *request)
{
    if (request->target != PROBE_TARGET_PROCESS || request->pids->len != 1)
        return NULL;
    pid_t pid = g_array_index(request->pids, pid_t, 0);
    GStrv command = pg_procfs_command(pid);
    g_autofree char *kernel_name = pg_procfs_kernel_name(pid);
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
    header.producer = recorder->producer;
    header.facts = recorder->facts | (running->request.stack_depth ? PG_FACT(STACK_ENDS) : 0) |
                   (recorder->notes_files ? PG_FACT(FIRST_READS) : 0);
    header.command = words;
    header.directory = pg_bytes_of(directory);
    header.label = pg_bytes_of(session->label);
    header.stack_depth = running->request.stack_depth;
    header.sample_interval_ns = running->request.sample_interval_ns;
    header.names_omitted = !session->request.read_binaries;
    header.file_uses = recorder->notes_files;
    header.n_limitations = recorder->limitations->len;
    header.limitations = limitations;
    PgProducerOptions delivery = session->delivery;
    delivery.is_own_command = !attached && running->request.target != PROBE_TARGET_COMMAND;
    return pg_producer_new(&header, &delivery, error);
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

static gboolean follows_any(ProbeRecorder *recorder, ProbeProcesses *processes)
{
    if (recorder->follows_any)
        return recorder->follows_any(recorder);
    /* A process may have forked just before it ended, which only the next records tell. */
    gboolean any_runs = probe_processes_any_runs(processes);
    uint32_t last_space = processes->last_space;
    recorder->drain(recorder);
    return any_runs || processes->last_space != last_space;
}

/* Call it once the command has ended. Returns whether to wait on for its children. */
static gboolean awaits_children(Running *running, ProbeRecorder *recorder,
                                ProbeProcesses *processes)
{
    running->notice_ns = running->notice_ns ?: pg_clock_now_ns() + QUIET_WAIT_NS;
    if (!follows_any(recorder, processes))
        return FALSE;
    if (pg_clock_now_ns() < running->notice_ns)
        return TRUE;
    if (running->relay.interruption)
        return FALSE;
    pg_say(
        "the command has exited, but its children still run; Ctrl-C ends the recording, and lets "
        "them go on");
    running->notice_ns = UINT64_MAX;
    return TRUE;
}

/* Signals belong to the command while it runs. Returns whether one has ended the recording. */
static gboolean take_signals(Running *running, const ProbeRecorder *recorder)
{
    PgChild *child = &running->child;
    if (!child->pid || child->wait_status >= 0)
        return pg_relay_pass_on(&running->relay, 0);
    if (recorder->is_tracer)
        pg_relay_pass_on(&running->relay, child->pid);
    else
        pg_child_runs(child);
    return FALSE;
}

static gboolean is_out_of_ids(const ProbeProcesses *processes)
{
    return processes->last_space > MOST_IDS || probe_files_last_id(processes->files) > MOST_IDS ||
           pg_stack_ids_last(processes->stacks) > MOST_IDS;
}

static void drain_until_over(Running *running, ProbeRecorder *recorder, ProbeProcesses *processes)
{
    struct pollfd waits[] = {{running->relay.fd, POLLIN, 0},
                             {running->ends_fd, POLLIN, 0},
                             {recorder->wake_fd, POLLIN, 0}};
    for (int wait_ms = 0;;) {
        poll(waits, G_N_ELEMENTS(waits), wait_ms);
        if ((waits[0].revents && take_signals(running, recorder)) ||
            (waits[1].revents && take_ended(running) && running->running_count == 0))
            return;
        uint64_t start_ns = pg_clock_now_ns();
        recorder->drain(recorder);
        if (running->child.wait_status >= 0 && !awaits_children(running, recorder, processes))
            return;
        if (!running->child.pid && is_out_of_ids(processes))
            return;
        probe_processes_tick(processes);
        uint64_t spent_ms = (pg_clock_now_ns() - start_ns) / 1000000;
        uint64_t turn_ms = recorder->turn_ms ?: PROBE_DRAIN_INTERVAL_MS;
        wait_ms = (int)(turn_ms - MIN(spent_ms, turn_ms));
    }
}

/* Returns whether all of the run was recorded and delivered. */
static gboolean record(Running *running, ProbeRecorder *recorder, PgProducer *producer)
{
    PgChild *child = &running->child;
    ProbeProcesses *processes =
        probe_processes_new(producer, running->request.read_binaries, running->request.is_light);
    processes->awaited_pid = child->pid;
    processes->awaited_command = running->session->command;
    if (recorder->notes_files)
        processes->file_notes = pg_file_notes_new(producer, running->session->delivery.path);
    recorder->start(recorder, processes);
    if (child->pid)
        pg_child_release(child);
    else
        pg_say("recording with %s; stop with Ctrl-C", recorder->name);
    drain_until_over(running, recorder, processes);
    recorder->stop(recorder);

    g_autoptr(GError) failure = NULL;
    if (child->pid && !pg_child_finish(child, &failure))
        pg_say("%s", failure->message);
    ProbeProcess *command = probe_processes_find(processes, child->pid);
    if (command)
        probe_processes_end(processes, command, child->wait_status);
    probe_processes_leave(processes);
    if (!recorder->is_tracer) {
        if (child->pid && probe_processes_any_runs(processes))
            probe_processes_note_left_running(processes);
        probe_output_say_losses(&processes->output);
        probe_files_say_unread(processes->files);
    }
    gboolean is_full = is_out_of_ids(processes);
    if (is_full)
        pg_say(
            "the run has 4 billion programs, files or stacks, and can hold no more; start another");
    probe_processes_free(processes);
    /* From here, a signal ends the wait for a collector. */
    pg_relay_end(&running->relay);
    return pg_producer_finish(producer) && !is_full;
}

/*
 * Watches for the end of a process. If `*pid` names a thread, it is changed to the process's pid.
 */
static gboolean watch_process(Running *running, pid_t *pid, GError **error)
{
    *pid = (pid_t)pg_procfs_status(*pid, "Tgid:") ?: *pid;
    int fd = syscall(SYS_pidfd_open, *pid, 0);
    struct epoll_event end = {.events = EPOLLIN | EPOLLONESHOT, .data.u32 = *pid};
    if (fd < 0 || epoll_ctl(running->ends_fd, EPOLL_CTL_ADD, fd, &end) != 0)
        return pg_fail(error, PG_ERROR_IO, "cannot follow process %d: %s", *pid, g_strerror(errno));
    running->running_count++;
    return TRUE;
}

/* The command's own process calls this, just before its exec. */
static void prepare_command(const void *request)
{
    probe_mark_switches_ask_descendants(NULL);
    /* The library must come before an allocator that the user preloads. */
    if (((const ProbeRequest *)request)->follows_heap)
        preload_add("heap", PRELOAD_FIRST);
}

static gboolean find_target(Running *running, GError **error)
{
    ProbeRequest *request = &running->request;
    if (request->follows_heap && !preload_check("heap", error)) {
        g_prefix_error(error, "--heap needs its library: ");
        return FALSE;
    }
    /* The command is forked early, so that it inherits nothing of the recorder's. */
    PgChildPlan plan = {running->session->command,
                        &running->relay,
                        .fds[STDOUT_FILENO] = running->session->takes_stdout ? STDERR_FILENO : 0,
                        .waits = TRUE,
                        .prepare = prepare_command,
                        .data = request};
    if (request->target == PROBE_TARGET_COMMAND && !pg_child_start(&running->child, &plan, error))
        return FALSE;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    request->child = &running->child;
    request->pid = running->child.pid;
    /*
     * Each CPU and each process that is followed takes descriptors. The command has been forked
     * already, so it keeps the old limit.
     */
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

/*
 * Fails if a process of --pid has ended already. Opening it did not prove it alive: a zombie can be
 * opened too, and loading the eBPF programs has taken a moment since.
 */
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
    /*
     * The command is checked before the output is opened, so that a mistyped command does not
     * destroy an earlier recording.
     */
    gboolean has_command = session->request.target == PROBE_TARGET_COMMAND;
    int status = has_command ? pg_command_check(session->command[0]) : 0;
    if (status != 0)
        return status;
    Running running = {
        .session = session, .request = session->request, .child.wait_status = -1, .ends_fd = -1};
    pg_relay_begin(&running.relay, has_command);
    if (!find_target(&running, error))
        return 1;

    g_autoptr(ProbeRecorder) recorder = probe_recorder_open(&running.request, error);
    PgProducer *producer =
        recorder && check_alive(&running, error) ? start_run(&running, recorder, error) : NULL;
    if (!producer) {
        if (running.child.pid)
            pg_child_cancel(&running.child);
        return 1;
    }
    gboolean delivered = record(&running, recorder, producer);
    if (running.child.pid)
        status = pg_command_status(running.child.wait_status);
    return status != 0 ? status : !delivered;
}
