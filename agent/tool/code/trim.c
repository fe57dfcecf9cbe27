#include "agent/tool/code/trim.h"

#include "agent/tool/code/plan.h"

/* A byte of the guest state is overwritten further on if its stamp is the current one. */
static UInt stamps[PG_GUEST_BYTES];
static UInt current_stamp;

static void set_stamps(Int offset, IRType type, UInt stamp)
{
    for (Int i = sizeofIRType(type); i-- > 0;)
        stamps[offset + i] = stamp;
}

static Bool is_overwritten(Int offset, IRType type)
{
    for (Int i = sizeofIRType(type); i-- > 0;)
        if (stamps[offset + i] != current_stamp)
            return False;
    return True;
}

static void trim_statement(IRSB *block, Int index)
{
    const IRStmt *statement = block->stmts[index];
    if (statement->tag == Ist_Put) {
        IRType type = typeOfIRExpr(block->tyenv, statement->Ist.Put.data);
        if (is_overwritten(statement->Ist.Put.offset, type))
            block->stmts[index] = IRStmt_NoOp();
        else
            set_stamps(statement->Ist.Put.offset, type, current_stamp);
    } else if (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Get) {
        const IRExpr *get = statement->Ist.WrTmp.data;
        set_stamps(get->Iex.Get.offset, get->Iex.Get.ty, 0);
    } else if (statement->tag == Ist_Exit || pg_statement_may_fault(statement) ||
               (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_GetI)) {
        current_stamp++;
    }
}

void pg_trim_updates(IRSB *block)
{
    current_stamp++;
    set_stamps(block->offsIP, typeOfIRExpr(block->tyenv, block->next), current_stamp);
    for (Int end = block->stmts_used; end > 0;) {
        Int start = end;
        Bool computation_may_fault = False;
        do {
            const IRStmt *statement = block->stmts[--start];
            computation_may_fault |=
                statement->tag != Ist_Store && pg_statement_may_fault(statement);
        } while (start > 0 && block->stmts[start]->tag != Ist_IMark);

        /*
         * The instruction's register updates must stay, since they keep its load or its division
         * alive and in its place.
         */
        if (computation_may_fault)
            current_stamp++;
        while (end > start)
            trim_statement(block, --end);
    }
}
