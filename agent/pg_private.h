/*
 * Valgrind's basics, and every part of its core that the tool uses but that no installed header
 * declares. These are the same from 3.19 to 3.27; check them when a new Valgrind fails to link.
 */
#pragma once

#include <pub_tool_basics.h>
#include <pub_tool_libcassert.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_vki.h>
#include <pub_tool_vkiscnums.h>

extern SysRes VG_(do_syscall)(UWord number, RegWord, RegWord, RegWord, RegWord, RegWord, RegWord,
                              RegWord, RegWord);
extern const HChar *VG_(strerror)(UWord error);
extern SysRes VG_(am_shared_mmap_file_float_valgrind)(SizeT size, UInt protection, Int fd,
                                                      Off64T offset);
extern Int VG_(check_executable)(Bool *is_setuid, const HChar *path, Bool allow_setuid);

/* Moves a descriptor to VG_(fd_hard_limit) or above, where the program cannot close it. */
extern Int VG_(safe_fd)(Int fd);
extern Int VG_(fd_hard_limit);

extern struct {
    Int fd; /* more follows */
} VG_(log_output_sink);

extern Addr VG_(brk_base);
extern void VG_(trampoline_stuff_start)(void);

/* The linker's --wrap sends the core's calls of VG_(name) to PG_WRAPPER(name). */
#define PG_WRAPPER(name) __wrap_vgPlain_##name
#define PG_ORIGINAL(name) __real_vgPlain_##name
#define PG_WRAPPED(result, name, ...)                                                              \
    result PG_WRAPPER(name) __VA_ARGS__;                                                           \
    result PG_ORIGINAL(name)                                                                       \
    __VA_ARGS__

PG_WRAPPED(ULong, di_notify_mmap, (Addr address, Bool allow_valgrinds, Int fd));
PG_WRAPPED(Bool, should_we_trace_this_child, (const HChar *program, const HChar **arguments));
PG_WRAPPED(void, nuke_all_threads_except, (ThreadId survivor, Int reason));
PG_WRAPPED(void, client_exit, (Int status));
PG_WRAPPED(void, kill_self, (Int signal));

#define PG_PAGE_BITS 12
#define PG_PAGE_BYTES ((Addr)1 << PG_PAGE_BITS)

/* A system call's result, or minus its error. */
static inline Word pg_syscall(UWord number, UWord a, UWord b, UWord c, UWord d)
{
    SysRes result = VG_(do_syscall)(number, a, b, c, d, 0, 0, 0, 0);
    return sr_isError(result) ? -(Word)sr_Err(result) : (Word)sr_Res(result);
}
