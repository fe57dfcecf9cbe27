#include "agent/tool/code/plan.h"

#include "agent/tool/code/jumps.h"
#include "agent/tool/code/pages.h"
#include "agent/tool/options.h"

static PgPlan plan;
static const IRSB *block;
static Int *definitions;          /* by temporary: the statement that computes it, or -1 */
static Int instruction_statement; /* the IMark of the instruction being planned */

/* For each word of the guest state up to the flags, the temporary that it is known to hold. */
#define REGISTER_WORDS (PG_FLAGS_OFFSET(OP) / sizeof(UWord))
static IRTemp held[REGISTER_WORDS];

/* Takes note that some bytes of the guest state change. */
static void release_registers(Int offset, Int size_bytes)
{
    UInt end = VG_MIN((offset + size_bytes - 1) / sizeof(UWord) + 1, REGISTER_WORDS);
    for (UInt word = offset / sizeof(UWord); word < end; word++) {
        held[word] = IRTemp_INVALID;
        for (PgBase *base = plan.bases; base < plan.bases + plan.base_count; base++)
            base->in_register &= base->slot != word;
    }
}

static void hold(Int offset, IRTemp temporary)
{
    if (offset % sizeof(UWord) == 0 && offset / sizeof(UWord) < REGISTER_WORDS &&
        sizeofIRType(typeOfIRTemp(block->tyenv, temporary)) == sizeof(UWord))
        held[offset / sizeof(UWord)] = temporary;
}

static Int size_of(const IRExpr *data)
{
    return sizeofIRType(typeOfIRExpr(block->tyenv, data));
}

static void follow_registers(const IRStmt *statement)
{
    if (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Get) {
        hold(statement->Ist.WrTmp.data->Iex.Get.offset, statement->Ist.WrTmp.tmp);
    } else if (statement->tag == Ist_Put && statement->Ist.Put.offset < PG_FLAGS_OFFSET(OP)) {
        const IRExpr *data = statement->Ist.Put.data;
        release_registers(statement->Ist.Put.offset, size_of(data));
        if (data->tag == Iex_RdTmp)
            hold(statement->Ist.Put.offset, data->Iex.RdTmp.tmp);
    } else if (statement->tag == Ist_Dirty) {
        release_registers(0, PG_GUEST_BYTES);
    }
}

void pg_plan_begin_block(const IRSB *new_block)
{
    block = new_block;
    plan.base_count = 0;
    release_registers(0, PG_GUEST_BYTES);
    definitions = LibVEX_Alloc((block->tyenv->types_used + 1) * sizeof *definitions);
    VG_(memset)(definitions, -1, block->tyenv->types_used * sizeof *definitions);
    for (Int i = 0; i < block->stmts_used; i++)
        if (block->stmts[i]->tag == Ist_WrTmp)
            definitions[block->stmts[i]->Ist.WrTmp.tmp] = i;
}

static Int definition_of(const IRExpr *atom)
{
    return atom->tag == Iex_RdTmp ? definitions[atom->Iex.RdTmp.tmp] : -1;
}

static const IRExpr *expression_of(const IRExpr *atom)
{
    Int statement = definition_of(atom);
    return statement >= 0 ? block->stmts[statement]->Ist.WrTmp.data : atom;
}

UWord pg_constant_of(const IRExpr *atom)
{
    const IRConst *constant = atom->Iex.Const.con;
    return constant->tag == Ico_U64 ? constant->Ico.U64 : constant->Ico.U32;
}

/* Follows additions of constants back to the value that they started from. */
static IRExpr *find_base(IRExpr *address, Addr *offset)
{
    for (;;) {
        const IRExpr *sum = expression_of(address);
        if (sum->tag != Iex_Binop || sum->Iex.Binop.arg2->tag != Iex_Const)
            return address;
        IROp op = sum->Iex.Binop.op;
        if (op == Iop_Add64 || op == Iop_Add32)
            *offset += pg_constant_of(sum->Iex.Binop.arg2);
        else if (op == Iop_Sub64 || op == Iop_Sub32)
            *offset -= pg_constant_of(sum->Iex.Binop.arg2);
        else
            return address;
        address = sum->Iex.Binop.arg1;
    }
}

