#include "probe/ptrace/thread.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "probe/track/events.h"
#include "probe/track/mappings.h"

#define THREAD_NAME_BYTES 16

#define OPCODE_PUSH 0x50 /* plus the number of a register */
#define OPCODE_RETURN 0xc3

ProbeTracee probe_thread_tracee(const ProbeThread *thread, ProbeProcesses *processes)
{
    return (ProbeTracee){.processes = processes,
                         .pid = thread->group->pid,
                         .tid = thread->tid,
                         .memory_fd = thread->group->code->memory_fd};
}

gboolean probe_thread_has_exited(const ProbeThread *thread)
{
    return thread->tid == thread->group->pid && probe_call_number(&thread->call) == SYS_exit;
}

static gboolean is_about_trap(const ProbeCall *call)
{
    return probe_call_number(call) == SYS_rt_sigaction && (int)call->entry.args[0] == SIGTRAP;
}

gboolean probe_thread_may_change_trap(const ProbeThread *thread)
{
    if (thread->stop.is_held)
        return FALSE;
    return thread->call.op == PTRACE_SYSCALL_INFO_ENTRY ? is_about_trap(&thread->call)
                                                        : (thread->mask & PROBE_TRAP_BIT) != 0;
}

void probe_thread_read_mask(ProbeThread *thread)
{
    if (!thread->repair.is_active)
        ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof thread->mask, &thread->mask);
}

static uint64_t handler_of(const ProbeGroup *group)
{
    return probe_trap_handler(&group->trap_action, group->is_32_bit);
}

static void give_up_repair(ProbeGroup *group)
{
    if (kill(group->pid, 0) == 0)
        pg_say("cannot restore the SIGTRAP action of process %d", group->pid);
    probe_trap_reset(&group->trap_action, group->is_32_bit);
}

gboolean probe_thread_begin_repair(ProbeThread *thread)
{
    ProbeGroup *group = thread->group;
    uint64_t handler = handler_of(group);
    if (handler == (uintptr_t)SIG_DFL ||
        probe_trap_is_in(thread->tid, handler == (uintptr_t)SIG_IGN ? "SigIgn:" : "SigCgt:"))
        return FALSE;
    if (probe_trap_begin_repair(&thread->repair, thread->tid, group->code, &group->trap_action,
                                group->is_32_bit, thread->call.op == PTRACE_SYSCALL_INFO_ENTRY))
        return TRUE;
    give_up_repair(group);
    return FALSE;
}

/* The program is told the action that it had set, and not the one that a breakpoint left. */
static void leave_sigaction(ProbeThread *thread)
{
    ProbeGroup *group = thread->group;
    const uint64_t *arguments = thread->call.entry.args;
    if (arguments[2] && handler_of(group) != (uintptr_t)SIG_DFL) {
        G_GNUC_UNUSED ssize_t size_bytes = pwrite64(group->code->memory_fd, &group->trap_action,
                                                    group->is_32_bit ? 4 : 8, arguments[2]);
    }
    if (arguments[1])
        group->trap_action = thread->new_action;
}

static void leave_call(ProbeThread *thread, const ProbeTracee *tracee, uint64_t result)
{
    ProbeGroup *group = thread->group;
    const uint64_t *arguments = thread->call.entry.args;
    ProbeProcess *process = probe_processes_find(tracee->processes, group->pid);
    long number = probe_call_number(&thread->call);
    gboolean follows_code = process && !group->code->is_bare;
    if (is_about_trap(&thread->call) && result == 0) {
        leave_sigaction(thread);
    } else if (thread->has_lent_code) {
        thread->has_lent_code = FALSE;
        probe_code_resume(group->code, thread->tid);
    } else if (number == SYS_mmap && !(arguments[3] & MAP_ANONYMOUS) && follows_code) {
        uint64_t address = group->is_32_bit ? (uint32_t)result : result;
        if (arguments[2] & PROT_EXEC)
            probe_code_add_library(group->code, tracee, address, (int)arguments[4]);
        else
            probe_code_note_dormant(group->code, address, arguments[1]);
    } else if (number == SYS_mprotect && arguments[2] & PROT_EXEC && follows_code) {
        probe_code_wake(group->code, tracee, arguments[0], arguments[1]);
    } else if (number == SYS_prctl && arguments[0] == PR_SET_NAME && process) {
        char name[THREAD_NAME_BYTES] = "";
        if (pread64(tracee->memory_fd, name, sizeof name - 1, (off64_t)arguments[1]) > 0 &&
            pg_threads_is_mark(name))
            pg_threads_rename(process->threads, thread->tid, name);
    } else if (number == SYS_munmap && process) {
        probe_code_note_dormant(group->code, arguments[0], 0);
        const PgRegion *region = pg_address_space_next(process->mappings, arguments[0]);
        uint64_t size_bytes = (arguments[1] + getpagesize() - 1) & -(uint64_t)getpagesize();
        if (region && region->start < arguments[0] + size_bytes)
            probe_mappings_unmap(tracee->processes, process, arguments[0], size_bytes);
    }
}

