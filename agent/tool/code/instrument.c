#include "agent/tool/code/instrument.h"

#include <pub_tool_options.h>

#include "agent/tool/code/calls.h"
#include "agent/tool/code/jumps.h"
#include "agent/tool/code/pages.h"
#include "agent/tool/code/plan.h"
#include "agent/tool/code/trim.h"
#include "agent/tool/options.h"
#include "agent/tool/signals.h"

#ifdef VGA_amd64
#define WORD_TYPE Ity_I64
#define WORD_OP(name) Iop_##name##64
#define IS_BELOW Iop_CmpLT64U
#define ENTRY_SHIFT 3
#else
#define WORD_TYPE Ity_I32
#define WORD_OP(name) Iop_##name##32
#define IS_BELOW Iop_CmpLT32U
#define ENTRY_SHIFT 2
#endif

void pg_instrument_init(void)
{
    /*
     * When VEX chases branches, it runs both arms of some. When it unrolls a loop, the instructions
     * have no single order. So both are switched off.
     */
    VG_(clo_vex_control).guest_chase = False;
    VG_(clo_vex_control).iropt_unroll_thresh = 0;
    VG_(clo_vex_control).iropt_register_updates_default = VexRegUpdAllregsAtEachInsn;
    VG_(clo_px_file_backed) = VexRegUpdAllregsAtEachInsn;
}

static IRExpr *word(UWord value)
{
    return mkIRExpr_HWord(value);
}

static IRExpr *assign(IRSB *out, IRType type, IRExpr *value)
{
    IRTemp temporary = newIRTemp(out->tyenv, type);
    addStmtToIRSB(out, IRStmt_WrTmp(temporary, value));
    return IRExpr_RdTmp(temporary);
}

static IRExpr *compute(IRSB *out, IROp op, IRExpr *left, IRExpr *right)
{
    return assign(out, WORD_TYPE, IRExpr_Binop(op, left, right));
}

static IRExpr *plus(IRSB *out, IRExpr *value, Word constant)
{
    return constant ? compute(out, WORD_OP(Add), value, word(constant)) : value;
}

static IRExpr *shift(IRSB *out, IROp op, IRExpr *value, UChar bits)
{
    return compute(out, op, value, IRExpr_Const(IRConst_U8(bits)));
}

static Int slot_offset(UInt slot)
{
    return PG_GUEST_BYTES + slot * sizeof(UWord);
}

static void save(IRSB *out, UInt slot, IRExpr *value)
{
    addStmtToIRSB(out, slot < PG_SHADOW_SLOTS
                           ? IRStmt_Put(slot_offset(slot), value)
                           : IRStmt_Store(Iend_LE, word((UWord)&pg_spilled_slots[slot]), value));
}

static void save_stack_pointers(IRSB *out, UInt instruction)
{
    UInt slot = PG_FIRST_SLOT + 2 * instruction;
    save(out, slot, assign(out, WORD_TYPE, IRExpr_Get(PG_SP_OFFSET, WORD_TYPE)));
    save(out, slot + 1, assign(out, WORD_TYPE, IRExpr_Get(PG_FP_OFFSET, WORD_TYPE)));
}

/* Adds code whose result is below PG_WINDOW_BYTES if the group's pages need no report. */
static IRExpr *look_up(IRSB *out, IRExpr *base, const PgGroup *group)
{
    const UWord *table = group->access == RING_WRITE ? pg_write_table : pg_read_table;
    IRExpr *first = plus(out, base, group->first);
    IRExpr *index =
        compute(out, WORD_OP(And), shift(out, WORD_OP(Shr), first, PG_PAGE_BITS - ENTRY_SHIFT),
                word((PG_TABLE_ENTRIES - 1) << ENTRY_SHIFT));
    IRExpr *entry =
        assign(out, WORD_TYPE, IRExpr_Load(Iend_LE, WORD_TYPE, plus(out, index, (Word)table)));
    return compute(out, WORD_OP(Sub), plus(out, base, group->last), entry);
}

static IRExpr *unless_masked(IRSB *out, const PgBase *base, IRExpr *value)
{
    return base->guard ? assign(out, WORD_TYPE, IRExpr_ITE(base->guard, value, word(0))) : value;
}

static IRExpr *check_base(IRSB *out, const PgPlan *plan, UInt index, IRExpr *misses)
{
    const PgBase *base = &plan->bases[index];
    for (UInt i = 0; i < plan->group_count; i++) {
        if (plan->groups[i].base == index) {
            IRExpr *miss = unless_masked(out, base, look_up(out, base->value, &plan->groups[i]));
            misses = misses ? compute(out, WORD_OP(Or), misses, miss) : miss;
        }
    }
    if (!base->in_register)
        save(out, base->slot, unless_masked(out, base, base->value));
    return misses;
}

