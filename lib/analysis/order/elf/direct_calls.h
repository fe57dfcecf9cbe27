/* Which functions of a linked file call or jump to which, as far as its x86 code shows. */
#pragma once

#include "lib/analysis/order/elf/pieces.h"

/* A call or jump from one function to another. Both fields are indices of pieces. */
typedef struct {
    uint32_t caller;
    uint32_t callee;
} PgDirectCall;

/*
 * Returns a new array of PgDirectCall, for pieces that came from pg_pieces_read(). The array is
 * empty for an architecture other than x86, and for a debug file, which has no code. Nothing is
 * disassembled, so now and then other bytes are mistaken for a call.
 */
GArray *pg_direct_calls_read(const PgPieces *pieces);