void probe_thread_on_call(ProbeThread *thread, ProbeProcesses *processes)
{
    ProbeCall call = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof call, &call) <= 0)
        return;
    if (thread->repair.is_active) {
        if (call.op != PTRACE_SYSCALL_INFO_EXIT)
            return;
        probe_trap_end_repair(&thread->repair, thread->tid, thread->group->code);
        thread->call = call;
        if (call.exit.rval != 0)
            give_up_repair(thread->group);
        return;
    }
    ProbeTracee tracee = probe_thread_tracee(thread, processes);
    if (processes->file_notes)
        probe_file_steps_on_call(&tracee, &thread->file_call, &call);
    if (call.op == PTRACE_SYSCALL_INFO_EXIT && !call.exit.is_error)
        leave_call(thread, &tracee, call.exit.rval);
    thread->call = call;
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY) {
        probe_thread_read_mask(thread);
    } else if (is_about_trap(&call) && call.entry.args[1]) {
        /* If this read fails, the program's call fails too. */
        G_GNUC_UNUSED ssize_t size_bytes = pread64(tracee.memory_fd, &thread->new_action,
                                                   sizeof thread->new_action, call.entry.args[1]);
    }
}

static void record(const ProbeThread *thread, ProbeProcesses *processes, uint64_t address)
{
    ProbeProcess *process = probe_processes_find(processes, thread->group->pid);
    if (!process)
        return;
    probe_events_name_code(processes, process, pg_address_space_find(process->mappings, address),
                           address);
    static const uint8_t length = 1;
    PgItem item = {.kind = PG_KIND(BLOCK),
                   .space = process->space,
                   .time_ns = processes->output.time_ns,
                   .block = {address, 1, 1, &length}};
    pg_producer_add(processes->output.producer, &item);
}

/* Decides on a SIGTRAP that no breakpoint caused. The kernel queues a blocked signal again. */
static void pass_trap(ProbeThread *thread, const siginfo_t *info)
{
    ProbeGroup *group = thread->group;
    gboolean is_ignored = handler_of(group) == (uintptr_t)SIG_IGN;
    /*
     * If SIGTRAP is ignored or blocked, the program's own trap instruction is fatal, as it would be
     * untraced.
     */
    if (info->si_code > 0 && (is_ignored || thread->mask & PROBE_TRAP_BIT))
        probe_trap_reset(&group->trap_action, group->is_32_bit);
    if (handler_of(group) == (uintptr_t)SIG_DFL || probe_trap_is_in(thread->tid, "SigBlk:"))
        return;
    if (is_ignored)
        thread->stop.signal = 0;
    else
        thread->stop.wants_handler = TRUE;
}

/*
 * A thread stands one byte into a function whose breakpoint has gone, with a SIGTRAP that someone
 * sent. Either that signal took the place of the breakpoint's, or the first instruction is one byte
 * long and has run. Compilers begin a function with no other such instruction than a push.
 */
static gboolean ran_first_byte(const ProbeThread *thread, const struct user_regs_struct *all)
{
    const uint64_t registers[] = {all->rax, all->rcx, all->rdx, all->rbx,
                                  all->rsp, all->rbp, all->rsi, all->rdi};
    int fd = thread->group->code->memory_fd;
    uint8_t opcode = 0;
    uint64_t top = 0;
    if (pread64(fd, &opcode, 1, all->rip - 1) != 1 ||
        pread64(fd, &top, thread->group->is_32_bit ? 4 : 8, all->rsp) <= 0)
        return TRUE;
    return opcode == OPCODE_RETURN ||
           ((opcode & ~7) == OPCODE_PUSH && top == registers[opcode & 7]);
}

void probe_thread_on_signal(ProbeThread *thread, ProbeProcesses *processes, int number)
{
    thread->stop.signal = number;
    siginfo_t info;
    struct user_regs_struct registers;
    if (number != SIGTRAP || ptrace(PTRACE_GETSIGINFO, thread->tid, 0L, &info) != 0 ||
        ptrace(PTRACE_GETREGS, thread->tid, 0L, &registers) != 0)
        return;
    uint64_t address = registers.rip - 1;
    gboolean was_blocked = (thread->mask & PROBE_TRAP_BIT) != 0;
    /* A SIGTRAP that was already waiting takes the place of the breakpoint's. */
    gboolean is_own = info.si_code != SI_KERNEL;
    ProbeHit hit = probe_code_take(thread->group->code, address);
    if (hit == PROBE_HIT_LATE && is_own && !was_blocked && ran_first_byte(thread, &registers))
        hit = PROBE_HIT_NONE;
    if (hit != PROBE_HIT_NONE) {
        ptrace(PTRACE_POKEUSER, thread->tid, offsetof(struct user_regs_struct, rip), address);
        if (was_blocked)
            ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof thread->mask, &thread->mask);
    }
    if (hit == PROBE_HIT_FIRST)
        record(thread, processes, address);
    if (hit == PROBE_HIT_NONE || is_own)
        pass_trap(thread, &info);
    else
        thread->stop.signal = 0;
}
