/*
 * With --pagein-calls: follows each thread's calls on a stack of its own, and counts them by arc.
 *
 * A frame ends when the stack pointer rises above its return address, whether by a return, a
 * longjmp or an exception. So code that moves between stacks, as coroutines do, ends frames early
 * or late: its calls are all counted, but some under the wrong caller.
 *
 * Without the option, none of these does anything.
 */
#pragma once

#include "agent/tool/private.h"

#include <pub_tool_tooliface.h>

void pg_calls_init(void);

/*
 * Adds the code that follows calls to a block whose segments are instrumented already, and returns
 * the resulting block.
 */
IRSB *pg_calls_instrument(IRSB *block);

/* Translated code calls these three as it leaves a block. `budget` is what PG_BUDGET_SLOT holds. */
VG_REGPARM(3) void pg_calls_call(Addr target, Addr sp, Word budget);
VG_REGPARM(3) void pg_calls_return(Addr target, Addr sp, Word budget);
VG_REGPARM(3) void pg_calls_jump(Addr target, Addr sp, Word budget);

/* The functions below may be called only while no translated code runs. */
void pg_calls_code_starts(ThreadId id);
void pg_calls_before_signal(ThreadId id, Bool changes_stack);
void pg_calls_before_syscall(UInt number);
void pg_calls_in_child(ThreadId id);

/*
 * Forgets the code in a range that is unmapped or replaced. Call it before the sender hears of the
 * change, while the sender can still name the functions there.
 */
void pg_calls_forget_code(Addr start, SizeT size_bytes);

/* Sends all that has been counted since the last time, with the cost of open calls so far. */
void pg_calls_flush(void);
