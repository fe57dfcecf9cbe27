#include "symbols/symbol_table.h"

#include <string.h>

typedef struct {
    PgSymbol symbol;
    uint64_t section_end;
    gboolean local;
} Candidate;

static Elf_Scn *find_section(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

gboolean pg_symbol_table_is_full(Elf *elf)
{
    GElf_Shdr header;
    return find_section(elf, SHT_SYMTAB, &header) != NULL;
}

/* Of aliases, the one that a programmer would write comes first: malloc before __libc_malloc. */
static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left;
    const Candidate *b = right;
    if (a->symbol.address != b->symbol.address)
        return a->symbol.address < b->symbol.address ? -1 : 1;
    if (a->symbol.size_bytes != b->symbol.size_bytes)
        return a->symbol.size_bytes > b->symbol.size_bytes ? -1 : 1;
    int order = (int)strspn(a->symbol.name, "_") - (int)strspn(b->symbol.name, "_");
    if (order == 0)
        order = a->local - b->local;
    if (order == 0)
        order = (int)strlen(a->symbol.name) - (int)strlen(b->symbol.name);
    return order ? order : strcmp(a->symbol.name, b->symbol.name);
}

/* Drops what lies within an earlier symbol, and lets a label reach to the next one. */
static GArray *flatten(GArray *candidates)
{
    g_array_sort(candidates, compare_candidates);
    GArray *symbols = g_array_new(FALSE, FALSE, sizeof(PgSymbol));
    const Candidate *all = (const Candidate *)candidates->data;
    uint64_t covered = 0;
    for (guint i = 0; i < candidates->len; i++) {
        PgSymbol symbol = all[i].symbol;
        if (symbol.address < covered) {
            /* Linkers merge constants, so that one may begin within another and end after it. */
            if (symbol.size_bytes <= covered - symbol.address)
                continue;
            symbol.size_bytes -= covered - symbol.address;
            symbol.address = covered;
        }
        if (symbol.size_bytes == 0) {
            guint next = i + 1;
            while (next < candidates->len && all[next].symbol.address == symbol.address)
                next++;
            uint64_t limit = next < candidates->len ? all[next].symbol.address : UINT64_MAX;
            symbol.size_bytes = MIN(limit, all[i].section_end) - symbol.address;
        }
        covered = symbol.address + symbol.size_bytes;
        g_array_append_val(symbols, symbol);
    }
    g_array_unref(candidates);
    return symbols;
}

static void read_sections(Elf *elf, GStringChunk *names, GArray *candidates)
{
    size_t strings;
    if (elf_getshdrstrndx(elf, &strings) != 0)
        return;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) || !header.sh_size)
            continue;
        const char *name = elf_strptr(elf, strings, header.sh_name);
        /* .tbss has an address, but takes no room there. */
        if (!name || strcmp(name, ".tbss") == 0)
            continue;
        Candidate candidate = {
            .symbol = {header.sh_addr, header.sh_size, g_string_chunk_insert(names, name)}};
        g_array_append_val(candidates, candidate);
    }
}

/* PG_SYMBOL_KIND_COUNT for a symbol that names no memory. */
static PgSymbolKind kind_of(const GElf_Sym *entry, const GElf_Shdr *section)
{
    int type = GELF_ST_TYPE(entry->st_info);
    if (!(section->sh_flags & SHF_ALLOC) || entry->st_value - section->sh_addr >= section->sh_size)
        return PG_SYMBOL_KIND_COUNT;
    if (type == STT_FUNC || type == STT_GNU_IFUNC ||
        (type == STT_NOTYPE && section->sh_flags & SHF_EXECINSTR))
        return PG_SYMBOL_FUNCTION;
    return type == STT_OBJECT && entry->st_size ? PG_SYMBOL_VARIABLE : PG_SYMBOL_KIND_COUNT;
}

/* Assemblers leave labels such as .L12, and on Arm and RISC-V marks such as $x and $d. */
static gboolean is_anonymous(const GElf_Sym *entry, const char *name)
{
    return !*name || (GELF_ST_TYPE(entry->st_info) == STT_NOTYPE &&
                      (*name == '$' || g_str_has_prefix(name, ".L")));
}

static void read_symbols(Elf *elf, GStringChunk *names, GArray *candidates[PG_SYMBOL_KIND_COUNT])
{
    GElf_Shdr table_header;
    Elf_Scn *table = find_section(elf, SHT_SYMTAB, &table_header);
    if (!table)
        table = find_section(elf, SHT_DYNSYM, &table_header);
    Elf_Data *entries = table ? elf_getdata(table, NULL) : NULL;

    GElf_Sym entry;
    for (int i = 0; entries && gelf_getsym(entries, i, &entry); i++) {
        GElf_Shdr section;
        if (entry.st_shndx == SHN_UNDEF || entry.st_shndx >= SHN_LORESERVE ||
            !gelf_getshdr(elf_getscn(elf, entry.st_shndx), &section))
            continue;
        PgSymbolKind kind = kind_of(&entry, &section);
        const char *name = elf_strptr(elf, table_header.sh_link, entry.st_name);
        if (kind == PG_SYMBOL_KIND_COUNT || !name || is_anonymous(&entry, name))
            continue;
        name = g_string_chunk_insert_len(names, name, strchrnul(name + 1, '@') - name);
        uint64_t section_end = section.sh_addr + section.sh_size;
        Candidate candidate = {
            {entry.st_value, MIN(entry.st_size, section_end - entry.st_value), name},
            section_end,
            GELF_ST_BIND(entry.st_info) == STB_LOCAL};
        g_array_append_val(candidates[kind], candidate);
    }
}

void pg_symbol_table_read(Elf *elf, GStringChunk *names, GArray *symbols[PG_SYMBOL_KIND_COUNT])
{
    GArray *candidates[PG_SYMBOL_KIND_COUNT];
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++)
        candidates[kind] = g_array_new(FALSE, FALSE, sizeof(Candidate));
    read_sections(elf, names, candidates[PG_SYMBOL_SECTION]);
    read_symbols(elf, names, candidates);
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++)
        symbols[kind] = flatten(candidates[kind]);
}
