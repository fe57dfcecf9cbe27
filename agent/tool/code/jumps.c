#include "agent/tool/code/jumps.h"

#include <pub_tool_hashtable.h>
#include <pub_tool_tooliface.h>

#define MAX_TARGETS 4

/* A discard empties the cache of Valgrind's look-ups, so discards are made several at a time. */
#define SAMPLES_PER_DISCARD 16

typedef struct Jump {
    struct Jump *next; /* this and `address` make it a VgHashNode */
    UWord address;
    UInt target_count;
    Addr targets[MAX_TARGETS];
} Jump;

static VgHashTable *jumps;
static Addr outdated[SAMPLES_PER_DISCARD]; /* the jumps whose translations lack a target */
static UInt outdated_count;
static UInt sample_count;

void pg_jumps_init(void)
{
    jumps = VG_(HT_construct)("pagein.jumps");
}

Bool pg_jump_is_computed(const IRSB *block)
{
    IRJumpKind kind = block->jumpkind;
    return block->next->tag != Iex_Const &&
           (kind == Ijk_Boring || kind == Ijk_Call || kind == Ijk_Ret);
}

void pg_jumps_add_guesses(IRSB *block, Addr address)
{
    const Jump *jump = pg_jump_is_computed(block) ? VG_(HT_lookup)(jumps, address) : NULL;
    for (UInt i = 0; jump && i < jump->target_count; i++) {
        IRExpr *target = mkIRExpr_HWord(jump->targets[i]);
        IRTemp is_right = newIRTemp(block->tyenv, Ity_I1);
        IROp equals = VG_WORDSIZE == 8 ? Iop_CmpEQ64 : Iop_CmpEQ32;
        addStmtToIRSB(block, IRStmt_WrTmp(is_right, IRExpr_Binop(equals, block->next, target)));
        addStmtToIRSB(block, IRStmt_Exit(IRExpr_RdTmp(is_right), Ijk_Boring, target->Iex.Const.con,
                                         block->offsIP));
    }
}

/* Returns whether the target is new, and there was room for it. */
static Bool add_target(Addr address, Addr target)
{
    Jump *jump = VG_(HT_lookup)(jumps, address);
    if (!jump) {
        jump = VG_(calloc)("pagein.jumps", 1, sizeof *jump);
        jump->address = address;
        VG_(HT_add_node)(jumps, jump);
    }
    for (UInt i = 0; i < jump->target_count; i++)
        if (jump->targets[i] == target)
            return False;
    if (jump->target_count == MAX_TARGETS)
        return False;
    jump->targets[jump->target_count++] = target;
    return True;
}

void pg_jumps_learn(Addr address, Addr target)
{
    if (add_target(address, target))
        outdated[outdated_count++] = address;
    if (++sample_count % SAMPLES_PER_DISCARD == 0)
        while (outdated_count > 0)
            VG_(discard_translations)(outdated[--outdated_count], 1, "pagein.jumps");
}
