#include "lib/recording/stack.h"

#include <glib.h>
#include <string.h>

#define STACK_OVERHEAD_BYTES 96

static size_t frame_bytes(const PgStack *stack)
{
    return stack->depth * sizeof *stack->ips + stack->script_count * sizeof *stack->scripts;
}

size_t pg_stack_weight_bytes(const PgStack *stack)
{
    return STACK_OVERHEAD_BYTES + frame_bytes(stack);
}

PgStack *pg_stack_copy(const PgStack *stack)
{
    PgStack *copy = g_malloc(sizeof *copy + frame_bytes(stack));
    uint64_t *ips = (uint64_t *)(copy + 1);
    PgScriptFrame *scripts = (PgScriptFrame *)(ips + stack->depth);
    *copy = (PgStack){ips, stack->depth, scripts, stack->script_count, stack->end};
    if (stack->depth)
        memcpy(ips, stack->ips, stack->depth * sizeof *ips);
    if (stack->script_count)
        memcpy(scripts, stack->scripts, stack->script_count * sizeof *scripts);
    return copy;
}

const char *pg_stack_end_name(Pagein__StackEnd end)
{
    static const char *const names[PG_STACK_END_COUNT] = {"", "whole", "too-deep", "cut-short"};
    return names[end];
}
