/*
 * Foresees why the kernel would refuse an exec. Valgrind gives up the running program before it
 * makes the call, so a refusal that it has not foreseen ends the process.
 */
#pragma once

#include "agent/tool/private.h"

/* The error that the kernel would give for a program that may be executed, or 0. */
Int pg_exec_check(const HChar *path, Addr arguments, Addr environment);

/* Whether the program, or the interpreter of a script, is for another kind of processor. */
Bool pg_exec_is_foreign(const HChar *path);
