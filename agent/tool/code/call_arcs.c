#include "agent/tool/code/call_arcs.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_debuginfo.h>
#include <pub_tool_hashtable.h>
#include <pub_tool_oset.h>

#include "agent/tool/record.h"

#define LONGEST_STUB_BYTES 16
#define ARCS_IN_RECORD (RING_SMALLEST_BYTES / 2 / sizeof(RingCalls))

PgArc *pg_recent_arcs[PG_RECENT_ARCS];

/* PgArc, sorted by callee and then by caller */
static OSet *arcs;
static VgHashTable *functions;

static Word compare_arcs(const void *key, const void *element)
{
    const RingCalls *a = key;
    const RingCalls *b = element;
    if (a->callee != b->callee)
        return a->callee < b->callee ? -1 : 1;
    return (a->caller > b->caller) - (a->caller < b->caller);
}

void pg_arcs_init(void)
{
    arcs = VG_(OSetGen_Create)(0, compare_arcs, VG_(malloc), "pagein.arcs", VG_(free));
    functions = VG_(HT_construct)("pagein.functions");
}

static Bool begins_with(const UChar *code, const HChar *bytes)
{
    return VG_(memcmp)(code, bytes, VG_(strlen)(bytes)) == 0;
}

/* Valgrind knows only .plt, but stubs also lie in .plt.got and .plt.sec. */
static Bool is_stub(Addr address)
{
    UChar copy[LONGEST_STUB_BYTES] = {0};
    SizeT size_bytes = sizeof copy;
    if (!VG_(am_is_valid_for_client)(address, size_bytes, VKI_PROT_READ))
        size_bytes = VG_MIN(size_bytes, PG_PAGE_BYTES - address % PG_PAGE_BYTES);
    if (!VG_(am_is_valid_for_client)(address, size_bytes, VKI_PROT_READ))
        return False;
    const UChar *code = VG_(memcpy)(copy, (const void *)address, size_bytes);

    code += begins_with(code, "\xf3\x0f\x1e") ? 4 : 0; /* endbr */
    if (code[0] == 0x68)                               /* push $index; jmp to the lazy binder */
        return code[5] == 0xe9 || begins_with(code + 5, "\xf2\xe9");
    /* Stubs by mold reach the lazy binder with: push %r11; push GOT+8 */
    if (begins_with(code, "\x41\x53\xff\x35"))
        return True;
    code += begins_with(code, "\x41\xbb") ? 6 : 0; /* mold: mov $index, %r11d */
    code += code[0] == 0xf2;                       /* bnd */
    return begins_with(code, "\xff\x25") || (VG_WORDSIZE == 4 && begins_with(code, "\xff\xa3"));
}

PgTargetKind pg_target_kind(Addr target)
{
    const HChar *name;
    if (!VG_(get_fnname_if_entry)(VG_(current_DiEpoch)(), target, &name) ||
        VG_(strstr)(name, "$plt"))
        return is_stub(target) ? PG_TARGET_STUB : PG_TARGET_PLAIN;
    /* The compiler moved this part out of its function, and may jump back from it. */
    return VG_(strstr)(name, ".cold") ? PG_TARGET_PLAIN : PG_TARGET_ENTRY;
}

static PgFunction *function_at(Addr address)
{
    PgFunction *function = VG_(HT_lookup)(functions, address);
    if (!function) {
        function = VG_(calloc)("pagein.functions", 1, sizeof *function);
        function->address = address;
        VG_(HT_add_node)(functions, function);
    }
    return function;
}

PgArc *pg_arc_look_up(Addr caller, Addr target)
{
    RingCalls key = {.caller = caller, .callee = target};
    PgArc *arc = VG_(OSetGen_Lookup)(arcs, &key);
    if (!arc) {
        arc = VG_(OSetGen_AllocNode)(arcs, sizeof *arc);
        *arc = (PgArc){.counts = key, .callee = function_at(target)};
        VG_(OSetGen_Insert)(arcs, arc);
    }
    if (arc->kind == PG_TARGET_UNKNOWN) {
        arc->kind = pg_target_kind(target);
        if (arc->kind == PG_TARGET_PLAIN &&
            VG_(am_find_nsegment)(target) != VG_(am_find_nsegment)(caller))
            arc->kind = PG_TARGET_FOREIGN;
    }
    return arc;
}

Bool pg_arcs_forget(Addr first, Addr last)
{
    Bool found = False;
    VG_(OSetGen_ResetIterAt)(arcs, &(RingCalls){.callee = first});
    for (PgArc *arc; (arc = VG_(OSetGen_Next)(arcs)) && arc->counts.callee <= last;) {
        found |= arc->kind != PG_TARGET_UNKNOWN;
        arc->kind = PG_TARGET_UNKNOWN;
    }
    if (found)
        VG_(memset)(pg_recent_arcs, 0, sizeof pg_recent_arcs);
    return found;
}

static Bool is_free(const RingCost *cost)
{
    return !cost->instructions && !cost->pages && !cost->ticks;
}

void pg_arcs_send(void)
{
    RingCalls changed[ARCS_IN_RECORD];
    UInt count = 0;
    VG_(OSetGen_ResetIter)(arcs);
    for (PgArc *arc; (arc = VG_(OSetGen_Next)(arcs));) {
        if (!arc->counts.count && is_free(&arc->counts.self) && is_free(&arc->counts.total))
            continue;
        changed[count++] = arc->counts;
        if (count == ARCS_IN_RECORD) {
            pg_record((RingRecord){.type = RECORD_CALLS}, changed, sizeof changed);
            count = 0;
        }
    }
    if (count > 0)
        pg_record((RingRecord){.type = RECORD_CALLS}, changed, count * sizeof changed[0]);
    pg_arcs_clear();
}

void pg_arcs_clear(void)
{
    VG_(OSetGen_ResetIter)(arcs);
    for (PgArc *arc; (arc = VG_(OSetGen_Next)(arcs));)
        arc->counts = (RingCalls){.caller = arc->counts.caller, .callee = arc->counts.callee};
}
