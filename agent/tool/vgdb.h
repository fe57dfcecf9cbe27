/*
 * Valgrind's server for vgdb keeps files in the temporary folder, and ends the process if it cannot
 * make them. This does without the server wherever that could happen.
 */
#pragma once

#include "agent/tool/private.h"

void pg_vgdb_init(void);
void pg_vgdb_before_syscall(UInt number);

/* Call the first in a forked child before Valgrind's own handler, and the second after it. */
void pg_vgdb_in_child(void);
void pg_vgdb_after_syscall(void);
