#include "functions_thread.h"

#include <linux/audit.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "mappings.h"
#include "stream/error.h"

#define IP_OFFSET offsetof(struct user_regs_struct, rip)

/* The x86-64 number of the call, if it is one that matters here; otherwise -1. */
static long number_of(const struct __ptrace_syscall_info *call)
{
    static const long i386[][2] = {
        {192, SYS_mmap}, {91, SYS_munmap}, {174, SYS_rt_sigaction}, {172, SYS_prctl}};
    if (call->op != PTRACE_SYSCALL_INFO_ENTRY)
        return -1;
    if (call->arch != AUDIT_ARCH_I386)
        return (long)call->entry.nr;
    for (size_t i = 0; i < G_N_ELEMENTS(i386); i++)
        if ((long)call->entry.nr == i386[i][0])
            return i386[i][1];
    return -1;
}

static gboolean sets_trap_action(const struct __ptrace_syscall_info *call)
{
    return number_of(call) == SYS_rt_sigaction && (int)call->entry.args[0] == SIGTRAP &&
           call->entry.args[1];
}

void probe_thread_read_mask(ProbeThread *thread)
{
    if (!thread->repair.is_active)
        ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof thread->mask, &thread->mask);
}

void probe_thread_release(ProbeThread *thread)
{
    if (!thread->group || thread->group->is_released)
        return;
    probe_code_remove_all(&thread->group->code, thread->tid);
    thread->group->is_released = TRUE;
}

static void enter_call(ProbeThread *thread, ProbeProcesses *processes)
{
    const ProbeGroup *group = thread->group;
    const uint64_t *arguments = thread->call.entry.args;
    if (sets_trap_action(&thread->call)) {
        /* If this fails, so does the call. */
        G_GNUC_UNUSED ssize_t size_bytes = pread64(group->code.memory_fd, &thread->new_action,
                                                   sizeof thread->new_action, arguments[1]);
    } else if (number_of(&thread->call) == SYS_prctl && (int)arguments[0] == PR_SET_DUMPABLE &&
               arguments[1] == 0 && geteuid() != 0 && !group->is_released) {
        /* The breakpoints of its children could never be removed. */
        probe_thread_release(thread);
        const char *cause = "a process shut out debuggers, and its later functions are missing";
        pg_say("%s", cause);
        probe_output_loss(&processes->output, 0, cause);
    }
}

static void leave_call(ProbeThread *thread, ProbeProcesses *processes, uint64_t result)
{
    ProbeGroup *group = thread->group;
    const uint64_t *arguments = thread->call.entry.args;
    ProbeProcess *process = probe_processes_find(processes, group->code.pid);
    long number = number_of(&thread->call);
    if (sets_trap_action(&thread->call)) {
        group->trap_action = thread->new_action;
    } else if (number == SYS_mmap && arguments[2] & PROT_EXEC && !(arguments[3] & MAP_ANONYMOUS) &&
               process && !group->is_released) {
        probe_code_add_library(&group->code, processes, thread->tid,
                               group->is_32_bit ? (uint32_t)result : result, (int)arguments[4]);
    } else if (number == SYS_munmap && process) {
        const PgRegion *region = pg_address_space_next(process->mappings, arguments[0]);
        uint64_t size_bytes = (arguments[1] + getpagesize() - 1) & -(uint64_t)getpagesize();
        if (region && region->start < arguments[0] + size_bytes)
            probe_mappings_unmap(processes, process, arguments[0], size_bytes);
    }
}

void probe_thread_on_call(ProbeThread *thread, ProbeProcesses *processes)
{
    struct __ptrace_syscall_info call = {0};
    if (!thread->group || ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof call, &call) <= 0)
        return;
    if (thread->repair.is_active) {
        if (call.op == PTRACE_SYSCALL_INFO_EXIT)
            probe_trap_end_repair(&thread->repair, thread->tid, &thread->group->code);
        return;
    }
    const ProbeCode *code = &thread->group->code;
    if (processes->file_notes)
        probe_file_steps_on_call(&(ProbeTracee){processes, code->pid, thread->tid, code->memory_fd},
                                 &thread->file_call, &call);
    if (call.op == PTRACE_SYSCALL_INFO_EXIT && !call.exit.is_error)
        leave_call(thread, processes, call.exit.rval);
    thread->call = call;
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY)
        enter_call(thread, processes);
    else
        probe_thread_read_mask(thread);
}

