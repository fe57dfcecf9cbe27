/* Serves the requests that a program makes through pagein.h, and those from vgdb and gdb. */
#pragma once

#include "agent/tool/private.h"

/* Handles a client request for Valgrind. Returns False if the request is not the tool's. */
Bool pg_monitor_serve(ThreadId thread, UWord *arguments, UWord *result);
