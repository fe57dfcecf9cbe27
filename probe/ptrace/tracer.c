#include "probe/ptrace/tracer.h"

#include <errno.h>
#include <linux/sched.h>
#include <sys/wait.h>

#include "lib/base/error.h"
#include "probe/ptrace/obstacles.h"
#include "probe/ptrace/turns.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define CODE_SEGMENT_32 0x23
#define OPTIONS                                                                                    \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |       \
     PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL)

static void free_thread(void *data)
{
    ProbeThread *thread = data;
    ProbeGroup *group = thread->group;
    if (group->trap_taker == thread)
        group->trap_taker = NULL;
    g_ptr_array_remove_fast(group->threads, thread);
    g_free(thread);
    if (group->threads->len)
        return;
    probe_code_unref(group->code);
    g_ptr_array_unref(group->threads);
    g_free(group);
}

/* Returns a new group without threads, which takes the caller's reference to `code`. */
static ProbeGroup *new_group(pid_t pid, ProbeCode *code)
{
    return g_memdup2(&(ProbeGroup){.pid = pid, .threads = g_ptr_array_new(), .code = code},
                     sizeof(ProbeGroup));
}

static ProbeThread *add_thread(ProbeTracer *tracer, pid_t tid, ProbeGroup *group)
{
    ProbeThread *thread = g_memdup2(&(ProbeThread){.tid = tid, .group = group}, sizeof *thread);
    g_ptr_array_add(group->threads, thread);
    g_hash_table_insert(tracer->threads, GINT_TO_POINTER(tid), thread);
    return thread;
}

static ProbeThread *find_thread(const ProbeTracer *tracer, pid_t tid)
{
    return g_hash_table_lookup(tracer->threads, GINT_TO_POINTER(tid));
}

gboolean probe_tracer_attach(pid_t child, GError **error)
{
    if (!pg_procfs_is_ours())
        return pg_fail(error, PG_ERROR_FAILED,
                       "--functions and --files need the /proc of this pid namespace; mount it");
    return ptrace(PTRACE_SEIZE, child, 0L, (long)OPTIONS) == 0 ||
           pg_fail(error, PG_ERROR_IO,
                   "cannot trace the command: %s; allow ptrace of one's own children "
                   "(kernel.yama.ptrace_scope below 2, and no other tracer)",
                   g_strerror(errno));
}

