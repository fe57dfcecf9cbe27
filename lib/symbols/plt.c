#include "symbols/plt.h"

#include <string.h>

#define JUMP_BYTES 6 /* jmp *DISTANCE(%rip) */

static void add_target(GHashTable *targets, uint64_t from, uint64_t to)
{
    g_hash_table_insert(targets, g_memdup2(&from, sizeof from), g_memdup2(&to, sizeof to));
}

static void read_slots(GHashTable *targets, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Data *symbols = elf_getdata(elf_getscn(elf, header->sh_link), NULL);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        GElf_Sym symbol;
        if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
            gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) &&
            symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            add_target(targets, relocation.r_offset, symbol.st_value);
    }
}

static void read_stubs(GHashTable *targets, Elf_Scn *section, const GElf_Shdr *header)
{
    const Elf_Data *data = elf_getdata(section, NULL);
    const uint8_t *code = data ? data->d_buf : NULL;
    for (size_t at = 0; code && at + JUMP_BYTES <= data->d_size; at++) {
        if (code[at] != 0xff || code[at + 1] != 0x25)
            continue;
        int32_t distance;
        memcpy(&distance, code + at + 2, sizeof distance);
        uint64_t slot = header->sh_addr + at + JUMP_BYTES + (int64_t)GINT32_FROM_LE(distance);
        const uint64_t *function = g_hash_table_lookup(targets, &slot);
        /* A stub of 8 bytes begins with its jump. One of 16 may do something else first. */
        if (function)
            add_target(targets, header->sh_addr + at - (at % 8 ? at % 16 : 0), *function);
    }
}

GHashTable *pg_plt_read_targets(Elf *elf)
{
    GHashTable *targets = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    GElf_Ehdr file;
    if (!gelf_getehdr(elf, &file) || file.e_machine != EM_X86_64)
        return targets;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            header.sh_flags & SHF_ALLOC)
            read_slots(targets, elf, section, &header);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            g_str_has_prefix(pg_elf_section_name(elf, &header), ".plt"))
            read_stubs(targets, section, &header);
    return targets;
}
