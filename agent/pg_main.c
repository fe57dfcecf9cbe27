/*
 * pagein: a Valgrind tool that records the first touch of every page.
 *
 * It sees what the program does, not what the kernel does about it: a first touch is not a page
 * fault. It does not see accesses by other processes or devices, by the kernel outside a system
 * call (io_uring, AIO) or in one that Valgrind does not describe, or pages that the kernel maps
 * unasked (MAP_POPULATE, fault-around). The program runs on Valgrind's CPU, with no vDSO and no
 * AVX-512, so a library may choose other code than it does natively.
 *
 * This file follows the process's life. Records go through a ring to pagein-sender
 * (agent/tool/channel.h).
 */
#include "agent/tool/private.h"

#include <pub_tool_xarray.h>

#include <pub_tool_clientstate.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_options.h>
#include <pub_tool_threadstate.h>

#include "agent/tool/code/calls.h"
#include "agent/tool/code/instrument.h"
#include "agent/tool/code/segment.h"
#include "agent/tool/exec.h"
#include "agent/tool/files.h"
#include "agent/tool/image.h"
#include "agent/tool/kernel.h"
#include "agent/tool/mappings.h"
#include "agent/tool/monitor.h"
#include "agent/tool/options.h"
#include "agent/tool/record.h"
#include "agent/tool/signals.h"
#include "agent/tool/vgdb.h"
#include "agent/tool/waits.h"

#define UNUSED __attribute__((unused))

/*
 * Valgrind allows 500 threads by default. Each thread that is allowed costs every process some
 * kilobytes, whether or not it is used.
 */
#define VALGRINDS_MAX_THREADS 500
#define MAX_THREADS 4096

static Bool started;
static Bool finished;

static void record_word(const HChar *word)
{
    pg_record((RingRecord){.type = RECORD_WORD}, word, VG_(strlen)(word));
}

static void record_start(void)
{
    pg_record((RingRecord){.type = RECORD_START,
                           .detail = VG_WORDSIZE * 8,
                           .address = VG_(getpid)(),
                           .other = VG_(getppid)()},
              NULL, 0);
}

static void record_end(RingEnding ending, Int status)
{
    /* When Valgrind gives up, its allocator may be what has failed. */
    if (ending != RING_GAVE_UP)
        pg_calls_flush();
    pg_record((RingRecord){.type = RECORD_END, .detail = ending, .other = status}, NULL, 0);
}

static void thread_starts(ThreadId thread)
{
    pg_record_learn_thread(thread);
    if (started)
        return;
    started = True;
    record_word(VG_(args_the_exename));
    for (Word i = 0; i < VG_(sizeXA)(VG_(args_for_client)); i++)
        record_word(*(HChar **)VG_(indexXA)(VG_(args_for_client), i));
    record_start();
    pg_channel_confirm();
    pg_files_start();
    pg_mappings_start(thread);
}

static void finish(RingEnding ending, Int status)
{
    if (started && !finished) {
        finished = True;
        record_end(ending, status);
        pg_channel_close();
    }
}

/*
 * Valgrind tells `fini` neither the exit status nor the fatal signal, so the tool wraps
 * client_exit() and kill_self(), which are told.
 */
void PG_WRAPPER(client_exit)(Int status)
{
    finish(RING_EXITED, status & 0xff);
    PG_ORIGINAL(client_exit)(status);
}

void PG_WRAPPER(kill_self)(Int signal)
{
    pg_signals_explain(signal);
    finish(RING_SIGNALLED, signal);
    PG_ORIGINAL(kill_self)(signal);
}

static void fini(Int status UNUSED)
{
}

/* Valgrind makes its own system calls through this, the one that ends a failed run included. */
SysRes PG_WRAPPER(do_syscall)(UWord number, RegWord a, RegWord b, RegWord c, RegWord d, RegWord e,
                              RegWord f, RegWord g, RegWord h)
{
    if (number == __NR_exit_group)
        finish(RING_GAVE_UP, a & 0xff);
    const HChar *path = (const HChar *)a;
    if (number == __NR_execve)
        pg_exec_correct(&path, (const HChar **)b);
    return PG_ORIGINAL(do_syscall)(number, (RegWord)path, b, c, d, e, f, g, h);
}

/* During an exec, Valgrind calls this once nothing can fail any more. */
void PG_WRAPPER(nuke_all_threads_except)(ThreadId survivor, Int reason)
{
    PgExec exec = pg_exec_under_way();
    if (exec != PG_NO_EXEC) {
        pg_kernel_end_syscall(survivor, 0, 0);
        pg_files_after_syscall(survivor, 0);
        pg_exec_commit();
    }
    if (exec == PG_TRACED_EXEC)
        record_end(RING_EXECED, 0);
    else if (exec == PG_UNTRACED_EXEC)
        finish(RING_EXECED, True);
    PG_ORIGINAL(nuke_all_threads_except)(survivor, reason);
}

/*
 * Of DWARF, the tool needs only the unwind tables. This hides the other sections, since Valgrind
 * 3.19 gives up on those that clang writes, and on any that zstd has compressed.
 */
