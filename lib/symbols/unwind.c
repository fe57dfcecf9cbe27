#include "lib/symbols/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

#include "lib/symbols/unwind_guess.h"

/* DWARF's numbers for the registers. */
#define SP(word_bytes) ((word_bytes) == 8 ? 7U : 4U)
#define FP(word_bytes) ((word_bytes) == 8 ? 6U : 5U)
#define IP(word_bytes) ((word_bytes) == 8 ? 16U : 8U)
#define BX 3U

#define MAX_EXPRESSION_VALUES 16

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dwarf_Frame, free)

/* Where the tables say that a caller's register is. */
typedef struct {
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count; /* With 0, the register is unchanged, unless it `is_undefined`. */
    gboolean is_undefined;
} Place;

static gboolean find_place(Dwarf_Frame *frame, unsigned number, Place *place)
{
    if (dwarf_frame_register(frame, (int)number, place->room, &place->operations, &place->count) !=
        0)
        return FALSE;
    place->is_undefined = place->count == 0 && place->operations != NULL;
    return TRUE;
}

/*
 * Returns what the tables say of an address, which the caller frees, or NULL if they say nothing.
 */
static Dwarf_Frame *find_frame(PgBinary *binary, uint64_t address)
{
    Dwarf_Frame *frame = NULL;
    for (PgUnwindTables kind = 0; !frame && kind < PG_UNWIND_TABLES_COUNT; kind++) {
        Dwarf_CFI *tables = pg_binary_unwind_tables(binary, kind);
        if (tables && dwarf_cfi_addrframe(tables, address, &frame) != 0)
            frame = NULL;
    }
    return frame;
}

/* ---- From tables to rules ---- */

/*
 * Sets `*slot` as a PgUnwindRule has it. Returns FALSE if the register is kept in some other way.
 */
static gboolean find_slot(Dwarf_Frame *frame, unsigned number, unsigned word_bytes, uint8_t *slot)
{
    Place place;
    *slot = 0;
    if (!find_place(frame, number, &place))
        return FALSE;
    /* libdw calls some registers undefined only because the tables do not mention them. */
    if (place.count == 0)
        return TRUE;
    if (place.count != 2 || place.operations[0].atom != DW_OP_call_frame_cfa ||
        place.operations[1].atom != DW_OP_plus_uconst)
        return FALSE;
    uint64_t below_bytes = -place.operations[1].number;
    *slot = below_bytes / word_bytes;
    return *slot && (uint64_t)*slot * word_bytes == below_bytes;
}

static PgUnwindRule rule_of(Dwarf_Frame *frame, unsigned word_bytes)
{
    bool is_signal;
    Place caller;
    if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != (int)IP(word_bytes) ||
        !find_place(frame, IP(word_bytes), &caller))
        return (PgUnwindRule){.kind = PG_RULE_NONE};
    if (caller.is_undefined)
        return (PgUnwindRule){.kind = PG_RULE_OUTERMOST};

    PgUnwindRule rule = {0};
    uint8_t ip_slot;
    Dwarf_Op *base;
    size_t count;
    if (!is_signal && dwarf_frame_cfa(frame, &base, &count) == 0 && count == 1 &&
        base->atom == DW_OP_bregx && base->number2 <= INT32_MAX &&
        find_slot(frame, IP(word_bytes), word_bytes, &ip_slot) && ip_slot == 1 &&
        find_slot(frame, FP(word_bytes), word_bytes, &rule.fp_slot) &&
        find_slot(frame, BX, word_bytes, &rule.bx_slot)) {
        rule.base_offset = (int32_t)base->number2;
        rule.kind = base->number == SP(word_bytes)   ? PG_RULE_FROM_SP
                    : base->number == FP(word_bytes) ? PG_RULE_FROM_FP
                    : base->number == BX             ? PG_RULE_FROM_BX
                                                     : PG_RULE_NONE;
    }
    return rule.kind ? rule : (PgUnwindRule){.kind = PG_RULE_COMPLEX};
}

