/* Walks up a copy of an x86 or x86-64 stack, by the binaries' unwinding tables. */
#pragma once

#include "lib/symbols/binary.h"
#include "lib/symbols/unwind_rule.h"

#define PG_UNWIND_REGISTERS 16

typedef struct {
    PgUnwindFrame frame;
    /*
     * The innermost frame may have all of its general registers, by their numbers in DWARF. They
     * are borrowed, and `registers` is NULL if only those of `frame` are known.
     */
    const uint64_t *registers;
    /* The latest step was out of a signal's handler, so `frame.ip` is in no call. */
    gboolean was_interrupted;

    unsigned word_bytes;
    PgUnwindReader read;
    void *memory;
} PgUnwind;

/*
 * Returns the rule for a linked address in `binary`, from its .eh_frame, its .debug_frame or Go's
 * table. Code that has none of those follows frame pointers, unless its instructions show that it
 * keeps none. `binary` is NULL for code that cannot be read. This is slow, so keep the result.
 */
PgUnwindRule pg_unwind_find_rule(PgBinary *binary, uint64_t address, unsigned word_bytes);

/*
 * Steps to the caller of the code at `frame.ip`, whose rule is `rule`. That code lies in `binary`,
 * which is loaded with `bias`. Returns FALSE at the outermost frame, and wherever a register or a
 * word of the stack is needed and not known.
 */
gboolean pg_unwind_step(PgUnwind *unwind, PgUnwindRule rule, PgBinary *binary, uint64_t bias);

/* One piece of a stack, as the `memory` of pg_unwind_read_copy(). */
typedef struct {
    uint64_t start;
    const uint8_t *bytes;
    size_t size_bytes;
    unsigned word_bytes;
} PgStackCopy;

bool pg_unwind_read_copy(void *copy, uint64_t address, uint64_t *word);
