/*
 * A call stack, as recorders write it and the model keeps it. proto/pagein.proto has the details.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "pagein.pb-c.h"

#define PG_STACK_END(name) PAGEIN__STACK_END__STACK_END_##name
#define PG_STACK_END_COUNT (PG_STACK_END(CUT_SHORT) + 1)

/* One frame of an interpreter. Each of its last three members is 0 if it is not known. */
typedef struct {
    uint32_t position; /* This is the index in `ips` of the interpreter's loop that runs it. */
    uint32_t file;
    uint32_t function; /* This is the address of the function's symbol in `file`. */
    uint32_t line;
} PgScriptFrame;

#define PG_SCRIPT_FRAME_NUMBERS (sizeof(PgScriptFrame) / sizeof(uint32_t))

/* Both arrays begin with the innermost frame. A stack borrows them. */
typedef struct {
    const uint64_t *ips;
    uint32_t depth;
    const PgScriptFrame *scripts;
    uint32_t script_count;
    Pagein__StackEnd end;
} PgStack;

/* Returns how much of PG_STACK_WINDOW_BYTES a stack takes. */
size_t pg_stack_weight_bytes(const PgStack *stack);

/* Returns a copy of a stack and its arrays, in one block that g_free() releases. */
PgStack *pg_stack_copy(const PgStack *stack);

/* Returns the name that users see, such as "cut-short", or "" if the end is not known. */
const char *pg_stack_end_name(Pagein__StackEnd end);
