#include "agent/tool/vgdb.h"

#include <pub_tool_gdbserver.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcproc.h>

#define MAY_CREATE_FILES 3 /* W_OK and X_OK */

/* Whether --trace-children=yes is switched off until the fork returns. */
static Bool hides_tracing;

static Bool has_temporary_folder(void)
{
    return pg_syscall(__NR_access, (UWord)VG_(tmpdir)(), MAY_CREATE_FILES, 0, 0) == 0;
}

void pg_vgdb_init(void)
{
    if (!has_temporary_folder())
        VG_(clo_vgdb) = 0;
}

/* Returns whether a system call may leave the server's files out of sight, or another user's. */
static Bool may_lose_files(UInt number)
{
    switch (number) {
#ifdef VGA_x86
    case __NR_setuid32:
    case __NR_setreuid32:
    case __NR_setresuid32:
    case __NR_setfsuid32:
#endif
    case __NR_setuid:
    case __NR_setreuid:
    case __NR_setresuid:
    case __NR_setfsuid:
        return VG_(geteuid)() == 0;
    case __NR_chroot:
    case __NR_pivot_root:
    case __NR_setns:
    case __NR_unshare:
        return True;
    default:
        return False;
    }
}

void pg_vgdb_before_syscall(UInt number)
{
    if (!VG_(clo_vgdb) || !may_lose_files(number))
        return;
    VG_(gdbserver)(0); /* this ends the server, and removes its files */
    VG_(disable_vgdb_poll)();
    VG_(clo_vgdb) = 0;
}

/* Valgrind starts a server in the child only if it traces children. */
void pg_vgdb_in_child(void)
{
    hides_tracing = VG_(clo_trace_children) && (!VG_(clo_vgdb) || !has_temporary_folder());
    if (hides_tracing)
        VG_(clo_trace_children) = False;
}

void pg_vgdb_after_syscall(void)
{
    VG_(clo_trace_children) |= hides_tracing;
    hides_tracing = False;
}
