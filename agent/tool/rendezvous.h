/*
 * The rendezvous of <link.h>. Valgrind is this process's loader, so a debugger or a profiler that
 * looks from outside finds the modules here: through the tool's DT_DEBUG, or as _r_debug.
 */
#pragma once

#include "agent/tool/private.h"

/* Lists the tool itself, and what Valgrind has loaded: the program and its interpreter. */
void pg_rendezvous_start(void);

/* Call these once the program has changed its mappings. */
void pg_rendezvous_mapped(Addr start, SizeT size_bytes);
void pg_rendezvous_unmapped(Addr start, SizeT size_bytes);
