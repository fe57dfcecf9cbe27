/* Reads a file's pieces from its section headers and symbol table. */
#include <string.h>

#include "lib/analysis/order/elf/relocations.h"
#include "lib/analysis/order/elf/seams.h"
#include "lib/base/compare.h"
#include "lib/symbols/elf_file.h"
#include "lib/symbols/symbol_table.h"

#define BOLT_ORIGINAL_PREFIX ".bolt.org"

static gboolean is_named(const char *name, const char *family)
{
    size_t length = strlen(family);
    return strncmp(name, family, length) == 0 && (name[length] == '\0' || name[length] == '.');
}

static int compare_sections(const void *left, const void *right)
{
    const PgSection *a = left;
    const PgSection *b = right;
    return PG_COMPARE(a->address, b->address);
}

static void read_sections(PgPieces *pieces, Elf *elf)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(PgSection));
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            header.sh_addr + header.sh_size <= header.sh_addr)
            continue;
        const char *name = pg_elf_section_name(elf, &header);
        if (g_str_has_prefix(name, BOLT_ORIGINAL_PREFIX))
            name += strlen(BOLT_ORIGINAL_PREFIX);
        PgArea area = 0;
        while (area < PG_AREA_COUNT && !is_named(name, pg_area_name(area)))
            area++;
        PgSection entry = {header.sh_addr, header.sh_size, area, area < PG_AREA_COUNT};
        if (header.sh_flags & SHF_EXECINSTR)
            entry.area = PG_AREA_TEXT;
        if (entry.area < PG_AREA_COUNT)
            g_array_append_val(found, entry);
    }
    g_array_sort(found, compare_sections);
    uint64_t covered = 0;
    for (guint i = 0; i < found->len; i++) {
        const PgSection *section = &g_array_index(found, PgSection, i);
        if (section->address >= covered) {
            g_array_append_vals(pieces->sections, section, 1);
            covered = section->address + section->size_bytes;
        }
    }
}

static int direction_of_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const PgSection *section = element;
    return address < section->address ? -1 : address - section->address >= section->size_bytes;
}

static void read_symbols(PgPieces *pieces, Elf *elf, Elf_Scn *table, GArray *symbols)
{
    GElf_Shdr header;
    if (!gelf_getshdr(table, &header) || header.sh_type != SHT_SYMTAB || !pieces->sections->len)
        return;
    Elf_Data *entries = elf_getdata(table, NULL);
    const PgSection *sections = (const PgSection *)pieces->sections->data;
    GElf_Sym entry;
    for (int i = 0; entries && gelf_getsym(entries, i, &entry); i++) {
        const PgSection *section = bsearch(&entry.st_value, sections, pieces->sections->len,
                                           sizeof(PgSection), direction_of_address);
        const char *name = elf_strptr(elf, header.sh_link, entry.st_name);
        if (!section || !section->orderable || !name || !*name || entry.st_shndx == SHN_UNDEF ||
            entry.st_shndx == SHN_ABS)
            continue;
        int type = GELF_ST_TYPE(entry.st_info);
        if (section->area == PG_AREA_TEXT ? type != STT_FUNC && type != STT_GNU_IFUNC
                                          : type != STT_OBJECT || !entry.st_size)
            continue;
        PgPieceSymbol symbol = {
            {entry.st_value, entry.st_size, g_string_chunk_insert(pieces->strings, name)},
            section - sections,
            GELF_ST_BIND(entry.st_info) == STB_LOCAL};
        g_array_append_val(symbols, symbol);
    }
}

static PgFile *identify(Elf *elf, const char *path)
{
    PgFile *file = pg_file_new(0, path);
    file->build_id = pg_elf_build_id(elf);
    pg_elf_read_segments(elf, file);
    return file;
}

PgPieces *pg_pieces_read(const char *path, GError **error)
{
    g_autoptr(Elf) elf = pg_elf_open(path, error);
    if (!elf)
        return NULL;
    gboolean stripped = !pg_symbol_table_is_full(elf);
    g_autoptr(Elf) debug_file = stripped ? pg_elf_open_debug_file(elf, path) : NULL;
    if (stripped && !debug_file) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "%s is stripped, and an order is made of names; give the unstripped file or "
                    "its debug file to --binary, or link without -s",
                    path);
        return NULL;
    }
    Elf *debug = stripped ? debug_file : elf;

    PgPieces *pieces = pg_pieces_new();
    pieces->identity = identify(elf, path);
    read_sections(pieces, elf);
    g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(PgPieceSymbol));
    for (Elf_Scn *section = NULL; (section = elf_nextscn(debug, section));)
        read_symbols(pieces, debug, section, symbols);
    pg_pieces_build(pieces, symbols);
    pg_seams_find(pieces, elf, debug);
    pg_relocations_read(pieces, elf);
    return pieces;
}