PgUnwindRule pg_unwind_find_rule(PgBinary *binary, uint64_t address, unsigned word_bytes)
{
    Elf *elf = binary ? pg_binary_elf(binary) : NULL;
    if (!elf)
        return pg_unwind_frame_pointer_rule(word_bytes);
    if (word_bytes == 8 && pg_unwind_returns_from_signal(elf, address))
        return (PgUnwindRule){.kind = PG_RULE_SIGNAL};

    PgUnwindRule rule = pg_unwind_go_rule(binary, address, word_bytes);
    g_autoptr(Dwarf_Frame) frame = rule.kind ? NULL : find_frame(binary, address);
    if (pg_unwind_is_in_entry(elf, address, frame || rule.kind))
        return (PgUnwindRule){.kind = PG_RULE_OUTERMOST};
    bool is_signal = false;
    if (frame) {
        rule = rule_of(frame, word_bytes);
        dwarf_frame_info(frame, NULL, NULL, &is_signal);
    } else if (!rule.kind) {
        rule = pg_unwind_guess_rule(binary, address, word_bytes);
    }
    /* A thread's first return address is often made up, as Go's is. */
    rule.ends_no_call =
        !is_signal && rule.kind != PG_RULE_OUTERMOST && !pg_unwind_may_end_call(elf, address);
    return rule;
}

/* ---- Rules that are too complex, by the tables' own expressions ---- */

typedef struct {
    const PgUnwind *unwind;
    uint64_t base;
    uint64_t values[MAX_EXPRESSION_VALUES];
    size_t count;
    gboolean is_value; /* The result is the register's value, and not its address. */
    gboolean has_failed;
} Machine;

static void push(Machine *machine, uint64_t value)
{
    machine->has_failed |= machine->count == MAX_EXPRESSION_VALUES;
    if (!machine->has_failed)
        machine->values[machine->count++] =
            machine->unwind->word_bytes == 8 ? value : (uint32_t)value;
}

static uint64_t pop(Machine *machine)
{
    machine->has_failed |= machine->count == 0;
    return machine->has_failed ? 0 : machine->values[--machine->count];
}

static uint64_t read_register(Machine *machine, uint64_t number)
{
    const PgUnwind *unwind = machine->unwind;
    if (number == SP(unwind->word_bytes))
        return unwind->frame.sp;
    if (number == FP(unwind->word_bytes))
        return unwind->frame.fp;
    if (number == IP(unwind->word_bytes))
        return unwind->frame.ip;
    if (number == BX)
        return unwind->frame.bx;
    machine->has_failed |= !unwind->registers || number >= PG_UNWIND_REGISTERS;
    return machine->has_failed ? 0 : unwind->registers[number];
}

static uint64_t read_memory(Machine *machine, uint64_t address)
{
    uint64_t word = 0;
    machine->has_failed |= !machine->unwind->read(machine->unwind->memory, address, &word);
    return word;
}

static uint64_t combine(Machine *machine, uint8_t atom)
{
    uint64_t right = pop(machine);
    uint64_t left = pop(machine);
    switch (atom) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_shl:
        return left << right % 64;
    case DW_OP_ge:
        return left >= right;
    default:
        machine->has_failed = TRUE;
        return 0;
    }
}

/* This knows the operations that compilers, linkers and glibc put in tables. None of them jumps. */
static void operate(Machine *machine, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    machine->is_value = atom == DW_OP_regx || atom == DW_OP_stack_value;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        push(machine, atom - DW_OP_lit0);
    else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        push(machine, operation->number);
    else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        push(machine, read_register(machine, atom - DW_OP_breg0) + operation->number);
    else if (atom == DW_OP_bregx || atom == DW_OP_regx)
        push(machine, read_register(machine, operation->number) + operation->number2);
    else if (atom == DW_OP_call_frame_cfa)
        push(machine, machine->base);
    else if (atom == DW_OP_plus_uconst)
        push(machine, pop(machine) + operation->number);
    else if (atom == DW_OP_deref)
        push(machine, read_memory(machine, pop(machine)));
    else if (atom == DW_OP_drop)
        pop(machine);
    else if (atom != DW_OP_stack_value)
        push(machine, combine(machine, atom));
}