static UInt add_base(Int statement, IRExpr *value, IRExpr *guard)
{
    for (UInt i = 0; !guard && i < plan.base_count; i++)
        if (!plan.bases[i].guard && eqIRAtom(plan.bases[i].value, value))
            return i;
    PgBase *base = &plan.bases[plan.base_count];
    *base = (PgBase){.statement = statement, .value = value, .guard = guard};
    for (UInt word = 0; !guard && word < REGISTER_WORDS; word++) {
        if (held[word] == value->Iex.RdTmp.tmp) {
            base->in_register = True;
            base->slot = word;
        }
    }
    return plan.base_count++;
}

/* An instruction that reads memory and writes it back faults once, as a write. */
static Bool merge_with_read(const PgAccess *write)
{
    if (write->access != RING_WRITE || plan.shape.access_count == 0)
        return False;
    PgAccess *last = &plan.accesses[plan.shape.access_count - 1];
    if (last->instruction != write->instruction || last->slot != write->slot ||
        last->offset != write->offset || last->size_bytes != write->size_bytes)
        return False;
    last->access = RING_WRITE;
    return True;
}

static void add_access(Int statement, IRExpr *address, Int size_bytes, RingAccess kind,
                       IRExpr *guard)
{
    if (guard && guard->tag == Iex_Const) {
        if (!guard->Iex.Const.con->Ico.U1)
            return;
        guard = NULL;
    }
    tl_assert(plan.shape.access_count < PG_MAX_ACCESSES && size_bytes <= (Int)PG_PAGE_BYTES);
    PgAccess access = {.size_bytes = size_bytes,
                       .instruction = plan.shape.instruction_count - 1,
                       .access = kind,
                       .guarded = guard != NULL};
    IRExpr *base = guard ? address : find_base(address, &access.offset);
    if (!guard && base->tag == Iex_Const) {
        access.slot = PG_CONSTANT;
        access.offset += pg_constant_of(base);
    } else {
        access.slot = add_base(statement, base, guard);
    }
    if (!merge_with_read(&access))
        plan.accesses[plan.shape.access_count++] = access;
}

static void add_load(Int statement, const IRExpr *load)
{
    Int size_bytes = sizeofIRType(load->Iex.Load.ty);
    IRExpr *address = load->Iex.Load.addr;
    const IRExpr *choice = expression_of(address);
    /*
     * VEX lets a gather's inactive lanes read the stack instead. No other instruction chooses
     * between two addresses.
     */
    if (choice->tag == Iex_ITE && definition_of(address) > instruction_statement)
        add_access(statement, choice->Iex.ITE.iftrue, size_bytes, RING_READ, choice->Iex.ITE.cond);
    else
        add_access(statement, address, size_bytes, RING_READ, NULL);
}

static void add_accesses_of(Int index)
{
    const IRStmt *statement = block->stmts[index];
    if (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Load) {
        add_load(index, statement->Ist.WrTmp.data);
    } else if (statement->tag == Ist_Store) {
        add_access(index, statement->Ist.Store.addr, size_of(statement->Ist.Store.data), RING_WRITE,
                   NULL);
    } else if (statement->tag == Ist_LoadG) {
        const IRLoadG *load = statement->Ist.LoadG.details;
        IRType widened;
        IRType loaded;
        typeOfIRLoadGOp(load->cvt, &widened, &loaded);
        add_access(index, load->addr, sizeofIRType(loaded), RING_READ, load->guard);
    } else if (statement->tag == Ist_StoreG) {
        const IRStoreG *store = statement->Ist.StoreG.details;
        add_access(index, store->addr, size_of(store->data), RING_WRITE, store->guard);
    } else if (statement->tag == Ist_CAS) {
        const IRCAS *swap = statement->Ist.CAS.details;
        add_access(index, swap->addr, size_of(swap->dataLo) * (swap->dataHi ? 2 : 1), RING_WRITE,
                   NULL);
    } else if (statement->tag == Ist_Dirty && statement->Ist.Dirty.details->mFx != Ifx_None) {
        const IRDirty *call = statement->Ist.Dirty.details;
        add_access(index, call->mAddr, call->mSize, call->mFx == Ifx_Read ? RING_READ : RING_WRITE,
                   call->guard);
    }
}

