/* Which functions of a linked file call or jump to which, as far as its x86 code shows. */
#pragma once

#include "lib/analysis/order/elf/pieces.h"

/* Indices of pieces. */
typedef struct {
    uint32_t caller;
    uint32_t callee;
} PgDirectCall;

/*
 * A new array of PgDirectCall, for pieces from pg_pieces_read(). It is empty for another
 * architecture, and for a debug file, which has no code. Nothing is disassembled, so once in a
 * while other bytes pass for a call.
 */
GArray *pg_direct_calls_read(const PgPieces *pieces);