static uint64_t evaluate(Machine *machine, const Dwarf_Op *operations, size_t count)
{
    machine->count = 0;
    for (size_t i = 0; i < count && !machine->has_failed; i++)
        operate(machine, &operations[i]);
    return pop(machine);
}

/* Returns the caller's value of a register, or `unchanged` if the frame has left it alone. */
static uint64_t restore(Machine machine, Dwarf_Frame *frame, unsigned number, uint64_t unchanged)
{
    Place place;
    if (!find_place(frame, number, &place))
        return 0;
    if (place.count == 0)
        return unchanged;
    uint64_t result = evaluate(&machine, place.operations, place.count);
    if (!machine.is_value && !machine.has_failed)
        result = read_memory(&machine, result);
    return machine.has_failed ? 0 : result;
}

static gboolean follow_tables(PgUnwind *unwind, Dwarf_Frame *frame)
{
    Machine machine = {.unwind = unwind};
    Dwarf_Op *base;
    size_t count;
    bool is_signal;
    if (dwarf_frame_cfa(frame, &base, &count) != 0 ||
        dwarf_frame_info(frame, NULL, NULL, &is_signal) < 0)
        return FALSE;
    machine.base = evaluate(&machine, base, count);
    PgUnwindFrame caller = {.ip = restore(machine, frame, IP(unwind->word_bytes), 0),
                            .sp = machine.base,
                            .fp = restore(machine, frame, FP(unwind->word_bytes), unwind->frame.fp),
                            .bx = restore(machine, frame, BX, unwind->frame.bx)};
    /* Only the innermost frame can be empty, as vfork's is while a register holds its caller. */
    if (machine.has_failed || !caller.ip ||
        (!is_signal && caller.sp < unwind->frame.sp + !unwind->registers))
        return FALSE;
    caller.ip -= !is_signal;
    unwind->frame = caller;
    unwind->was_interrupted = is_signal;
    return TRUE;
}

gboolean pg_unwind_step(PgUnwind *unwind, PgUnwindRule rule, PgBinary *binary, uint64_t bias)
{
    gboolean has_stepped;
    if (rule.kind == PG_RULE_COMPLEX) {
        g_autoptr(Dwarf_Frame) frame = binary ? find_frame(binary, unwind->frame.ip - bias) : NULL;
        has_stepped = frame && follow_tables(unwind, frame);
    } else {
        has_stepped = pg_unwind_follow(rule, &unwind->frame, unwind->word_bytes, unwind->read,
                                       unwind->memory);
        /* Beyond the copy of the stack, perf events know only where the frame pointers lead. */
        if (!has_stepped && rule.keeps_fp && !unwind->registers && !unwind->was_interrupted)
            has_stepped =
                pg_unwind_follow(pg_unwind_frame_pointer_rule(unwind->word_bytes), &unwind->frame,
                                 unwind->word_bytes, unwind->read, unwind->memory);
        unwind->was_interrupted = rule.kind == PG_RULE_SIGNAL;
    }
    unwind->registers = NULL;
    return has_stepped;
}

bool pg_unwind_read_copy(void *copy, uint64_t address, uint64_t *word)
{
    const PgStackCopy *stack = copy;
    uint64_t offset = address - stack->start;
    if (offset > stack->size_bytes || stack->size_bytes - offset < stack->word_bytes)
        return false;
    *word = 0;
    memcpy(word, stack->bytes + offset, stack->word_bytes);
    return true;
}
