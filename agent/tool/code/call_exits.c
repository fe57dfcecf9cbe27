/* Adds the code that tells calls.c of each way out of a block that may begin or end a call. */
#include "agent/tool/code/call_arcs.h"
#include "agent/tool/code/calls.h"
#include "agent/tool/code/segment.h"
#include "agent/tool/options.h"

#include <pub_tool_machine.h>

static IRExpr *get_word(IRSB *out, Int offset)
{
    IRType type = VG_WORDSIZE == 8 ? Ity_I64 : Ity_I32;
    IRTemp temporary = newIRTemp(out->tyenv, type);
    addStmtToIRSB(out, IRStmt_WrTmp(temporary, IRExpr_Get(offset, type)));
    return IRExpr_RdTmp(temporary);
}

static void add_helper(IRSB *out, const HChar *name, void *helper, IRExpr *target, IRExpr *guard)
{
    IRExpr *sp = get_word(out, PG_SP_OFFSET);
    IRExpr *budget = get_word(out, PG_GUEST_BYTES + PG_BUDGET_SLOT * sizeof(UWord));
    IRDirty *call = unsafeIRDirty_0_N(3, name, VG_(fnptr_to_fnentry)(helper),
                                      mkIRExprVec_3(target, sp, budget));
    if (guard)
        call->guard = guard;
    addStmtToIRSB(out, IRStmt_Dirty(call));
}

static Bool stays_in_function(const IRExpr *target)
{
    if (target->tag != Iex_Const)
        return False;
    const IRConst *address = target->Iex.Const.con;
    return pg_target_kind(address->tag == Ico_U64 ? address->Ico.U64 : address->Ico.U32) ==
           PG_TARGET_PLAIN;
}

static void add_exit(IRSB *out, IRJumpKind kind, IRExpr *target, IRExpr *guard)
{
    if (kind == Ijk_Call)
        add_helper(out, "pg_calls_call", pg_calls_call, target, guard);
    else if (kind == Ijk_Ret)
        add_helper(out, "pg_calls_return", pg_calls_return, target, guard);
    else if (kind == Ijk_Boring && !stays_in_function(target))
        add_helper(out, "pg_calls_jump", pg_calls_jump, target, guard);
}

IRSB *pg_calls_instrument(IRSB *block)
{
    if (!pg_settings.calls)
        return block;
    IRSB *out = deepCopyIRSBExceptStmts(block);
    for (Int i = 0; i < block->stmts_used; i++) {
        IRStmt *statement = block->stmts[i];
        if (statement->tag == Ist_Exit)
            add_exit(out, statement->Ist.Exit.jk, IRExpr_Const(statement->Ist.Exit.dst),
                     statement->Ist.Exit.guard);
        addStmtToIRSB(out, statement);
    }
    add_exit(out, out->jumpkind, out->next, NULL);
    return out;
}
