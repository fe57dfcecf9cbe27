/*
 * Valgrind's basics, and every part of its core that the tool uses but that no installed header
 * declares. These are the same from 3.19 to 3.27; check them when a new Valgrind fails to link.
 */
#pragma once

#include <pub_tool_basics.h>

#include <libvex_ir.h>
#include <pub_tool_libcassert.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_vki.h>
#include <pub_tool_vkiscnums.h>

extern const HChar *VG_(strerror)(UWord error);
extern SysRes VG_(am_shared_mmap_file_float_valgrind)(SizeT size, UInt protection, Int fd,
                                                      Off64T offset);
extern Int VG_(check_executable)(Bool *is_setuid, const HChar *path, Bool allow_setuid);

/* Moves a descriptor to VG_(fd_hard_limit) or above, where the program cannot close it. */
extern Int VG_(safe_fd)(Int fd);
extern Int VG_(fd_hard_limit);

extern struct {
    Int fd; /* the core's struct has more fields, which the tool does not use */
} VG_(log_output_sink);

extern const HChar *VG_(name_of_launcher);
extern Int VG_(cl_exec_fd); /* the program's own file */
extern UWord *VG_(client_auxv);
extern UInt VG_(clo_max_threads);
extern Int VG_(clo_sanity_level);
extern Bool VG_(clo_trace_children);
extern Int VG_(count_living_threads)(void);
extern Int VG_(clo_vgdb); /* 0 for --vgdb=no */
extern void VG_(disable_vgdb_poll)(void);
extern SysRes VG_(do_sys_sigaction)(Int signal, const vki_sigaction_toK_t *action,
                                    vki_sigaction_fromK_t *old_action);

extern void VG_(discard_translations)(Addr start, ULong size_bytes, const HChar *who);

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
PG_WRAPPED(Int, do_exec, (const HChar *path, void *image));
PG_WRAPPED(SysRes, pre_exec_check, (const HChar *path, Int *fd, Bool allow_setuid));
PG_WRAPPED(Bool, resolve_filename, (Int fd, const HChar **path));
PG_WRAPPED(Int, mkstemp, (const HChar *part, HChar *path));
PG_WRAPPED(Int, unlink, (const HChar *path));
PG_WRAPPED(Bool, gdbserver_report_signal, (vki_siginfo_t * info, ThreadId thread));
PG_WRAPPED(void, disp_run_translations, (UWord outcome[2], volatile void *guest_state, Addr code));
PG_WRAPPED(SysRes, do_syscall,
           (UWord number, RegWord a, RegWord b, RegWord c, RegWord d, RegWord e, RegWord f,
            RegWord g, RegWord h));

/* The reader of ELF files compares each section's name, at `offset` in its file, through this. */
Int __wrap_vgModuleLocal_img_strcmp_c(void *file, ULong offset, const HChar *name);
Int __real_vgModuleLocal_img_strcmp_c(void *file, ULong offset, const HChar *name);

/* VEX checks a block's IR through the first of these, and folds its constants through the last. */
void __wrap_sanityCheckIRSB(const IRSB *block, const HChar *caller, Bool must_be_flat, IRType word);
void __real_sanityCheckIRSB(const IRSB *block, const HChar *caller, Bool must_be_flat, IRType word);
IRSB *__wrap_cprop_BB(IRSB *block);

/* The core calls a handler before each system call, which may complete it in the kernel's place. */
#define PG_SYSCALL_COMPLETE 1
typedef struct {
    Int stage;
    SysRes result;
} PgSyscallStatus;
typedef void PgSyscallHandler(ThreadId thread, void *layout, void *arguments,
                              PgSyscallStatus *status, UWord *flags);
extern SysRes VG_(mk_SysRes_Error)(UWord error);

#define RLIMIT_FSIZE 1
#define RLIMIT_AS 9

#define PG_PAGE_BITS 12
#define PG_PAGE_BYTES ((Addr)1 << PG_PAGE_BITS)

/* Makes a system call, and returns its result, or minus its error. */
static inline Word pg_syscall(UWord number, UWord a, UWord b, UWord c, UWord d)
{
    SysRes result = PG_ORIGINAL(do_syscall)(number, a, b, c, d, 0, 0, 0, 0);
    return sr_isError(result) ? -(Word)sr_Err(result) : (Word)sr_Res(result);
}
