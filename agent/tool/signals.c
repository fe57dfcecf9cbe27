#include "agent/tool/signals.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_libcsignal.h>
#include <pub_tool_machine.h>

#include "agent/tool/record.h"

#define EVEX_PREFIX 0x62
#define SHOWN_BYTES 4

static Addr undecoded_ip;
static Addr latest_ip;

void pg_signals_note_block(const IRSB *block)
{
    if (block->jumpkind == Ijk_NoDecode && block->next->tag == Iex_Const)
        undecoded_ip = VG_WORDSIZE == 8 ? block->next->Iex.Const.con->Ico.U64
                                        : block->next->Iex.Const.con->Ico.U32;
}

void pg_signals_code_stops(ThreadId thread)
{
    latest_ip = VG_(get_IP)(thread);
}

void pg_signals_explain(Int signal)
{
    const UChar *code = (const UChar *)latest_ip;
    if (signal != VKI_SIGILL || latest_ip != undecoded_ip ||
        !VG_(am_is_valid_for_client)(latest_ip, SHOWN_BYTES, VKI_PROT_READ))
        return;
    /* A program uses ud0, ud1 and ud2 in order to get this signal. */
    if (code[0] == 0x0f && (code[1] == 0x0b || code[1] == 0xb9 || code[1] == 0xff))
        return;
    pg_channel_write_loss(
        "process %d ended at %s (%02x %02x %02x %02x at %#lx), which Valgrind cannot run; "
        "build it without -march=native, or record it with --native or --functions",
        VG_(getpid)(),
        code[0] == EVEX_PREFIX ? "an AVX-512 instruction" : "an unrecognised instruction", code[0],
        code[1], code[2], code[3], latest_ip);
}

/* Has the kernel take a signal's default action, whatever Valgrind has set up for the signal. */
static void act_by_default(Int signal)
{
    vki_sigaction_toK_t by_default = {.ksa_handler = VKI_SIG_DFL};
    vki_sigaction_fromK_t valgrinds;
    vki_sigset_t only = {{1UL << (signal - 1)}};
    vki_sigset_t mask;
    pg_syscall(__NR_rt_sigaction, signal, (UWord)&by_default, (UWord)&valgrinds, sizeof mask);
    pg_syscall(__NR_tgkill, VG_(getpid)(), VG_(gettid)(), signal, 0);
    VG_(sigprocmask)(VKI_SIG_UNBLOCK, &only, &mask);
    VG_(sigprocmask)(VKI_SIG_SETMASK, &mask, NULL);
    pg_syscall(__NR_rt_sigaction, signal, (UWord)&valgrinds, 0, sizeof mask);
}

/*
 * Valgrind calls this before it delivers a signal. Left to itself, Valgrind would ignore the
 * signals that should stop a program, such as that of Ctrl-Z.
 */
Bool PG_WRAPPER(gdbserver_report_signal)(vki_siginfo_t *info, ThreadId thread)
{
    Int signal = info->si_signo;
    vki_sigaction_fromK_t action;
    if (signal < VKI_SIGTSTP || signal > VKI_SIGTTOU ||
        sr_isError(VG_(do_sys_sigaction)(signal, NULL, &action)) ||
        action.ksa_handler != VKI_SIG_DFL)
        return PG_ORIGINAL(gdbserver_report_signal)(info, thread);
    act_by_default(signal);
    return False;
}
