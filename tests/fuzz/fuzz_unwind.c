/*
 * The input is an ELF file, which also serves as a stack. Rules are found for code all over it, and
 * followed. It is searched for an interpreter too.
 */
#include "lib/symbols/python.h"
#include "lib/symbols/unwind.h"
#include "tests/fuzz/fuzz.h"

#define ADDRESSES_OF_A_SECTION 96
#define STEPS 4
#define STACK_START 0x10000

static void unwind_from(PgBinary *binary, uint64_t address, PgStackCopy *stack)
{
    uint64_t registers[PG_UNWIND_REGISTERS];
    for (size_t i = 0; i < G_N_ELEMENTS(registers); i++)
        registers[i] = STACK_START + 32 * i;
    PgUnwind unwind = {.frame = {address, STACK_START, STACK_START + 64, STACK_START + 96},
                       .registers = address % 2 ? registers : NULL,
                       .word_bytes = stack->word_bytes,
                       .read = pg_unwind_read_copy,
                       .memory = stack};
    for (int i = 0; i < STEPS; i++) {
        PgUnwindRule rule = pg_unwind_find_rule(binary, unwind.frame.ip, stack->word_bytes);
        uint64_t sp = unwind.frame.sp;
        if (!pg_unwind_step(&unwind, rule, binary, 0))
            return;
        g_assert(rule.kind != PG_RULE_NONE && rule.kind != PG_RULE_OUTERMOST);
        g_assert(unwind.frame.sp > sp || unwind.was_interrupted ||
                 rule.kind == PG_RULE_OTHER_STACK);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autoptr(GBytes) content = g_bytes_new(data, size_bytes);
    g_autoptr(PgBinary) binary = pg_binary_new(content, NULL);
    Elf *elf = binary ? pg_binary_elf(binary) : NULL;
    if (!elf)
        return 0;
    PgPythonLayout layout;
    if (pg_python_find(elf, "python", &layout) == PG_PYTHON_KNOWN)
        g_assert(layout.frame_instruction + sizeof(uint64_t) <= PG_PYTHON_FRAME_BYTES &&
                 layout.code_table + sizeof(uint64_t) <= PG_PYTHON_CODE_BYTES);

    PgStackCopy stack = {STACK_START, data, size_bytes, gelf_getclass(elf) == ELFCLASS32 ? 4 : 8};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
            for (uint64_t i = 0; i < MIN(header.sh_size, ADDRESSES_OF_A_SECTION); i++)
                unwind_from(binary,
                            header.sh_addr + i * MAX(header.sh_size / ADDRESSES_OF_A_SECTION, 1),
                            &stack);
    return 0;
}
