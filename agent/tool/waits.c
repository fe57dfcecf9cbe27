#include "agent/tool/waits.h"

#include <pub_tool_xarray.h>

#include "agent/tool/channel.h"

#define P_ALL 0
#define P_PID 1
#define WEXITED 4
#define WNOWAIT 0x1000000

/* The children that the program has cloned with another exit signal than SIGCHLD, by pid. */
static XArray *clones;

/* Whether the system call that is about to run can only find the keeper. */
static Bool finds_only_keeper;

/*
 * Returns whether a matching child exists, without reaping it. A process that this one traces
 * counts as a child.
 */
static Bool has_child(UWord kind, UWord pid, UWord flags)
{
    vki_siginfo_t info;
    return pg_syscall(__NR_waitid, kind, pid, (UWord)&info,
                      flags | WEXITED | VKI_WNOHANG | WNOWAIT) != -VKI_ECHILD;
}

static Bool has_clone(void)
{
    while (clones && VG_(sizeXA)(clones) > 0) {
        if (has_child(P_PID, *(UWord *)VG_(indexXA)(clones, VG_(sizeXA)(clones) - 1), __VKI_WALL))
            return True;
        VG_(dropTailXA)(clones, 1);
    }
    return False;
}

/* Returns the options of a call that waits for any child, or 0 for every other call. */
static UWord options_of(UInt number, const UWord *arguments)
{
#ifdef __NR_waitpid
    number = number == __NR_waitpid ? __NR_wait4 : number;
#endif
    if (number == __NR_wait4 && (Int)arguments[0] == -1)
        return arguments[2];
    return number == __NR_waitid && arguments[0] == P_ALL ? arguments[3] : 0;
}

void pg_waits_before_syscall(UInt number, const UWord *arguments)
{
    UWord options = options_of(number, arguments);
    finds_only_keeper = (options & (__VKI_WALL | __VKI_WCLONE)) && pg_channel_has_keeper() &&
                        !has_clone() && !((options & __VKI_WALL) && has_child(P_ALL, 0, 0));
}

void pg_waits_after_syscall(UInt number, const UWord *arguments, SysRes result)
{
    UWord child = sr_isError(result) ? 0 : sr_Res(result);
    if (number != __NR_clone || !child || !pg_channel_has_keeper() ||
        (arguments[0] & VKI_CLONE_THREAD) || (arguments[0] & VKI_CSIGNAL) == VKI_SIGCHLD)
        return;
    if (!clones)
        clones = VG_(newXA)(VG_(malloc), "pagein.waits", VG_(free), sizeof child);
    VG_(addToXA)(clones, &child);
}

#define HIDE_KEEPER_FROM(handler)                                                                  \
    PgSyscallHandler __wrap_##handler, __real_##handler;                                           \
    void __wrap_##handler(ThreadId thread, void *layout, void *arguments, PgSyscallStatus *status, \
                          UWord *flags)                                                            \
    {                                                                                              \
        if (finds_only_keeper)                                                                     \
            *status = (PgSyscallStatus){PG_SYSCALL_COMPLETE, VG_(mk_SysRes_Error)(VKI_ECHILD)};    \
        else                                                                                       \
            __real_##handler(thread, layout, arguments, status, flags);                            \
    }

HIDE_KEEPER_FROM(vgSysWrap_generic_sys_wait4_before)
HIDE_KEEPER_FROM(vgSysWrap_generic_sys_waitpid_before)
HIDE_KEEPER_FROM(vgSysWrap_linux_sys_waitid_before)
