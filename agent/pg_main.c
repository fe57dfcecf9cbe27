/*
 * pagein: a Valgrind tool that records the first touch of every page.
 *
 * It sees what the program does, not what the kernel does about it: a first touch is not a page
 * fault. It does not see accesses by other processes or devices, by the kernel outside a system
 * call (io_uring, AIO) or in one that Valgrind does not describe, or pages that the kernel maps
 * unasked (MAP_POPULATE, fault-around). The program runs on Valgrind's CPU, with no vDSO and no
 * AVX-512, so a library may choose other code than it does natively.
 *
 * This file follows the process's life. Records go through a ring to pagein-sender (pg_link.h).
 */
#include "pg_private.h"

#include <pub_tool_xarray.h>

#include <pub_tool_clientstate.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_options.h>
#include <pub_tool_threadstate.h>

#include "pg_calls.h"
#include "pg_files.h"
#include "pg_instrument.h"
#include "pg_kernel.h"
#include "pg_mappings.h"
#include "pg_monitor.h"
#include "pg_options.h"
#include "pg_record.h"
#include "pg_segment.h"

#define UNUSED __attribute__((unused))

static Bool started;

/* The exec under way, if any. Valgrind keeps its lock from the system call to the point of no
 * return. */
static enum {
    NO_EXEC,
    UNTRACED_EXEC,
    TRACED_EXEC
} exec_call;
static HChar exec_loss[256]; /* why it is untraced against the user's wish, or empty */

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
    pg_link_confirm();
    pg_files_start();
    pg_mappings_start(thread);
}

static void finish(RingEnding ending, Int status)
{
    if (started) {
        record_end(ending, status);
        pg_link_close();
    }
}

/* Valgrind's `fini` is told neither the exit status nor the fatal signal; these two are. */
void PG_WRAPPER(client_exit)(Int status)
{
    finish(RING_EXITED, status & 0xff);
    PG_ORIGINAL(client_exit)(status);
}

void PG_WRAPPER(kill_self)(Int signal)
{
    finish(RING_SIGNALLED, signal);
    PG_ORIGINAL(kill_self)(signal);
}

static void fini(Int status UNUSED)
{
}

Bool PG_WRAPPER(should_we_trace_this_child)(const HChar *program, const HChar **arguments)
{
    Bool traced = PG_ORIGINAL(should_we_trace_this_child)(program, arguments);
    /* Valgrind would make the exec fail, so the program runs natively instead. */
    Bool privileged = False;
    if (traced)
        VG_(check_executable)(&privileged, program, False);
    exec_loss[0] = '\0';
    if (privileged) {
        traced = False;
        VG_(snprintf)
        (exec_loss, sizeof exec_loss, "a setuid, setgid or setcap program ran unrecorded: %s",
         program);
    }
    exec_call = traced ? TRACED_EXEC : UNTRACED_EXEC;
    return traced;
}

/* During an exec, Valgrind calls this once nothing can fail any more. */
void PG_WRAPPER(nuke_all_threads_except)(ThreadId survivor, Int reason)
{
    if (exec_call != NO_EXEC) {
        pg_kernel_end_syscall(survivor, 0, 0);
        pg_files_after_syscall(survivor, 0);
    }
    if (exec_call == TRACED_EXEC) {
        record_end(RING_EXECED, 0);
        pg_link_before_traced_exec();
    } else if (exec_call == UNTRACED_EXEC) {
        if (exec_loss[0])
            pg_record((RingRecord){.type = RECORD_LOSS}, exec_loss, VG_(strlen)(exec_loss));
        finish(RING_EXECED, True);
    }
    exec_call = NO_EXEC;
    PG_ORIGINAL(nuke_all_threads_except)(survivor, reason);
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
    pg_link_before_fork();
}

static void in_child(ThreadId thread)
{
    pg_link_in_child();
    pg_record_learn_thread(thread);
    pg_calls_in_child(thread);
    pg_segments_restart();
    pg_touch_count = 0;
    record_start();
}

static void before_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count UNUSED)
{
    pg_calls_before_syscall(number);
    pg_kernel_begin_syscall(thread, number, arguments);
    pg_files_before_syscall(thread, number, arguments);
    pg_mappings_before_syscall(number, arguments);
}

static void after_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count UNUSED,
                          SysRes result)
{
    exec_call = NO_EXEC;
    pg_link_after_fork(); /* here, because a failed fork skips the parent's fork hook */
    pg_kernel_end_syscall(thread, sr_Res(result), sr_Err(result));
    pg_files_after_syscall(thread,
                           sr_isError(result) ? -(Long)sr_Err(result) : (Long)sr_Res(result));
    pg_mappings_after_syscall(number, arguments, result);
}

static void code_starts(ThreadId thread, ULong blocks UNUSED)
{
    pg_calls_code_starts(thread);
    pg_segments_start();
}

static void code_stops(ThreadId thread UNUSED, ULong blocks UNUSED)
{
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
    pg_link_open();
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
