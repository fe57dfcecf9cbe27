/*
 * Foresees why the kernel would refuse an exec. Valgrind gives up the running program before it
 * makes the call, so a refusal that it has not foreseen ends the process.
 */
#pragma once

#include "agent/tool/private.h"

/*
 * Returns the error with which the kernel would refuse the exec, or 0. The caller has already
 * checked that `path` may be executed.
 */
Int pg_exec_check(const HChar *path, Addr arguments, Addr environment);

/* Returns whether the program, or a script's interpreter, is for another kind of processor. */
Bool pg_exec_is_foreign(const HChar *path);
