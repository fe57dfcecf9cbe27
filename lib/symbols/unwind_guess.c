#include "lib/symbols/unwind_guess.h"

#include <string.h>

#include "lib/symbols/go_table.h"

#define LONGEST_CALL_BYTES 7 /* Prefixes come on top of this, and do not matter here. */
#define LOADER_ENTRY_BYTES 128
#define LONGEST_PROLOGUE_BYTES 4096

/* These are the instructions that are recognised. */
#define END_BRANCH "\xf3\x0f\x1e\xfa"
#define SUBTRACT_FROM_SP "\x48\x83\xec" /* The amount follows in one byte. */
#define MOVE_SP_TO_DI "\x48\x89\xe7"
#define MOVE_SI_TO_SP "\x48\x89\xf4"
#define MOVE_SP_TO_FP "\x89\xe5" /* On x86-64 it has a prefix. */
#define MOVE_SP_TO_FP_REVERSED "\x8b\xec"
#define CLEAR_FP "\x31\xed"
#define CLEAR_WIDE_FP "\x48\x31\xed"
#define CALL_SIGRETURN "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"
#define DIRECT_CALL 0xe8
#define DIRECT_CALL_BYTES 5
#define INDIRECT_GROUP 0xff
#define INDIRECT_CALL 2 /* This is the operation's number within INDIRECT_GROUP. */

#define BYTES_OF(instruction) (sizeof(instruction) - 1)
#define STARTS_WITH(code, instruction)                                                             \
    ((code).left_bytes >= BYTES_OF(instruction) &&                                                 \
     memcmp((code).at, instruction, BYTES_OF(instruction)) == 0)

/*
 * V8's built-in code has no tables. It keeps frame pointers, but much of it borrows its caller's.
 */
#define V8_PREFIX "Builtins_"

PgUnwindRule pg_unwind_frame_pointer_rule(unsigned word_bytes)
{
    return (PgUnwindRule){
        .base_offset = 2 * (int32_t)word_bytes, .kind = PG_RULE_FROM_FP, .fp_slot = 2};
}

static PgUnwindRule frameless_rule(unsigned word_bytes, int32_t used_bytes)
{
    return (PgUnwindRule){.base_offset = used_bytes + (int32_t)word_bytes, .kind = PG_RULE_FROM_SP};
}

gboolean pg_unwind_returns_from_signal(Elf *elf, uint64_t address)
{
    PgCursor here = pg_elf_bytes_at(elf, address);
    PgCursor next = pg_cursor_after(here, 1);
    return STARTS_WITH(here, CALL_SIGRETURN) || STARTS_WITH(next, CALL_SIGRETURN);
}

/* Returns the length of an instruction that has one byte of operation, and then these two bytes. */
static size_t length_with_operand(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6;
    gboolean has_sib = mode != 3 && (modrm & 7) == 4;
    gboolean is_absolute = mode == 0 && (has_sib ? sib & 7 : modrm & 7) == 5;
    return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

gboolean pg_unwind_may_end_call(Elf *elf, uint64_t address)
{
    PgCursor code = pg_elf_bytes_at(elf, address + 1 - LONGEST_CALL_BYTES);
    if (code.left_bytes < LONGEST_CALL_BYTES)
        return TRUE;
    const uint8_t *end = code.at + LONGEST_CALL_BYTES;
    for (size_t length = 2; length <= LONGEST_CALL_BYTES; length++) {
        const uint8_t *start = end - length;
        if (*start == INDIRECT_GROUP && (start[1] >> 3 & 7) == INDIRECT_CALL &&
            length_with_operand(start[1], length > 2 ? start[2] : 0) == length)
            return TRUE;
    }
    return end[-DIRECT_CALL_BYTES] == DIRECT_CALL;
}

/*
 * An entry passes on the stack pointer, or clears the frame pointer. A program's entry is short,
 * and other start-up code follows it. The loader has no such code, and its entry has no tables.
 */
gboolean pg_unwind_is_in_entry(Elf *elf, uint64_t address, gboolean is_covered)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || address - header.e_entry >= LOADER_ENTRY_BYTES)
        return FALSE;
    PgCursor code = pg_elf_bytes_at(elf, header.e_entry);
    if (STARTS_WITH(code, END_BRANCH))
        code = pg_cursor_after(code, BYTES_OF(END_BRANCH));
    return (STARTS_WITH(code, MOVE_SP_TO_DI) || STARTS_WITH(code, CLEAR_FP) ||
            STARTS_WITH(code, CLEAR_WIDE_FP)) &&
           (address == header.e_entry ||
            (!is_covered && !pg_elf_section_address(elf, ".init_array")));
}

