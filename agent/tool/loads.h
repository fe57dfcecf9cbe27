/* Records the stack on which a library is loaded, for the sender to find out who asked for it. */
#pragma once

#include "agent/tool/private.h"

/*
 * Records the running thread's stack. Call it within the loader's system call. `header` is the
 * library's first address.
 */
void pg_loads_record(Addr header);