Int __wrap_vgModuleLocal_img_strcmp_c(void *file, ULong offset, const HChar *name)
{
    Bool is_hidden = VG_(strstr)(name, "debug_") && !VG_(strstr)(name, "debug_frame");
    return is_hidden ? 1 : __real_vgModuleLocal_img_strcmp_c(file, offset, name);
}

/* Reading debug information is half of Valgrind's start-up, and only stacks and calls need it. */
ULong PG_WRAPPER(di_notify_mmap)(Addr address, Bool allow_valgrinds, Int fd)
{
    if (!pg_settings.stack_depth && !pg_settings.calls && VG_(clo_verbosity) <= 1)
        return 0;
    return PG_ORIGINAL(di_notify_mmap)(address, allow_valgrinds, fd);
}

static void before_fork(ThreadId thread UNUSED)
{
    pg_channel_before_fork();
}

static void in_child(ThreadId thread)
{
    pg_vgdb_in_child();
    pg_channel_in_child();
    pg_record_learn_thread(thread);
    pg_calls_in_child(thread);
    pg_segments_restart();
    pg_touch_count = 0;
    record_start();
}

/*
 * Ends a process that starts one thread too many, and says why. Left to itself, Valgrind would
 * panic and print the stack of every thread.
 */
static void check_thread_count(UInt number, const UWord *arguments)
{
    if (number != __NR_clone || !(arguments[0] & VKI_CLONE_THREAD) ||
        (UInt)VG_(count_living_threads)() + 1 < VG_N_THREADS)
        return;
    pg_channel_write_loss(
        "process %d was ended, since it needs more than %u threads; record it with "
        "--native, or with valgrind --tool=pagein --max-threads=N",
        VG_(getpid)(), VG_N_THREADS - 1);
    VG_(exit)(1);
}

static void before_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count UNUSED)
{
    check_thread_count(number, arguments);
    pg_vgdb_before_syscall(number);
    pg_exec_before_syscall(number, arguments);
    pg_calls_before_syscall(number);
    pg_kernel_begin_syscall(thread, number, arguments);
    pg_files_before_syscall(thread, number, arguments);
    pg_mappings_before_syscall(number, arguments);
    pg_waits_before_syscall(number, arguments);
}

static void after_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count UNUSED,
                          SysRes result)
{
    pg_exec_after_syscall();
    pg_vgdb_after_syscall();
    /* The channel is told of a fork's end here, because a failed fork skips the parent's hook. */
    pg_channel_after_fork();
    pg_kernel_end_syscall(thread, sr_Res(result), sr_Err(result));
    pg_files_after_syscall(thread,
                           sr_isError(result) ? -(Long)sr_Err(result) : (Long)sr_Res(result));
    pg_mappings_after_syscall(number, arguments, result);
    pg_waits_after_syscall(number, arguments, result);
}

static void code_starts(ThreadId thread, ULong blocks UNUSED)
{
    pg_calls_code_starts(thread);
    pg_segments_start();
}

static void code_stops(ThreadId thread, ULong blocks UNUSED)
{
    pg_signals_code_stops(thread);
    pg_segments_stop();
}

/* A fault's signal frame is built, and the registers changed, before the code is said to stop. */
static void before_signal(ThreadId thread, Int signal UNUSED, Bool on_own_stack)
{
    pg_segments_stop();
    pg_calls_before_signal(thread, on_own_stack);
}

static void translation_discarded(Addr entry, VexGuestExtents extents)
{
    pg_segments_discard(entry, extents.base[0]);
}

static void post_clo_init(void)
{
    pg_image_finish();
    pg_vgdb_init();
    pg_channel_open();
    pg_instrument_init();
    pg_segments_init();
    pg_calls_init();
}

static void pre_clo_init(void)
{
    VG_(details_name)("pagein");
    VG_(details_version)(PAGEIN_VERSION);
    VG_(details_description)("a recorder of the first touch of every page");
    VG_(details_copyright_author)("Free software, under the GNU GPL, version 2 or later.");
    VG_(details_bug_reports_to)("pagein's developers");
    VG_(details_avg_translation_sizeB)(330);

    if (VG_(clo_max_threads) == VALGRINDS_MAX_THREADS)
        VG_N_THREADS = VG_(clo_max_threads) = MAX_THREADS;

    VG_(basic_tool_funcs)(post_clo_init, pg_instrument, fini);
    VG_(needs_superblock_discards)(translation_discarded);
    VG_(needs_syscall_wrapper)(before_syscall, after_syscall);
    VG_(needs_client_requests)(pg_monitor_serve);
    VG_(track_pre_thread_first_insn)(thread_starts);
    VG_(track_start_client_code)(code_starts);
    VG_(track_stop_client_code)(code_stops);
    VG_(track_pre_deliver_signal)(before_signal);
    VG_(atfork)(before_fork, NULL, in_child);
    pg_options_register();
    pg_kernel_register();
}

VG_DETERMINE_INTERFACE_VERSION(pre_clo_init)