ProbeTracer *probe_tracer_new(pid_t child, ProbeProcesses *processes)
{
    ProbeTracer *tracer = g_new(ProbeTracer, 1);
    *tracer = (ProbeTracer){
        .command_pid = child,
        .wait_status = -1,
        .processes = processes,
        .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
        .early = g_hash_table_new(NULL, NULL),
        .told_causes = g_hash_table_new(NULL, NULL),
        .known_sites = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    add_thread(tracer, child, new_group(child, probe_code_new(child, tracer->known_sites, TRUE)));
    /* From this stop on we see its system calls, and so the program that it is about to run. */
    ptrace(PTRACE_INTERRUPT, child, 0L, 0L);
    return tracer;
}

void probe_tracer_free(ProbeTracer *tracer)
{
    g_hash_table_unref(tracer->threads);
    g_hash_table_unref(tracer->early);
    g_hash_table_unref(tracer->told_causes);
    g_hash_table_unref(tracer->known_sites);
    g_slist_free(tracer->waiting);
    g_free(tracer);
}

/* Notes a loss in the run, and tells the user once. `cause` is static. */
static void lose(ProbeTracer *tracer, const char *cause)
{
    ProbeProcesses *processes = tracer->processes;
    if (g_hash_table_add(tracer->told_causes, (void *)cause))
        pg_say("%s; its later %s are not recorded", cause,
               processes->file_notes ? "files" : "functions");
    if (processes->file_notes)
        pg_file_notes_add_gap(processes->file_notes, cause);
    else
        probe_output_loss(&processes->output, cause);
}

static void report_closed_memory(ProbeTracer *tracer, pid_t pid, int number)
{
    ProbeProcesses *processes = tracer->processes;
    g_autofree char *cause =
        g_strdup_printf("cannot open /proc/%d/mem: %s", pid, g_strerror(number));
    pg_say("the %s of process %d are not recorded: %s%s",
           processes->file_notes ? "files" : "functions", pid, cause,
           number == EACCES ? "; make its program readable, or record as root with CAP_SYS_PTRACE"
                            : "");
    /* Each path that cannot be read gets a note of its own. */
    if (!processes->file_notes)
        probe_output_loss(&processes->output, cause);
}

static ProbeThread *on_exec(ProbeTracer *tracer, ProbeGroup *group)
{
    ProbeProcesses *processes = tracer->processes;
    pid_t pid = group->pid;
    gboolean ignores_trap =
        probe_trap_is_in(pid, "SigIgn:") ||
        probe_trap_handler(&group->trap_action, group->is_32_bit) == (uintptr_t)SIG_IGN;
    group->trap_action = (ProbeTrapAction){.wide = {(uintptr_t)(ignores_trap ? SIG_IGN : SIG_DFL)}};
    group->is_32_bit =
        ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user_regs_struct, cs), 0L) == CODE_SEGMENT_32;
    group->vfork_parent = 0;

    /* A thread that execs takes the pid of its leader, and is never heard of under its own. */
    unsigned long former = pid;
    ptrace(PTRACE_GETEVENTMSG, pid, 0L, &former);
    ProbeThread *thread = add_thread(tracer, pid, group);
    if ((pid_t)former != pid)
        g_hash_table_remove(tracer->threads, GINT_TO_POINTER(former));

    ProbeProcess *process = probe_processes_exec(processes, pid, pg_procfs_command(pid));
    process->word_bits = group->is_32_bit ? 32 : 64;
    probe_processes_update(processes, process, NULL, NULL);
    probe_code_unref(group->code);
    group->code =
        probe_code_new(pid, tracer->known_sites, group->is_leaving || processes->file_notes);
    ProbeTracee tracee = probe_thread_tracee(thread, processes);
    if (group->code->open_error)
        report_closed_memory(tracer, pid, group->code->open_error);
    else if (!processes->file_notes)
        probe_code_add_program(group->code, &tracee);
    if (processes->file_notes)
        probe_file_steps_on_exec(&tracee, group->is_32_bit);
    return thread;
}

static ProbeGroup *fork_group(ProbeTracer *tracer, const ProbeThread *maker, pid_t pid)
{
    const ProbeGroup *parent = maker->group;
    uint64_t flags = probe_call_clone_flags(&maker->call, parent->code->memory_fd);
    ProbeGroup *group = new_group(pid, flags & CLONE_VM ? probe_code_ref(parent->code)
                                                        : probe_code_fork(parent->code, pid));
    group->is_32_bit = parent->is_32_bit;
    group->is_leaving = tracer->is_releasing;
    group->vfork_parent = flags & CLONE_VM && flags & CLONE_VFORK ? maker->tid : 0;
    if (!(flags & CLONE_CLEAR_SIGHAND) ||
        probe_trap_handler(&parent->trap_action, parent->is_32_bit) == (uintptr_t)SIG_IGN)
        group->trap_action = parent->trap_action;
    const ProbeProcess *process = probe_processes_find(tracer->processes, parent->pid);
    if (process)
        probe_processes_fork(tracer->processes, pid, process, NULL, FALSE);
    return group;
}

static void add_child(ProbeTracer *tracer, const ProbeThread *maker, pid_t tid)
{
    pid_t pid = (pid_t)pg_procfs_status(tid, "Tgid:");
    if (!pid || find_thread(tracer, tid))
        return;
    add_thread(tracer, tid, pid == tid ? fork_group(tracer, maker, pid) : maker->group);
    void *status;
    if (g_hash_table_steal_extended(tracer->early, GINT_TO_POINTER(tid), NULL, &status))
        probe_tracer_handle(tracer, tid, GPOINTER_TO_INT(status));
}

/* A parent that is killed within fork() never tells of its child, who would wait for ever. */
static void adopt_orphans(ProbeTracer *tracer, const ProbeThread *leader)
{
    g_autoptr(GList) tids = g_hash_table_get_keys(tracer->early);
    for (const GList *each = tids; each; each = each->next) {
        pid_t tid = GPOINTER_TO_INT(each->data);
        if ((pid_t)pg_procfs_status(tid, "Tgid:") == tid &&
            !find_thread(tracer, (pid_t)pg_procfs_status(tid, "PPid:")))
            add_child(tracer, leader, tid);
    }
}

