/* The kernel's reads and writes of the program's memory, for system calls and signal frames. */
#pragma once

#include "agent/tool/private.h"

void pg_kernel_register(void);

void pg_kernel_begin_syscall(ThreadId thread, UInt number, const UWord *arguments);

/* Reports the call's accesses, now that its result tells how many of them happened. */
void pg_kernel_end_syscall(ThreadId thread, UWord result, UWord error);