/*
 * A group is no longer than a page, and its first and last bytes are really accessed, so it misses
 * only if one of its accesses would. A read within a group of writes needs no look-up of its own.
 */
static void add_to_group(const PgAccess *access)
{
    Word first = access->offset;
    Word last = access->offset + access->size_bytes - 1;
    for (UInt i = 0; i < plan.group_count; i++) {
        PgGroup *group = &plan.groups[i];
        if (group->base != access->slot)
            continue;
        if (first >= group->first && last <= group->last)
            return;
        Word new_first = VG_MIN(first, group->first);
        Word new_last = VG_MAX(last, group->last);
        if (group->access == access->access && (UWord)new_last - new_first < PG_PAGE_BYTES) {
            group->first = new_first;
            group->last = new_last;
            return;
        }
    }
    plan.groups[plan.group_count++] = (PgGroup){access->slot, first, last, access->access};
}

static void form_groups(void)
{
    PgAccess *end = plan.accesses + plan.shape.access_count;
    for (RingAccess kind = RING_WRITE; kind >= RING_READ; kind--)
        for (const PgAccess *access = plan.accesses; access < end; access++)
            if (access->slot != PG_CONSTANT && access->access == kind)
                add_to_group(access);
}

/* Until this is called, an access's `slot` is the index of its base. */
static void assign_slots(void)
{
    UInt next = PG_FIRST_SLOT + (pg_settings.stack_depth ? 2 * plan.shape.instruction_count : 0);
    for (PgBase *base = plan.bases; base < plan.bases + plan.base_count; base++)
        if (!base->in_register)
            base->slot = next++;
    for (PgAccess *access = plan.accesses; access < plan.accesses + plan.shape.access_count;
         access++) {
        if (access->slot != PG_CONSTANT) {
            access->in_register = plan.bases[access->slot].in_register;
            access->slot = plan.bases[access->slot].slot;
        }
    }
}

Bool pg_jump_is_fault(IRJumpKind kind)
{
    return kind == Ijk_SigSEGV || kind == Ijk_MapFail;
}

Bool pg_statement_may_fault(const IRStmt *statement)
{
    switch (statement->tag) {
    case Ist_NoOp:
    case Ist_IMark:
    case Ist_AbiHint:
    case Ist_Put:
    case Ist_PutI:
    case Ist_MBE:
        return False;
    case Ist_Exit:
        return pg_jump_is_fault(statement->Ist.Exit.jk);
    case Ist_WrTmp: {
        const IRExpr *data = statement->Ist.WrTmp.data;
        return data->tag == Iex_Load ||
               (data->tag == Iex_Binop && data->Iex.Binop.op >= Iop_DivU32 &&
                data->Iex.Binop.op <= Iop_DivModU32to32);
    }
    default:
        return True;
    }
}

static void add_instruction(void)
{
    const IRStmt *mark = block->stmts[instruction_statement];
    if (plan.shape.instruction_count == 0)
        plan.shape.address = mark->Ist.IMark.addr;
    tl_assert(plan.shape.instruction_count < PG_MAX_INSTRUCTIONS);
    /* An instruction that VEX cannot decode has no length, but its first byte was fetched. */
    plan.lengths[plan.shape.instruction_count++] = VG_MAX(mark->Ist.IMark.len, 1);
}

const PgPlan *pg_plan_segment(Int first)
{
    plan.shape = (PgSegmentShape){.lengths = plan.lengths, .accesses = plan.accesses};
    plan.base_count = plan.group_count = 0;
    for (plan.end = first; plan.end < block->stmts_used; plan.end++) {
        const IRStmt *statement = block->stmts[plan.end];
        if (statement->tag == Ist_Exit && !pg_jump_is_fault(statement->Ist.Exit.jk))
            break;
        if (statement->tag == Ist_IMark) {
            instruction_statement = plan.end;
            add_instruction();
        } else if (pg_statement_may_fault(statement)) {
            if (plan.shape.instruction_count == 0) {
                plan.shape.resumes = True;
                add_instruction();
            }
            add_accesses_of(plan.end);
        }
        follow_registers(statement);
    }
    if (plan.end == block->stmts_used && pg_jump_is_computed(block))
        plan.shape.computed_jump = block->stmts[instruction_statement]->Ist.IMark.addr;
    form_groups();
    assign_slots();
    return &plan;
}
