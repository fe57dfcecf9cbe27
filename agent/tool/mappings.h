/* Records the program's mappings as they change, and keeps the pages' states in step. */
#pragma once

#include "agent/tool/private.h"

/* Records what is mapped when the first thread starts, and every change from then on. */
void pg_mappings_start(ThreadId thread);

void pg_mappings_before_syscall(UInt number, const UWord *arguments);
void pg_mappings_after_syscall(UInt number, const UWord *arguments, SysRes result);
