#include "functions_tracer.h"

#include <errno.h>
#include <sys/wait.h>

#include "functions_thread.h"
#include "stream/error.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define CODE_SEGMENT_32 0x23
#define OPTIONS                                                                                    \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |       \
     PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL)

static void clear_group(void *group)
{
    probe_code_clear(&((ProbeGroup *)group)->code);
}

static void free_thread(void *data)
{
    ProbeThread *thread = data;
    if (thread->group)
        g_rc_box_release_full(thread->group, clear_group);
    g_free(thread);
}

static ProbeThread *add_thread(ProbeTracer *tracer, pid_t tid, ProbeGroup *group)
{
    ProbeThread *thread = g_memdup2(&(ProbeThread){.tid = tid, .group = group}, sizeof *thread);
    g_hash_table_insert(tracer->threads, GINT_TO_POINTER(tid), thread);
    return thread;
}

static ProbeThread *find_thread(const ProbeTracer *tracer, pid_t tid)
{
    return g_hash_table_lookup(tracer->threads, GINT_TO_POINTER(tid));
}

gboolean probe_tracer_attach(pid_t child, GError **error)
{
    if (!probe_procfs_is_ours())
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
        .known_sites = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    add_thread(tracer, child, NULL);
    return tracer;
}

void probe_tracer_free(ProbeTracer *tracer)
{
    g_hash_table_unref(tracer->threads);
    g_hash_table_unref(tracer->early);
    g_hash_table_unref(tracer->known_sites);
    g_free(tracer);
}

static void report_closed_memory(ProbeTracer *tracer, pid_t pid, int number)
{
    ProbeProcesses *processes = tracer->processes;
    g_autofree char *cause =
        g_strdup_printf("cannot open /proc/%d/mem: %s", pid, g_strerror(number));
    pg_say("the %s of process %d are not recorded: %s%s",
           processes->file_notes ? "files" : "functions", pid, cause,
           number == EACCES ? "; make its program readable, or record as root" : "");
    /* Each path that cannot be read gets a note of its own. */
    if (!processes->file_notes)
        probe_output_loss(&processes->output, 0, cause);
}

static ProbeThread *on_exec(ProbeTracer *tracer, const ProbeThread *old)
{
    pid_t pid = old->tid;
    ProbeGroup *group = g_rc_box_new0(ProbeGroup);
    group->is_32_bit =
        ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user_regs_struct, cs), 0L) == CODE_SEGMENT_32;
    group->is_released = tracer->is_releasing || tracer->processes->file_notes;
    if (probe_trap_is_in(pid, "SigIgn:") ||
        (old->group &&
         probe_trap_handler(&old->group->trap_action, old->group->is_32_bit) == (uintptr_t)SIG_IGN))
        group->trap_action.wide[0] = (uintptr_t)SIG_IGN;

    /* A thread that execs takes the pid of its leader, and is never heard of under its own. */
    unsigned long former = pid;
    ptrace(PTRACE_GETEVENTMSG, pid, 0L, &former);
    g_hash_table_remove(tracer->threads, GINT_TO_POINTER(former));

    ProbeProcess *process = probe_processes_exec(tracer->processes, pid, probe_procfs_command(pid));
    process->word_bits = group->is_32_bit ? 32 : 64;
    probe_processes_update(tracer->processes, process, NULL, NULL);
    int failure = probe_code_init(&group->code, pid, tracer->known_sites, NULL);
    if (failure)
        report_closed_memory(tracer, pid, failure);
    else if (!group->is_released)
        probe_code_add_program(&group->code, tracer->processes);
    if (tracer->processes->file_notes)
        probe_file_steps_on_exec(&(ProbeTracee){tracer->processes, pid, pid, group->code.memory_fd},
                                 group->is_32_bit);
    return add_thread(tracer, pid, group);
}

static ProbeGroup *fork_group(ProbeTracer *tracer, ProbeGroup *parent, pid_t pid)
{
    ProbeGroup *group = g_rc_box_dup(sizeof *parent, parent);
    probe_code_init(&group->code, pid, tracer->known_sites, &parent->code);
    /* CLONE_CLEAR_SIGHAND */
    if (probe_trap_handler(&group->trap_action, group->is_32_bit) > (uintptr_t)SIG_IGN &&
        !probe_trap_is_in(pid, "SigCgt:"))
        group->trap_action = (ProbeTrapAction){0};
    const ProbeProcess *process = probe_processes_find(tracer->processes, parent->code.pid);
    if (process)
        probe_processes_fork(tracer->processes, pid, process, NULL, FALSE);
    /* Its memory may have been copied just before its parent's breakpoints were removed. */
    if (group->is_released)
        probe_code_remove_all(&group->code, pid);
    return group;
}

