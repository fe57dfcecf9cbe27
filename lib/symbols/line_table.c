#include "lib/symbols/line_table.h"

#include <dwarf.h>
#include <string.h>

#include "lib/base/compare.h"

#define FIRST_ROW ((PgLineRow){.file = 1, .line = 1})

/* The state machine of DWARF 5's section 6.2, less the registers that nobody here asks for. */
typedef struct {
    PgCursor program;
    uint64_t step_bytes;
    int line_base;
    unsigned line_range;
    unsigned first_special;
    PgCursor operand_counts; /* Each standard opcode has a count here, from opcode 1 on. */

    PgLineRow row;
    GArray *rows; /* PgLineRow, for the sequence that is being read */
    GPtrArray *sequences;
} Machine;

static gboolean read_header(Machine *machine, PgCursor table)
{
    size_t offset_bytes = 4;
    uint64_t size_bytes = pg_cursor_fixed(&table, offset_bytes);
    if (size_bytes == DWARF3_LENGTH_64_BIT) {
        offset_bytes = 8;
        size_bytes = pg_cursor_fixed(&table, offset_bytes);
    }
    table.left_bytes = MIN(table.left_bytes, size_bytes);
    uint64_t version = pg_cursor_fixed(&table, 2);
    /* Version 5 gives the sizes of an address's parts here, which are not needed. */
    table = pg_cursor_after(table, version >= 5 ? 2 : 0);
    uint64_t header_bytes = pg_cursor_fixed(&table, offset_bytes);
    machine->program = pg_cursor_after(table, header_bytes);
    machine->step_bytes = pg_cursor_fixed(&table, 1);
    /* The fields that concern VLIW and breakpoints are skipped. */
    table = pg_cursor_after(table, version >= 4 ? 2 : 1);
    machine->line_base = (int)(pg_cursor_fixed(&table, 1) ^ 0x80) - 0x80;
    machine->line_range = pg_cursor_fixed(&table, 1);
    machine->first_special = pg_cursor_fixed(&table, 1);
    machine->operand_counts = table;
    return version >= 2 && version <= 5 && machine->line_range && !table.failed;
}

static void end_sequence(Machine *machine)
{
    size_t rows_bytes = machine->rows->len * sizeof(PgLineRow);
    if (rows_bytes) {
        PgLineSequence *sequence = g_malloc(sizeof *sequence + rows_bytes);
        *sequence = (PgLineSequence){machine->row.address, machine->rows->len};
        memcpy(sequence->rows, machine->rows->data, rows_bytes);
        g_ptr_array_add(machine->sequences, sequence);
    }
    g_array_set_size(machine->rows, 0);
    machine->row = FIRST_ROW;
}

static void run_extended(Machine *machine)
{
    uint64_t size_bytes = pg_cursor_unsigned(&machine->program);
    PgCursor operands = machine->program;
    machine->program = pg_cursor_after(machine->program, size_bytes);
    uint64_t opcode = pg_cursor_fixed(&operands, 1);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->row.address = pg_cursor_fixed(&operands, size_bytes - 1);
}

static void advance_as_special(Machine *machine, unsigned opcode)
{
    machine->row.address +=
        (opcode - machine->first_special) / machine->line_range * machine->step_bytes;
}

static void run_standard(Machine *machine, unsigned opcode)
{
    PgCursor *program = &machine->program;
    PgCursor count = pg_cursor_after(machine->operand_counts, opcode - 1);
    switch (opcode) {
    case DW_LNS_copy:
        g_array_append_val(machine->rows, machine->row);
        break;
    case DW_LNS_advance_pc:
        machine->row.address += pg_cursor_unsigned(program) * machine->step_bytes;
        break;
    case DW_LNS_advance_line:
        machine->row.line += (uint32_t)pg_cursor_signed(program);
        break;
    case DW_LNS_set_file:
        machine->row.file = pg_cursor_unsigned(program);
        break;
    case DW_LNS_const_add_pc:
        advance_as_special(machine, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->row.address += pg_cursor_fixed(program, 2);
        break;
    default:
        for (uint64_t left = pg_cursor_fixed(&count, 1); left > 0; left--)
            pg_cursor_unsigned(program);
    }
}

GPtrArray *pg_line_table_read(PgCursor table)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(PgLineRow));
    Machine machine = {
        .row = FIRST_ROW, .rows = rows, .sequences = g_ptr_array_new_with_free_func(g_free)};
    if (!read_header(&machine, table))
        return machine.sequences;
    while (machine.program.left_bytes) {
        unsigned opcode = pg_cursor_fixed(&machine.program, 1);
        if (opcode == 0) {
            run_extended(&machine);
        } else if (opcode < machine.first_special) {
            run_standard(&machine, opcode);
        } else {
            advance_as_special(&machine, opcode);
            machine.row.line +=
                machine.line_base + (opcode - machine.first_special) % machine.line_range;
            g_array_append_val(rows, machine.row);
        }
    }
    return machine.sequences;
}

const PgLineRow *pg_line_sequence_find(const PgLineSequence *sequence, uint64_t address)
{
    if (address < sequence->rows[0].address || address >= sequence->end)
        return NULL;
    size_t after = PG_FIRST_WHERE(i, sequence->count, sequence->rows[i].address > address);
    return &sequence->rows[after - 1];
}
