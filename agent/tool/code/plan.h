/* Finds a segment's accesses in the IR, and the fewest look-ups that cover them. */
#pragma once

#include "agent/tool/code/segment.h"

#include <pub_tool_tooliface.h>

/* A word that the segment's code saves for a replay. */
typedef struct {
    Int statement; /* the word is saved just before this statement */
    IRExpr *value;
    IRExpr *guard; /* NULL, or a condition; where it is false, 0 is saved instead */
    /*
     * A value needs no saving if a register holds it from that statement to the segment's end. In
     * that case `slot` counts words of the guest state.
     */
    Bool in_register;
    UInt slot;
} PgBase;

/* One look-up, of the bytes from `first` to `last` beyond a base. */
typedef struct {
    UInt base;
    Word first;
    Word last;
    RingAccess access;
} PgGroup;

typedef struct {
    Int end; /* the statement that leaves the segment, or the number of statements */
    PgSegmentShape shape;
    UInt base_count;
    UInt group_count;
    PgBase bases[PG_MAX_ACCESSES];
    PgGroup groups[PG_MAX_ACCESSES];
    PgAccess accesses[PG_MAX_ACCESSES];
    UChar lengths[PG_MAX_INSTRUCTIONS];
} PgPlan;

/* Call once for a block, before planning its segments in order. */
void pg_plan_begin_block(const IRSB *block);

/* Plans the segment that begins at a statement. The plan lasts until the next call. */
const PgPlan *pg_plan_segment(Int first);

/* Returns the value of a constant of 32 or 64 bits. */
UWord pg_constant_of(const IRExpr *atom);

/*
 * Returns whether a jump reports a misaligned vector, a bad selector or the like. An exit of such a
 * kind stops at its own instruction, as a fault does.
 */
Bool pg_jump_is_fault(IRJumpKind kind);

/* Returns whether the program can get a signal from this statement. */
Bool pg_statement_may_fault(const IRStmt *statement);