static void record(const ProbeThread *thread, ProbeProcesses *processes, uint64_t address)
{
    const ProbeProcess *process = probe_processes_find(processes, thread->group->code.pid);
    const PgRegion *region = process ? pg_address_space_find(process->mappings, address) : NULL;
    if (!process)
        return;
    probe_files_name_code(processes->files, region ? region->mapping : NULL, address);
    static const uint8_t length = 1;
    PgItem item = {.kind = PG_KIND(BLOCK),
                   .space = process->space,
                   .time_ns = processes->output.time_ns,
                   .block = {address, 1, 1, &length}};
    pg_producer_add(processes->output.producer, &item);
}

static void repair(ProbeThread *thread)
{
    const ProbeGroup *group = thread->group;
    if (!probe_trap_begin_repair(&thread->repair, thread->tid, &group->code, &group->trap_action,
                                 group->is_32_bit) &&
        kill(thread->tid, 0) == 0)
        pg_say("cannot restore the SIGTRAP handler of process %d", group->code.pid);
}

/* A SIGTRAP that no breakpoint caused. A signal that is blocked by now is queued again. */
static int pass_trap(ProbeThread *thread, const siginfo_t *info)
{
    ProbeGroup *group = thread->group;
    uint64_t handler = probe_trap_handler(&group->trap_action, group->is_32_bit);
    if (handler == (uintptr_t)SIG_IGN)
        return info->si_code > 0 ? SIGTRAP : 0;
    if (handler == (uintptr_t)SIG_DFL || (thread->mask & PROBE_TRAP_BIT && info->si_code > 0))
        return SIGTRAP;
    if (!probe_trap_is_in(thread->tid, "SigCgt:"))
        repair(thread); /* another thread's breakpoint has just reset it */
    else if (probe_trap_flags(&group->trap_action, group->is_32_bit) & SA_RESETHAND)
        group->trap_action = (ProbeTrapAction){0};
    return SIGTRAP;
}

static int on_trap(ProbeThread *thread, ProbeProcesses *processes)
{
    const ProbeGroup *group = thread->group;
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, thread->tid, 0L, &info) != 0)
        return 0;
    uint64_t address = ptrace(PTRACE_PEEKUSER, thread->tid, IP_OFFSET, 0L) - 1;
    gboolean was_blocked = (thread->mask & PROBE_TRAP_BIT) != 0;
    /* A SIGTRAP that was already waiting, blocked, takes the place of the breakpoint's. */
    gboolean is_own = info.si_code != SI_KERNEL;
    ProbeHit hit = probe_code_take(&group->code, address);
    if (hit == PROBE_HIT_NONE || (hit == PROBE_HIT_LATE && is_own && !was_blocked))
        return pass_trap(thread, &info);

    ptrace(PTRACE_POKEUSER, thread->tid, IP_OFFSET, address);
    if (hit == PROBE_HIT_FIRST)
        record(thread, processes, address);
    if (was_blocked)
        ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof thread->mask, &thread->mask);
    uint64_t handler = probe_trap_handler(&group->trap_action, group->is_32_bit);
    if (handler == (uintptr_t)SIG_IGN || (was_blocked && handler != (uintptr_t)SIG_DFL))
        repair(thread);
    return is_own ? SIGTRAP : 0;
}

int probe_thread_on_signal(ProbeThread *thread, ProbeProcesses *processes, int number)
{
    if (number == SIGTRAP && thread->group)
        number = on_trap(thread, processes);
    /* A handler runs with another mask: stop again before its first instruction, to read that. */
    if (number && !thread->repair.is_active)
        ptrace(PTRACE_INTERRUPT, thread->tid, 0L, 0L);
    return number;
}
