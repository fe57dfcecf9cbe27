#include "probe/ptrace/trap.h"

#include <string.h>
#include <unistd.h>

#define I386_RT_SIGACTION 174
#define CALL_INSTRUCTION_BYTES 2

uint64_t probe_trap_handler(const ProbeTrapAction *action, gboolean is_32_bit)
{
    return is_32_bit ? action->narrow[0] : action->wide[0];
}

uint64_t probe_trap_flags(const ProbeTrapAction *action, gboolean is_32_bit)
{
    return is_32_bit ? action->narrow[1] : action->wide[1];
}

void probe_trap_reset(ProbeTrapAction *action, gboolean is_32_bit)
{
    memset(action, 0, is_32_bit ? sizeof *action->narrow : sizeof *action->wide);
}

gboolean probe_trap_is_in(pid_t tid, const char *field)
{
    return (probe_status_bits(tid, field) & PROBE_TRAP_BIT) != 0;
}

/*
 * Returns the address of a system call instruction in the vDSO, which always has one to borrow, or
 * 0 on failure. Writing such an instruction would race with other threads.
 */
static uint64_t find_call_instruction(const ProbeCode *code, gboolean is_32_bit)
{
    size_t size_bytes = code->vdso_end - code->vdso_start;
    g_autofree char *vdso = g_malloc(size_bytes + 1);
    if (pread64(code->memory_fd, vdso, size_bytes, code->vdso_start) != (ssize_t)size_bytes)
        return 0;
    const char *found =
        memmem(vdso, size_bytes, is_32_bit ? "\xcd\x80" : "\x0f\x05", CALL_INSTRUCTION_BYTES);
    return found ? code->vdso_start + (found - vdso) : 0;
}

static uint64_t argument_address(const ProbeTrapRepair *repair)
{
    return repair->registers.rsp - sizeof repair->stack;
}

gboolean probe_trap_begin_repair(ProbeTrapRepair *repair, pid_t tid, const ProbeCode *code,
                                 const ProbeTrapAction *action, gboolean is_32_bit,
                                 gboolean is_entering)
{
    uint64_t instruction = find_call_instruction(code, is_32_bit);
    if (!instruction || ptrace(PTRACE_GETREGS, tid, 0L, &repair->registers) != 0 ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof repair->mask, &repair->mask) != 0)
        return FALSE;
    uint64_t argument = argument_address(repair);
    if (pread64(code->memory_fd, &repair->stack, sizeof *action, argument) != sizeof *action ||
        pwrite64(code->memory_fd, action, sizeof *action, argument) != sizeof *action)
        return FALSE;

    struct user_regs_struct call = repair->registers;
    call.rip = instruction;
    call.orig_rax = -1ULL;
    call.rax = is_32_bit ? I386_RT_SIGACTION : SYS_rt_sigaction;
    if (is_entering) {
        call.orig_rax = call.rax;
        repair->registers.rip -= CALL_INSTRUCTION_BYTES;
        repair->registers.rax = repair->registers.orig_rax;
        repair->registers.orig_rax = -1ULL;
    }
    *(is_32_bit ? &call.rbx : &call.rdi) = SIGTRAP;
    *(is_32_bit ? &call.rcx : &call.rsi) = argument;
    call.rdx = 0;
    *(is_32_bit ? &call.rsi : &call.r10) = sizeof repair->mask;
    ptrace(PTRACE_SETSIGMASK, tid, sizeof(uint64_t), &(uint64_t){UINT64_MAX});
    ptrace(PTRACE_SETREGS, tid, 0L, &call);
    return repair->is_active = TRUE;
}

void probe_trap_end_repair(ProbeTrapRepair *repair, pid_t tid, const ProbeCode *code)
{
    G_GNUC_UNUSED ssize_t written =
        pwrite64(code->memory_fd, &repair->stack, sizeof repair->stack, argument_address(repair));
    ptrace(PTRACE_SETREGS, tid, 0L, &repair->registers);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof repair->mask, &repair->mask);
    /* If a signal had interrupted a call, the kernel restarts that on its way to this stop. */
    ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
    repair->is_active = FALSE;
}