/* Returns the start of the function at `address`, or 0 if it is not known. */
static uint64_t find_start(Elf *elf, const PgSymbol *symbol, uint64_t address)
{
    /* Every binary has some start-up code without tables, which a stripped one does not name. */
    static const char *const sections[] = {".init", ".fini"};
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        uint64_t start = pg_elf_section_address(elf, sections[i]);
        if (start && address - start < pg_elf_section_bytes(elf, sections[i]).left_bytes)
            return start;
    }
    for (uint64_t start = address; !symbol && address - start <= BYTES_OF(END_BRANCH);
         start -= BYTES_OF(END_BRANCH)) {
        PgCursor code = pg_elf_bytes_at(elf, start);
        if (STARTS_WITH(code, END_BRANCH))
            return start;
    }
    return symbol ? symbol->address : 0;
}

PgUnwindRule pg_unwind_guess_rule(PgBinary *binary, uint64_t address, unsigned word_bytes)
{
    Elf *elf = pg_binary_elf(binary);
    if (!elf)
        return pg_unwind_frame_pointer_rule(word_bytes);
    const PgSymbol *symbol = pg_binary_find_symbol(binary, PG_SYMBOL_FUNCTION, address);
    uint64_t start = find_start(elf, symbol, address);
    if (!start || (symbol && g_str_has_prefix(symbol->name, V8_PREFIX)))
        return pg_unwind_frame_pointer_rule(word_bytes);

    PgCursor before = pg_elf_bytes_at(elf, start);
    before.left_bytes = MIN(before.left_bytes, MIN(address - start, LONGEST_PROLOGUE_BYTES));
    if (STARTS_WITH(before, END_BRANCH))
        before = pg_cursor_after(before, BYTES_OF(END_BRANCH));
    if (before.left_bytes == 0)
        return frameless_rule(word_bytes, 0);
    if (memmem(before.at, before.left_bytes, MOVE_SP_TO_FP, BYTES_OF(MOVE_SP_TO_FP)) ||
        memmem(before.at, before.left_bytes, MOVE_SP_TO_FP_REVERSED,
               BYTES_OF(MOVE_SP_TO_FP_REVERSED)))
        return pg_unwind_frame_pointer_rule(word_bytes);
    gboolean is_start_up =
        !symbol || g_str_equal(symbol->name, "_init") || g_str_equal(symbol->name, "_fini");
    if (is_start_up && STARTS_WITH(before, SUBTRACT_FROM_SP) &&
        before.left_bytes > BYTES_OF(SUBTRACT_FROM_SP))
        return frameless_rule(word_bytes, before.at[BYTES_OF(SUBTRACT_FROM_SP)]);
    /* The frame pointer is some caller's, so following it would skip frames unnoticed. */
    return (PgUnwindRule){.kind = PG_RULE_NONE};
}

/* Both threads go on in Go's clone. The new one's code comes last, and begins by taking its stack.
 */
static gboolean is_in_new_thread(Elf *elf, uint64_t clone_start, uint64_t address)
{
    PgCursor before = pg_elf_bytes_at(elf, clone_start);
    return before.left_bytes && memmem(before.at, MIN(before.left_bytes, address - clone_start),
                                       MOVE_SI_TO_SP, BYTES_OF(MOVE_SI_TO_SP));
}

PgUnwindRule pg_unwind_go_rule(PgBinary *binary, uint64_t address, unsigned word_bytes)
{
    const PgGoTable *table = pg_binary_go_table(binary);
    PgGoFrame frame;
    if (!table || !pg_go_table_find_frame(table, address, &frame))
        return (PgUnwindRule){.kind = PG_RULE_NONE};
    if (frame.is_outermost ||
        (frame.clone_start && is_in_new_thread(pg_binary_elf(binary), frame.clone_start, address)))
        return (PgUnwindRule){.kind = PG_RULE_OUTERMOST};
    if (frame.switches_stacks && !frame.clone_start) {
        PgUnwindRule rule = pg_unwind_frame_pointer_rule(word_bytes);
        rule.kind = PG_RULE_OTHER_STACK;
        return rule;
    }
    PgUnwindRule rule = frameless_rule(word_bytes, frame.size_bytes);
    rule.keeps_fp = frame.size_bytes && word_bytes == 8;
    rule.fp_slot = rule.keeps_fp ? 2 : 0;
    return rule;
}
