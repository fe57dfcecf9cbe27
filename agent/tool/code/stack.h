/* The call stack of an access, which may lie a few instructions in the past. */
#pragma once

#include "agent/tool/private.h"

/* Where an access comes from. Only a call stack needs `sp` and `fp`. */
typedef struct {
    Addr ip;
    Addr sp;
    Addr fp;
} PgOrigin;

/* Returns an origin at `ip`, with the running thread's present stack and frame pointers. */
PgOrigin pg_origin_at(Addr ip);

/* Fills `ips` with up to --pagein-stacks addresses, innermost first, and returns their number. */
UInt pg_stack(const PgOrigin *origin, ULong *ips);
