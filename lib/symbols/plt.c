#include "lib/symbols/plt.h"

#include <string.h>

/* A stub jumps through a slot of the GOT, with one of these opcodes and 32 bits that locate it. */
#define JUMP_BYTES 6
#define JUMP "\xff\x25"
#define JUMP_FROM_EBX "\xff\xa3"
#define TWO_BYTE_NOP "\x66\x90"

G_STATIC_ASSERT(R_386_JMP_SLOT == R_X86_64_JUMP_SLOT && R_386_GLOB_DAT == R_X86_64_GLOB_DAT);

static gboolean get_relocation(Elf *elf, Elf_Data *data, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (!data || data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, relocation) != NULL;
    if (!gelf_getrel(data, index, &plain))
        return FALSE;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    if (GELF_R_TYPE(plain.r_info) == R_386_IRELATIVE) {
        PgCursor slot = pg_elf_bytes_at(elf, plain.r_offset);
        relocation->r_addend = (int64_t)pg_cursor_fixed(&slot, 4);
    }
    return TRUE;
}

static void add_slots(GHashTable *slots, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Scn *table = elf_getscn(elf, header->sh_link);
    Elf_Data *symbols = elf_getdata(table, NULL);
    GElf_Shdr table_header = {0};
    gelf_getshdr(table, &table_header);
    uint64_t indirect = header->sh_type == SHT_REL ? R_386_IRELATIVE : R_X86_64_IRELATIVE;
    GElf_Rela relocation;
    for (int i = 0; get_relocation(elf, relocations, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        PgPltStub slot = {.address = relocation.r_offset};
        GElf_Sym symbol;
        if (type == indirect) {
            slot.resolver = relocation.r_addend;
        } else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
                   gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol)) {
            slot.name = elf_strptr(elf, table_header.sh_link, symbol.st_name);
            if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
                slot.function = symbol.st_value;
        } else {
            continue;
        }
        g_hash_table_add(slots, g_memdup2(&slot, sizeof slot));
    }
}

/* Returns a new set of PgPltStub, in which each `address` is that of a slot of the GOT. */
static GHashTable *read_slots(Elf *elf)
{
    GHashTable *slots = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    GElf_Ehdr file;
    if (!gelf_getehdr(elf, &file) || (file.e_machine != EM_X86_64 && file.e_machine != EM_386))
        return slots;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC &&
            (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
            add_slots(slots, elf, section, &header);
    return slots;
}

/* Returns the slot that the instruction at `address` jumps through, or 0 if it is no such jump. */
static uint64_t slot_of_jump(Elf *elf, const uint8_t *code, uint64_t address, uint64_t ebx)
{
    PgCursor rest = {.at = code + 2, .left_bytes = 4};
    int32_t operand = (int32_t)pg_cursor_fixed(&rest, 4);
    if (gelf_getclass(elf) == ELFCLASS64)
        return memcmp(code, JUMP, 2) == 0 ? address + JUMP_BYTES + operand : 0;
    return memcmp(code, JUMP, 2) == 0            ? (uint32_t)operand
           : memcmp(code, JUMP_FROM_EBX, 2) == 0 ? (uint32_t)(ebx + operand)
                                                 : 0;
}

static gboolean is_from_mold(Elf *elf)
{
    const Elf_Data *comment = pg_elf_section_data(elf, ".comment");
    return comment && memmem(comment->d_buf, comment->d_size, "mold ", strlen("mold "));
}

static void add_stubs(GArray *stubs, GHashTable *slots, Elf *elf, Elf_Scn *section, uint64_t start)
{
    /*
     * 32-bit code keeps the GOT's address in ebx. For mold that is the address of .got, and for
     * other linkers that of .got.plt.
     */
    uint64_t ebx = is_from_mold(elf) ? 0 : pg_elf_section_address(elf, ".got.plt");
    ebx = ebx ?: pg_elf_section_address(elf, ".got");
    const Elf_Data *data = elf_getdata(section, NULL);
    const uint8_t *code = data ? data->d_buf : NULL;
    for (size_t at = 0; code && at + JUMP_BYTES <= data->d_size; at++) {
        uint64_t address = slot_of_jump(elf, code + at, start + at, ebx);
        const PgPltStub *slot = address ? g_hash_table_lookup(slots, &address) : NULL;
        if (!slot)
            continue;
        /* A stub of 8 bytes begins with its jump. One of 16 may do something else first. */
        gboolean is_short = at % 8 == 0 && at + 8 <= data->d_size &&
                            memcmp(code + at + JUMP_BYTES, TWO_BYTE_NOP, 2) == 0;
        PgPltStub stub = *slot;
        stub.size_bytes = is_short ? 8 : 16;
        stub.address = start + at - at % stub.size_bytes;
        g_array_append_val(stubs, stub);
    }
}

static GArray *read_stubs(Elf *elf, GHashTable *slots)
{
    GArray *stubs = g_array_new(FALSE, FALSE, sizeof(PgPltStub));
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? pg_elf_section_name(elf, &header) : "";
        if (g_str_has_prefix(name, ".plt") || strcmp(name, ".iplt") == 0)
            add_stubs(stubs, slots, elf, section, header.sh_addr);
    }
    return stubs;
}

GArray *pg_plt_read_stubs(Elf *elf)
{
    g_autoptr(GHashTable) slots = read_slots(elf);
    return read_stubs(elf, slots);
}

static void add_target(GHashTable *targets, const PgPltStub *from)
{
    if (from->function)
        g_hash_table_insert(targets, g_memdup2(&from->address, sizeof from->address),
                            g_memdup2(&from->function, sizeof from->function));
}

GHashTable *pg_plt_read_targets(Elf *elf)
{
    GHashTable *targets = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    g_autoptr(GHashTable) slots = read_slots(elf);
    GHashTableIter each;
    g_hash_table_iter_init(&each, slots);
    for (void *slot; g_hash_table_iter_next(&each, &slot, NULL);)
        add_target(targets, slot);
    g_autoptr(GArray) stubs = read_stubs(elf, slots);
    for (guint i = 0; i < stubs->len; i++)
        add_target(targets, &g_array_index(stubs, PgPltStub, i));
    return targets;
}
