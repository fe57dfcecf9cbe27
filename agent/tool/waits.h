/*
 * Hides the sender's keeper from a program that waits until it has no children, as strace does. A
 * wait with __WALL or __WCLONE would count the keeper as one, and so would never end.
 */
#pragma once

#include "agent/tool/private.h"

void pg_waits_before_syscall(UInt number, const UWord *arguments);
void pg_waits_after_syscall(UInt number, const UWord *arguments, SysRes result);
