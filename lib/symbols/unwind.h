/* Walks up a copy of an x86 or x86-64 stack, by the binaries' unwind tables. */
#pragma once

#include "lib/symbols/binary.h"

typedef struct {
    uint64_t ip; /* In a caller's frame, this lies within the call instruction. */
    uint64_t sp;
    uint64_t fp;

    unsigned word_bytes;
    uint64_t stack_start;
    const uint8_t *stack;
    size_t stack_bytes;
} PgUnwind;

/*
 * Steps to the caller of the code at `ip`, which lies in `binary`. Returns FALSE at the outermost
 * frame, at the end of the copy of the stack, and where the tables ask for a register other than
 * `ip`, `sp` and `fp`.
 */
gboolean pg_unwind_step(PgUnwind *unwind, PgBinary *binary, uint64_t bias);