/* Returns the first of the segment's misses, or NULL if there is none yet. */
static IRExpr *begin_segment(IRSB *out, const PgPlan *plan, UInt id)
{
    save(out, PG_RUNNING_SLOT, word(id));
    if (plan->shape.resumes && pg_settings.stack_depth)
        save_stack_pointers(out, 0);

    Word begun = plan->shape.instruction_count - plan->shape.resumes;
    if (begun == 0)
        return NULL;
    IRExpr *budget = assign(out, WORD_TYPE, IRExpr_Get(slot_offset(PG_BUDGET_SLOT), WORD_TYPE));
    budget = plus(out, budget, -begun);
    save(out, PG_BUDGET_SLOT, budget);
    /*
     * A budget below 0 has its high bits set, and so counts as a miss. No budget that is granted
     * has a bit set from bit 31 up.
     */
    return pg_settings.interval_instructions ? shift(out, WORD_OP(Sar), budget, 31) : NULL;
}

static void end_segment(IRSB *out, UInt id, IRExpr *misses)
{
    /* The call takes no argument, since VEX would set one up even when the call is not made. */
    IRDirty *call = unsafeIRDirty_0_N(0, "pg_segment_replay", pg_segment_replay, mkIRExprVec_0());
    IRExpr *limit =
        assign(out, WORD_TYPE, IRExpr_Load(Iend_LE, WORD_TYPE, word((UWord)pg_segment_limit(id))));
    IRExpr *all_seen = assign(out, Ity_I1, IRExpr_Binop(IS_BELOW, misses ?: word(0), limit));
    call->guard = assign(out, Ity_I1, IRExpr_Unop(Iop_Not1, all_seen));
    call->nFxState = 2;
    call->fxState[0] = (__typeof__(call->fxState[0])){
        .fx = Ifx_Modify, .offset = slot_offset(0), .size = PG_SHADOW_SLOTS * sizeof(UWord)};
    /*
     * VEX would put off the load of a jump's target until after the call, and so a load that faults
     * would be reported. It finishes every load before the instruction pointer may change.
     */
    call->fxState[1] = (__typeof__(call->fxState[1])){
        .fx = Ifx_Modify, .offset = PG_IP_OFFSET, .size = sizeof(UWord)};
    addStmtToIRSB(out, IRStmt_Dirty(call));
}

static void copy(IRSB *out, IRStmt *statement)
{
    if (statement->tag != Ist_NoOp && statement->tag != Ist_AbiHint)
        addStmtToIRSB(out, statement);
}

static void add_segment(IRSB *out, const IRSB *in, Int first, const PgPlan *plan, UInt id)
{
    IRExpr *misses = begin_segment(out, plan, id);
    UInt instruction = plan->shape.resumes;
    UInt base = 0;
    for (Int i = first; i < plan->end; i++) {
        if (base < plan->base_count && plan->bases[base].statement == i)
            misses = check_base(out, plan, base++, misses);
        copy(out, in->stmts[i]);
        if (in->stmts[i]->tag == Ist_IMark && pg_settings.stack_depth)
            save_stack_pointers(out, instruction++);
    }
    end_segment(out, id, misses);
}

IRSB *pg_instrument(VgCallbackClosure *closure, IRSB *in,
                    const VexGuestLayout *layout __attribute__((unused)),
                    const VexGuestExtents *extents, const VexArchInfo *host __attribute__((unused)),
                    IRType guest_word, IRType host_word)
{
    tl_assert(guest_word == WORD_TYPE && host_word == WORD_TYPE);
    /* Call stacks need the stack pointer of every instruction. */
    if (!pg_settings.stack_depth)
        pg_trim_updates(in);
    pg_signals_note_block(in);
    pg_plan_begin_block(in);

    /*
     * What precedes the first instruction is Valgrind's own, such as its check for changed code. A
     * fault there, or one that the block's last jump reports, interrupts no segment.
     */
    IRSB *out = deepCopyIRSBExceptStmts(in);
    Int next = 0;
    for (; next < in->stmts_used && in->stmts[next]->tag != Ist_IMark; next++) {
        if (out->stmts_used == 0 && in->stmts[next]->tag != Ist_NoOp)
            save(out, PG_RUNNING_SLOT, word(0));
        copy(out, in->stmts[next]);
    }

    Addr computed_jump = 0;
    while (next < in->stmts_used) {
        const PgPlan *plan = pg_plan_segment(next);
        computed_jump = plan->shape.computed_jump;
        if (plan->shape.instruction_count > 0) {
            add_segment(out, in, next, plan,
                        pg_segment_new(&plan->shape, closure->nraddr, extents->base[0]));
            next = plan->end;
        }
        while (next <= plan->end && next < in->stmts_used)
            copy(out, in->stmts[next++]);
    }
    if (pg_jump_is_fault(in->jumpkind))
        save(out, PG_RUNNING_SLOT, word(0));
    out = pg_calls_instrument(out);
    pg_jumps_add_guesses(out, computed_jump);
    return out;
}