/* Lets the threads of a process go on, or lets go of them. It may free `group`. */
static void advance(ProbeTracer *tracer, ProbeGroup *group, ProbeThread *stopped)
{
    if (!probe_turns_advance(group, stopped))
        return;
    probe_pin_drop(&tracer->pin);
    probe_turns_detach(group);
    /* The command is our own child, so we will still learn how it ends. */
    ProbeProcess *process = probe_processes_find(tracer->processes, group->pid);
    if (!process && group->pid == tracer->processes->awaited_pid)
        probe_processes_exec(tracer->processes, group->pid, NULL);
    else if (process && group->pid != tracer->command_pid && !tracer->is_releasing)
        probe_processes_end(tracer->processes, process, -1);
    for (guint count = group->threads->len; count > 0; count--) {
        const ProbeThread *thread = group->threads->pdata[0];
        g_hash_table_remove(tracer->threads, GINT_TO_POINTER(thread->tid));
    }
}

static void wake_waiting(ProbeTracer *tracer)
{
    g_autoptr(GSList) tids = g_steal_pointer(&tracer->waiting);
    for (const GSList *each = tids; each; each = each->next) {
        ProbeThread *thread = find_thread(tracer, GPOINTER_TO_INT(each->data));
        if (thread && find_thread(tracer, thread->stop.awaited_tid)) {
            tracer->waiting = g_slist_prepend(tracer->waiting, each->data);
        } else if (thread && thread->stop.awaited_tid) {
            thread->stop.awaited_tid = 0;
            advance(tracer, thread->group, thread);
        }
    }
}

/* Begins to let go of the process of `member`, which is any of its threads that has not exited. */
static void let_go(const ProbeTracer *tracer, const ProbeThread *member)
{
    ProbeGroup *group = member->group;
    ProbeThread *lender = find_thread(tracer, group->vfork_parent);
    if (!lender || tracer->is_releasing) {
        probe_code_make_bare(group->code, member->tid);
    } else if (!lender->has_lent_code) {
        lender->has_lent_code = TRUE;
        probe_code_suspend(group->code, member->tid);
    }
    probe_turns_begin_leaving(group);
}

static const ProbeThread *find_target(const ProbeTracer *tracer, const ProbeThread *caller)
{
    g_autoptr(GList) threads = g_hash_table_get_values(tracer->threads);
    for (const GList *each = threads; each; each = each->next) {
        const ProbeThread *thread = each->data;
        if (thread->group != caller->group && !probe_thread_has_exited(thread) &&
            probe_obstacle_aims_at(caller->tid, &caller->call, thread->tid))
            return thread;
    }
    return NULL;
}

/* The program's behaviour comes before the recording: we get out of the way of its call. */
static void make_way(ProbeTracer *tracer, ProbeThread *thread)
{
    ProbeTracee tracee = probe_thread_tracee(thread, tracer->processes);
    ProbeObstacle obstacle = probe_obstacle_of(&tracee, &thread->call);
    const ProbeThread *target = NULL;
    if (obstacle.kind == PROBE_OBSTACLE_SELF) {
        thread->asked_to_leave = TRUE;
        let_go(tracer, thread);
    } else if (obstacle.kind == PROBE_OBSTACLE_SHUT_OUT) {
        probe_code_make_bare(thread->group->code, thread->tid);
    } else if (obstacle.kind == PROBE_OBSTACLE_TARGET && (target = find_target(tracer, thread))) {
        thread->stop.awaited_tid = target->tid;
        tracer->waiting = g_slist_prepend(tracer->waiting, GINT_TO_POINTER(thread->tid));
        let_go(tracer, target);
        advance(tracer, target->group, NULL);
    } else {
        return;
    }
    lose(tracer, obstacle.cause);
}

static void on_call(ProbeTracer *tracer, ProbeThread *thread)
{
    ProbeCall previous = thread->call;
    gboolean is_ours = thread->repair.is_active;
    probe_thread_on_call(thread, tracer->processes);
    if (is_ours)
        return;
    probe_pin_on_call(&tracer->pin, thread->tid, &previous, &thread->call);
    /* A zombie cannot be detached, and our own end must not kill its process through it. */
    if (probe_thread_has_exited(thread))
        ptrace(PTRACE_SETOPTIONS, thread->tid, 0L, (long)(OPTIONS & ~PTRACE_O_EXITKILL));
    else
        make_way(tracer, thread);
}

