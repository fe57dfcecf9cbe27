#include "agent/tool/code/trim.h"

#include "agent/tool/code/plan.h"

/* A byte of the guest state is overwritten further on if its stamp is the current one. */
static UInt stamps[PG_GUEST_BYTES];
static UInt current_stamp;

/* The statements from `start` up to `end` make one instruction. */
typedef struct {
    IRSB *block;
    Int start;
    Int end;
} Instruction;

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

static Bool is_constant_put(const IRStmt *statement)
{
    return statement->tag == Ist_Put && statement->Ist.Put.data->tag == Iex_Const;
}

/*
 * VEX keeps the flags as an operation and three operands, and writes 0 to each operand that the
 * operation does not read. Only Memcheck needs those zeroes.
 */
static void drop_unread_operands(const Instruction *instruction)
{
    PgFlagsFamily family = PG_FLAGS_COPY;
    for (Int i = instruction->start; i < instruction->end; i++) {
        IRStmt **statement = &instruction->block->stmts[i];
        if ((*statement)->tag != Ist_Put)
            continue;
        Int offset = (*statement)->Ist.Put.offset;
        if (offset == PG_FLAGS_OFFSET(OP))
            family = is_constant_put(*statement)
                         ? PG_FLAGS_FAMILY(pg_constant_of((*statement)->Ist.Put.data))
                         : PG_FLAGS_COPY;
        Bool is_unread =
            offset == PG_FLAGS_OFFSET(NDEP)
                ? family == PG_FLAGS_ADD || family == PG_FLAGS_SUB || family == PG_FLAGS_LOGIC
                : offset == PG_FLAGS_OFFSET(DEP2) && family == PG_FLAGS_LOGIC;
        if (is_unread && is_constant_put(*statement))
            *statement = IRStmt_NoOp();
    }
}

static Bool is_temporary(const IRExpr *atom, IRTemp temporary)
{
    return atom->tag == Iex_RdTmp && atom->Iex.RdTmp.tmp == temporary;
}

static Bool has_operand(const IRExpr *operation, IRTemp temporary)
{
    if (operation->tag == Iex_Unop)
        return is_temporary(operation->Iex.Unop.arg, temporary);
    return operation->tag == Iex_Binop && (is_temporary(operation->Iex.Binop.arg1, temporary) ||
                                           is_temporary(operation->Iex.Binop.arg2, temporary));
}

/*
 * Returns whether the value that a statement computes surely goes into a store, or into a register
 * other than the flags, later in its instruction. It may miss a use, but never invents one.
 */
static Bool reaches_result(const Instruction *instruction, Int index)
{
    IRTemp value = instruction->block->stmts[index]->Ist.WrTmp.tmp;
    for (Int i = index + 1; i < instruction->end; i++) {
        const IRStmt *statement = instruction->block->stmts[i];
        if (statement->tag == Ist_Store && is_temporary(statement->Ist.Store.data, value))
            return True;
        if (statement->tag == Ist_Put && !PG_IS_FLAGS_OFFSET(statement->Ist.Put.offset) &&
            is_temporary(statement->Ist.Put.data, value))
            return True;
        if (statement->tag == Ist_WrTmp && has_operand(statement->Ist.WrTmp.data, value))
            value = statement->Ist.WrTmp.tmp;
    }
    return False;
}

/* A load or a division stays alive, and in its place, only while its instruction uses its value. */
typedef enum {
    KEEP_NOTHING,
    KEEP_RESULTS,  /* the updates with computed values, except those of the flags */
    KEEP_COMPUTED, /* all the updates with computed values */
} Keep;

static Keep what_to_keep(const Instruction *instruction)
{
    Keep keep = KEEP_NOTHING;
    for (Int i = instruction->start; i < instruction->end; i++) {
        const IRStmt *statement = instruction->block->stmts[i];
        if (statement->tag == Ist_Store || !pg_statement_may_fault(statement))
            continue;
        if (statement->tag != Ist_WrTmp || !reaches_result(instruction, i))
            return KEEP_COMPUTED;
        keep = KEEP_RESULTS;
    }
    return keep;
}

static void trim_statement(IRSB *block, Int index, Keep keep)
{
    const IRStmt *statement = block->stmts[index];
    if (statement->tag == Ist_Put) {
        Int offset = statement->Ist.Put.offset;
        IRType type = typeOfIRExpr(block->tyenv, statement->Ist.Put.data);
        Bool is_kept = !is_constant_put(statement) &&
                       keep >= (PG_IS_FLAGS_OFFSET(offset) ? KEEP_COMPUTED : KEEP_RESULTS);
        if (!is_kept && is_overwritten(offset, type))
            block->stmts[index] = IRStmt_NoOp();
        else
            set_stamps(offset, type, current_stamp);
    } else if (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Get) {
        const IRExpr *get = statement->Ist.WrTmp.data;
        set_stamps(get->Iex.Get.offset, get->Iex.Get.ty, 0);
    } else if (statement->tag == Ist_Exit) {
        /* An exit shows every register but the instruction pointer, which it sets itself. */
        IRType word = typeOfIRConst(statement->Ist.Exit.dst);
        Bool ip_is_overwritten = is_overwritten(block->offsIP, word);
        current_stamp++;
        if (ip_is_overwritten)
            set_stamps(block->offsIP, word, current_stamp);
    } else if (pg_statement_may_fault(statement) ||
               (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_GetI)) {
        current_stamp++;
    }
}

void pg_trim_updates(IRSB *block)
{
    current_stamp++;
    set_stamps(block->offsIP, typeOfIRExpr(block->tyenv, block->next), current_stamp);
    for (Int end = block->stmts_used; end > 0;) {
        Instruction instruction = {block, end - 1, end};
        while (instruction.start > 0 && block->stmts[instruction.start]->tag != Ist_IMark)
            instruction.start--;
        drop_unread_operands(&instruction);
        Keep keep = what_to_keep(&instruction);
        while (end > instruction.start)
            trim_statement(block, --end, keep);
    }
}
