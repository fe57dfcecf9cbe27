/*
 * Keeps a program's own use of SIGTRAP intact. When a breakpoint is hit while SIGTRAP is blocked or
 * ignored, the kernel unblocks it and resets its action before the tracer hears of it. So the
 * tracer follows both all along. It restores the mask at once. The action matters only when a
 * signal is delivered or the process is let go, and a thread is then made to call rt_sigaction().
 */
#pragma once

#include <signal.h>
#include <sys/user.h>

#include "probe/ptrace/calls.h"
#include "probe/ptrace/code.h"

#define PROBE_TRAP_BIT (UINT64_C(1) << (SIGTRAP - 1))

/* The kernel's struct sigaction, as the process spells it. All zeroes is the default action. */
typedef union {
    uint64_t wide[4];
    uint32_t narrow[5];
} ProbeTrapAction;

/* The saved state of a thread that has been sent to call rt_sigaction(). */
typedef struct {
    gboolean is_active;
    struct user_regs_struct registers;
    uint64_t mask;
    ProbeTrapAction stack; /* the bytes that the call's argument replaced */
} ProbeTrapRepair;

/*
 * The first of these returns an action's handler: SIG_DFL, SIG_IGN or an address. The second
 * returns its SA_ flags.
 */
uint64_t probe_trap_handler(const ProbeTrapAction *action, gboolean is_32_bit);
uint64_t probe_trap_flags(const ProbeTrapAction *action, gboolean is_32_bit);

/* Makes the handler SIG_DFL and keeps the rest, as the kernel does. */
void probe_trap_reset(ProbeTrapAction *action, gboolean is_32_bit);

/* Returns whether SIGTRAP is in a set of /proc/TID/status, such as "SigCgt:". */
gboolean probe_trap_is_in(pid_t tid, const char *field);

/*
 * Prepares a stopped thread to call rt_sigaction() with `action`, with all signals blocked. A
 * thread that `is_entering` a call of its own will enter that again afterwards. Returns FALSE if
 * the thread cannot be prepared.
 */
gboolean probe_trap_begin_repair(ProbeTrapRepair *repair, pid_t tid, const ProbeCode *code,
                                 const ProbeTrapAction *action, gboolean is_32_bit,
                                 gboolean is_entering);

/*
 * Restores the thread's registers, mask and stack. Call it at the thread's next exit from a system
 * call after probe_trap_begin_repair().
 */
void probe_trap_end_repair(ProbeTrapRepair *repair, pid_t tid, const ProbeCode *code);
