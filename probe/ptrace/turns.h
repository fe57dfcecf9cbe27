/*
 * Decides when the stopped threads of a process go on. That is at once, with two exceptions.
 *
 * While one thread, the `trap_taker`, enters the program's SIGTRAP handler, the others are held,
 * so that none of them can reset that signal's action by hitting a breakpoint.
 *
 * When a process `is_leaving`, its threads are held until all of them have stopped. Then SIGTRAP's
 * action is restored, and they can be detached together.
 */
#pragma once

#include "probe/ptrace/thread.h"

/*
 * Lets those threads go on that may. `stopped` is the thread whose `stop` has just been filled in,
 * or NULL after any other change. Returns TRUE if the process is leaving and ready to be detached.
 */
gboolean probe_turns_advance(ProbeGroup *group, ProbeThread *stopped);

/*
 * Begins to bring a process's threads to a stop at which they can be detached. The caller has
 * removed the process's breakpoints.
 */
void probe_turns_begin_leaving(ProbeGroup *group);

/* Detaches the threads of a process that is ready for it. The caller then forgets them. */
void probe_turns_detach(const ProbeGroup *group);