static void on_end(ProbeTracer *tracer, pid_t tid, int status)
{
    const ProbeThread *thread = find_thread(tracer, tid);
    g_hash_table_remove(tracer->early, GINT_TO_POINTER(tid));
    probe_pin_drop(&tracer->pin);
    ProbeProcess *process = probe_processes_find(tracer->processes, tid);
    if (process && thread)
        adopt_orphans(tracer, thread);
    if (process)
        probe_processes_end(tracer->processes, process, status);
    if (tid == tracer->command_pid && tracer->wait_status < 0)
        tracer->wait_status = status;
    ProbeGroup *rest = thread && thread->group->threads->len > 1 ? thread->group : NULL;
    gboolean held_others = rest && (rest->trap_taker || rest->is_leaving);
    g_hash_table_remove(tracer->threads, GINT_TO_POINTER(tid));
    if (held_others)
        advance(tracer, rest, NULL);
}

static void on_stop(ProbeTracer *tracer, ProbeThread *thread, int status)
{
    int event = status >> 16;
    int number = WSTOPSIG(status);
    unsigned long child;
    if (event == PTRACE_EVENT_EXEC)
        thread = on_exec(tracer, thread->group);
    else if (event && event != PTRACE_EVENT_STOP &&
             ptrace(PTRACE_GETEVENTMSG, thread->tid, 0L, &child) == 0)
        add_child(tracer, thread, (pid_t)child);
    thread->stop =
        (ProbeStop){.is_held = TRUE,
                    .is_in_call = number == SYSCALL_STOP || (event && event != PTRACE_EVENT_STOP),
                    .is_job_control = event == PTRACE_EVENT_STOP && number != SIGTRAP};
    if (thread->group->pid == tracer->command_pid)
        tracer->is_stopped = thread->stop.is_job_control;

    if (number == SYSCALL_STOP) {
        on_call(tracer, thread);
    } else if (event == 0) {
        probe_thread_on_signal(thread, tracer->processes, number);
        probe_pin_take(&tracer->pin, thread->tid);
    } else if (event == PTRACE_EVENT_STOP &&
               !(thread->mask & PROBE_TRAP_BIT && probe_trap_is_in(thread->tid, "SigPnd:"))) {
        /* With a breakpoint's signal waiting, the kernel has already changed the mask. */
        probe_thread_read_mask(thread);
    }
    advance(tracer, thread->group, thread);
}

void probe_tracer_handle(ProbeTracer *tracer, pid_t tid, int status)
{
    tracer->processes->output.time_ns = pg_clock_now_ns();
    ProbeThread *thread = find_thread(tracer, tid);
    if (!WIFSTOPPED(status)) {
        on_end(tracer, tid, status);
    } else if (thread) {
        on_stop(tracer, thread, status);
    } else if (tid == tracer->command_pid) {
        /* The command has asked its parent to trace it, and we are no debugger. */
        ptrace(PTRACE_DETACH, tid, 0L, WSTOPSIG(status) == SIGTRAP ? 0L : (long)WSTOPSIG(status));
    } else {
        g_hash_table_insert(tracer->early, GINT_TO_POINTER(tid), GINT_TO_POINTER(status));
    }
    wake_waiting(tracer);
}

gboolean probe_tracer_follows_command(const ProbeTracer *tracer)
{
    return find_thread(tracer, tracer->command_pid) != NULL;
}

void probe_tracer_release(ProbeTracer *tracer)
{
    if (tracer->is_releasing)
        return;
    tracer->is_releasing = TRUE;
    g_autoptr(GList) tids = g_hash_table_get_keys(tracer->threads);
    for (const GList *each = tids; each; each = each->next) {
        const ProbeThread *thread = find_thread(tracer, GPOINTER_TO_INT(each->data));
        if (thread && !probe_thread_has_exited(thread)) {
            let_go(tracer, thread);
            advance(tracer, thread->group, NULL);
        }
    }
}
