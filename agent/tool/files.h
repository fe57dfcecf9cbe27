/* Records the program's system calls on files. The sender resolves their paths. */
#pragma once

#include "agent/tool/private.h"

/* Records the exec that no call shows: that of the run's first program. */
void pg_files_start(void);

void pg_files_before_syscall(ThreadId thread, UInt number, const UWord *arguments);

/*
 * Records a call that has returned, or an exec that can no longer fail. `result` is the call's
 * result, or minus its error.
 */
void pg_files_after_syscall(ThreadId thread, Long result);
