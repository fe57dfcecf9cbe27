/* What a running program can be asked: by itself through pagein.h, or by vgdb and gdb. */
#pragma once

#include "agent/tool/private.h"

/* Valgrind's handler of client requests. False for one that is not the tool's. */
Bool pg_monitor_serve(ThreadId thread, UWord *arguments, UWord *result);
