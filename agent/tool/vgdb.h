/*
 * Valgrind's server for vgdb keeps files in the temporary folder, and ends the process if it cannot
 * make them. This does without the server wherever that could happen.
 */
#pragma once

#include "agent/tool/private.h"

void pg_vgdb_init(void);
void pg_vgdb_before_syscall(UInt number);

/*
 * Keeps a forked child from starting a server that would fail. Call it before Valgrind's own
 * handler of the fork.
 */
void pg_vgdb_in_child(void);

/* Restores the option that pg_vgdb_in_child() changed. Call it after Valgrind's own handler. */
void pg_vgdb_after_syscall(void);