static void add_child(ProbeTracer *tracer, ProbeGroup *parent, pid_t tid)
{
    pid_t pid = (pid_t)probe_procfs_status(tid, "Tgid:");
    if (!pid || find_thread(tracer, tid))
        return;
    add_thread(tracer, tid,
               pid == tid ? fork_group(tracer, parent, pid) : g_rc_box_acquire(parent));
    void *status;
    if (g_hash_table_steal_extended(tracer->early, GINT_TO_POINTER(tid), NULL, &status))
        probe_tracer_handle(tracer, tid, GPOINTER_TO_INT(status));
}

/* A parent that is killed within fork() never tells of its child, who would wait for ever. */
static void adopt_orphans(ProbeTracer *tracer, ProbeGroup *parent)
{
    g_autoptr(GList) tids = g_hash_table_get_keys(tracer->early);
    for (const GList *tid = tids; tid; tid = tid->next)
        if (!find_thread(tracer, (pid_t)probe_procfs_status(GPOINTER_TO_INT(tid->data), "PPid:")))
            add_child(tracer, parent, GPOINTER_TO_INT(tid->data));
}

static void on_end(ProbeTracer *tracer, pid_t tid, int status)
{
    const ProbeThread *thread = find_thread(tracer, tid);
    g_hash_table_remove(tracer->early, GINT_TO_POINTER(tid));
    probe_pin_drop(&tracer->pin);
    ProbeProcess *process = probe_processes_find(tracer->processes, tid);
    if (process && thread && thread->group)
        adopt_orphans(tracer, thread->group);
    if (process)
        probe_processes_end(tracer->processes, process, status);
    if (tid == tracer->command_pid && tracer->wait_status < 0)
        tracer->wait_status = status;
    g_hash_table_remove(tracer->threads, GINT_TO_POINTER(tid));
}

static void resume(ProbeTracer *tracer, const ProbeThread *thread, int number, gboolean is_stopped)
{
    pid_t tid = thread->tid;
    if (tid == tracer->command_pid)
        tracer->is_stopped = is_stopped;
    /* A breakpoint's signal may be waiting behind this stop. */
    gboolean may_leave =
        tracer->is_releasing && !thread->repair.is_active && !probe_trap_is_in(tid, "SigPnd:");
    if (may_leave) {
        probe_pin_drop(&tracer->pin);
        ptrace(PTRACE_DETACH, tid, 0L, (long)number);
        g_hash_table_remove(tracer->threads, GINT_TO_POINTER(tid));
    } else if (is_stopped) {
        ptrace(PTRACE_LISTEN, tid, 0L, 0L);
    } else {
        ptrace(thread->group ? PTRACE_SYSCALL : PTRACE_CONT, tid, 0L, (long)number);
    }
}

void probe_tracer_handle(ProbeTracer *tracer, pid_t tid, int status)
{
    tracer->processes->output.time_ns = pg_clock_now_ns();
    if (!WIFSTOPPED(status)) {
        on_end(tracer, tid, status);
        return;
    }
    ProbeThread *thread = find_thread(tracer, tid);
    if (!thread) {
        g_hash_table_insert(tracer->early, GINT_TO_POINTER(tid), GINT_TO_POINTER(status));
        return;
    }
    int event = status >> 16;
    int number = 0;
    unsigned long child;
    if (WSTOPSIG(status) == SYSCALL_STOP) {
        struct __ptrace_syscall_info previous = thread->call;
        probe_thread_on_call(thread, tracer->processes);
        probe_pin_on_call(&tracer->pin, tid, &previous, &thread->call);
    } else if (event == 0) {
        number = probe_thread_on_signal(thread, tracer->processes, WSTOPSIG(status));
        if (thread->group)
            probe_pin_take(&tracer->pin, tid);
    } else if (event == PTRACE_EVENT_EXEC) {
        thread = on_exec(tracer, thread);
    } else if (event != PTRACE_EVENT_STOP && ptrace(PTRACE_GETEVENTMSG, tid, 0L, &child) == 0) {
        add_child(tracer, thread->group, (pid_t)child);
    }
    /* With a breakpoint's signal waiting, the kernel has already changed the mask. */
    if (event == PTRACE_EVENT_STOP &&
        !(thread->mask & PROBE_TRAP_BIT && probe_trap_is_in(tid, "SigPnd:")))
        probe_thread_read_mask(thread);
    resume(tracer, thread, number, event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP);
}

void probe_tracer_release(ProbeTracer *tracer)
{
    tracer->is_releasing = TRUE;
    g_autoptr(GList) threads = g_hash_table_get_values(tracer->threads);
    for (const GList *each = threads; each; each = each->next) {
        ProbeThread *thread = each->data;
        /* A leader that has exited before its threads shows no mappings. */
        if (probe_procfs_status(thread->tid, "VmSize:"))
            probe_thread_release(thread);
        ptrace(PTRACE_INTERRUPT, thread->tid, 0L, 0L);
    }
}
