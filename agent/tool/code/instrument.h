/*
 * Cuts a block of VEX IR into segments, and adds their code. agent/tool/code/segment.h explains
 * what a segment is.
 */
#pragma once

#include "agent/tool/private.h"

#include <pub_tool_tooliface.h>

/* Sets VEX up so that a block holds exactly the instructions and accesses that will run. */
void pg_instrument_init(void);

IRSB *pg_instrument(VgCallbackClosure *closure, IRSB *in, const VexGuestLayout *layout,
                    const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                    IRType host_word);
