/*
 * How to get from code at one address to its caller, in eight bytes. Nearly all that unwinding
 * tables say fits such a rule. The probe's eBPF programs follow rules too, so this header needs no
 * library.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A frame's base is the stack pointer from before the call that made the frame. */
typedef enum {
    PG_RULE_NONE, /* Nothing is known of the code, so a stack ends there. */
    PG_RULE_OUTERMOST,
    /* The tables say more than a rule can hold. */
    PG_RULE_COMPLEX,
    /* The code returns from a signal's handler, so the stack holds the kernel's ucontext_t. */
    PG_RULE_SIGNAL,

    /* In these rules, the base lies `base_offset` bytes above a register. */
    PG_RULE_FROM_SP,
    PG_RULE_FROM_FP,
    PG_RULE_FROM_BX,
    PG_RULE_OTHER_STACK, /* It is as PG_RULE_FROM_FP, but the caller may be on another stack. */
} PgRuleKind;

typedef struct {
    int32_t base_offset;
    uint8_t kind; /* PgRuleKind */
    /* A saved register lies this many words below the base. With 0, it still has its value. */
    uint8_t fp_slot;
    uint8_t bx_slot;
    /* The address cannot be the last byte of a call, so no caller's frame can have it. */
    uint8_t ends_no_call : 1;
    /* In a caller's frame, the frame pointer would serve as well as this rule. */
    uint8_t keeps_fp : 1;
    uint8_t zeroes : 6; /* Rules are compared as words, so no bit is left undefined. */
} PgUnwindRule;

/* The registers that rules use. In a caller's frame, `ip` lies within the call instruction. */
typedef struct {
    uint64_t ip;
    uint64_t sp;
    uint64_t fp;
    uint64_t bx;
} PgUnwindFrame;

/* These are the places of registers in the ucontext_t of x86-64, in bytes. */
enum {
    PG_CONTEXT_FP = 120,
    PG_CONTEXT_BX = 128,
    PG_CONTEXT_SP = 160,
    PG_CONTEXT_IP = 168,
};

/* Reads one word of the stack. Returns false, and leaves `*word` in any state, if it cannot. */
typedef bool (*PgUnwindReader)(void *memory, uint64_t address, uint64_t *word);

/*
 * Steps from `frame` to its caller. Returns false, and changes nothing, if the rule leads nowhere.
 */
static inline __attribute__((always_inline)) bool
pg_unwind_follow(PgUnwindRule rule, PgUnwindFrame *frame, uint64_t word_bytes, PgUnwindReader read,
                 void *memory)
{
    PgUnwindFrame caller = *frame;
    if (rule.kind == PG_RULE_SIGNAL) {
        if (!read(memory, frame->sp + PG_CONTEXT_FP, &caller.fp) ||
            !read(memory, frame->sp + PG_CONTEXT_BX, &caller.bx) ||
            !read(memory, frame->sp + PG_CONTEXT_SP, &caller.sp) ||
            !read(memory, frame->sp + PG_CONTEXT_IP, &caller.ip))
            return false;
        *frame = caller;
        return true;
    }
    if (rule.kind < PG_RULE_FROM_SP)
        return false;
    caller.sp = rule.base_offset + (rule.kind == PG_RULE_FROM_SP   ? frame->sp
                                    : rule.kind == PG_RULE_FROM_BX ? frame->bx
                                                                   : frame->fp);
    /* Each frame must lie above the one before, which keeps a damaged stack from looping. */
    if ((caller.sp <= frame->sp && rule.kind != PG_RULE_OTHER_STACK) ||
        caller.sp % word_bytes != 0 || !read(memory, caller.sp - word_bytes, &caller.ip))
        return false;
    /* A register whose slot cannot be read is lost, which matters only if a caller needs it. */
    if (rule.fp_slot && !read(memory, caller.sp - rule.fp_slot * word_bytes, &caller.fp))
        caller.fp = 0;
    if (rule.bx_slot && !read(memory, caller.sp - rule.bx_slot * word_bytes, &caller.bx))
        caller.bx = 0;
    caller.ip--;
    *frame = caller;
    return true;
}
