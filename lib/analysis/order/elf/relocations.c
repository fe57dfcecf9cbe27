#include "lib/analysis/order/elf/relocations.h"

#include <string.h>

#include "lib/base/compare.h"

#ifndef SHT_RELR
#define SHT_RELR 19
#endif

static void read_table(GArray *addresses, Elf_Data *data, gboolean has_addends)
{
    GElf_Rela rela;
    GElf_Rel rel;
    for (int i = 0; has_addends ? !!gelf_getrela(data, i, &rela) : !!gelf_getrel(data, i, &rel);
         i++)
        g_array_append_vals(addresses, has_addends ? &rela.r_offset : &rel.r_offset, 1);
}

/*
 * Reads a RELR table. An even word is an address to relocate. An odd word is a bitmap, with a bit
 * for each of the words that follow the last one covered.
 */
static void read_packed_table(GArray *addresses, const Elf_Data *data, size_t word_bytes)
{
    uint64_t next = 0;
    for (size_t at = 0; data->d_buf && at + word_bytes <= data->d_size; at += word_bytes) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data->d_buf + at, word_bytes);
        if (word % 2 == 0) {
            g_array_append_val(addresses, word);
            next = word + word_bytes;
            continue;
        }
        for (size_t bit = 1; bit < 8 * word_bytes; bit++, next += word_bytes)
            if (word >> bit & 1)
                g_array_append_val(addresses, next);
    }
}

static gboolean is_marked_executable(Elf_Data *dynamic)
{
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(dynamic, i, &entry); i++)
        if (entry.d_tag == DT_DEBUG || (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE))
            return TRUE;
    return FALSE;
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return PG_COMPARE(a, b);
}

void pg_relocations_read(PgPieces *pieces, Elf *elf)
{
    GElf_Ehdr file;
    pieces->is_position_independent = gelf_getehdr(elf, &file) && file.e_type == ET_DYN;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        gboolean is_table = header.sh_type == SHT_RELA || header.sh_type == SHT_REL;
        gboolean is_packed = header.sh_type == SHT_RELR;
        if (!(header.sh_flags & SHF_ALLOC)) {
            pieces->keeps_relocations |= is_table;
            continue;
        }
        Elf_Data *data = elf_getdata(section, NULL);
        if (!data)
            continue;
        if (header.sh_type == SHT_DYNAMIC)
            pieces->is_library = pieces->is_position_independent && !is_marked_executable(data);
        if (is_table)
            read_table(pieces->relocated, data, header.sh_type == SHT_RELA);
        if (is_packed)
            read_packed_table(pieces->relocated, data, gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT));
        pieces->packs_relocations |= is_packed;
        pieces->relocation_bytes += is_table || is_packed ? header.sh_size : 0;
    }
    g_array_sort(pieces->relocated, compare_addresses);
}
