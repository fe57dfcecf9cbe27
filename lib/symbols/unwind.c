#include "lib/symbols/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

/* DWARF's numbers for the registers. */
#define SP(unwind) ((unwind)->word_bytes == 8 ? 7U : 4U)
#define FP(unwind) ((unwind)->word_bytes == 8 ? 6U : 5U)

static gboolean find_base(const PgUnwind *unwind, Dwarf_Frame *frame, uint64_t *base)
{
    Dwarf_Op *rule;
    size_t count;
    if (dwarf_frame_cfa(frame, &rule, &count) != 0 || count != 1 || rule->atom != DW_OP_bregx ||
        (rule->number != SP(unwind) && rule->number != FP(unwind)))
        return FALSE;
    *base = (rule->number == SP(unwind) ? unwind->sp : unwind->fp) + rule->number2;
    return TRUE;
}

/*
 * Reads into `*value` a register that the frame has saved. Returns FALSE, and leaves `*value` as it
 * was, unless the register was saved within the copy of the stack.
 */
static gboolean restore(const PgUnwind *unwind, Dwarf_Frame *frame, uint64_t base, int number,
                        uint64_t *value)
{
    Dwarf_Op room[3];
    Dwarf_Op *rule;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &rule, &count) != 0 || count != 2 ||
        rule[0].atom != DW_OP_call_frame_cfa || rule[1].atom != DW_OP_plus_uconst)
        return FALSE;
    uint64_t offset = base + rule[1].number - unwind->stack_start;
    if (offset > unwind->stack_bytes || unwind->stack_bytes - offset < unwind->word_bytes)
        return FALSE;
    *value = 0;
    memcpy(value, unwind->stack + offset, unwind->word_bytes);
    return TRUE;
}

static gboolean step(PgUnwind *unwind, Dwarf_Frame *frame)
{
    uint64_t base;
    uint64_t return_address;
    if (!find_base(unwind, frame, &base) || base <= unwind->sp ||
        !restore(unwind, frame, base, dwarf_frame_info(frame, NULL, NULL, NULL), &return_address))
        return FALSE;
    restore(unwind, frame, base, (int)FP(unwind), &unwind->fp);
    unwind->sp = base;
    unwind->ip = return_address - 1;
    return TRUE;
}

gboolean pg_unwind_step(PgUnwind *unwind, PgBinary *binary, uint64_t bias)
{
    Dwarf_CFI *tables = pg_binary_unwind_tables(binary);
    Dwarf_Frame *frame = NULL;
    gboolean stepped = tables && dwarf_cfi_addrframe(tables, unwind->ip - bias, &frame) == 0 &&
                       step(unwind, frame);
    free(frame);
    return stepped;
}
