#include "lib/symbols/symbol_table.h"

#include <dwarf.h>
#include <string.h>

#include "lib/symbols/go_table.h"
#include "lib/symbols/packed_sections.h"
#include "lib/symbols/plt.h"

typedef struct {
    PgSymbol symbol;
    uint64_t limit; /* A symbol without a size cannot reach beyond this address. */
    gboolean local;
    gboolean is_indirect;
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

static int obscurity_of(const char *name)
{
    /* The vDSO's short aliases would pass for the C library's functions. */
    return g_str_has_prefix(name, "__vdso_") ? -1 : (int)strspn(name, "_");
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
    int order = obscurity_of(a->symbol.name) - obscurity_of(b->symbol.name);
    if (order == 0)
        order = a->local - b->local;
    if (order == 0)
        order = (int)strlen(a->symbol.name) - (int)strlen(b->symbol.name);
    return order ? order : strcmp(a->symbol.name, b->symbol.name);
}

/*
 * Frees `candidates`, and returns a new array of symbols that do not overlap. A symbol that lies
 * within an earlier one is dropped. A label, which has no size, reaches to the next symbol.
 */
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
            symbol.size_bytes = MIN(limit, all[i].limit) - symbol.address;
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

/* Returns the kind of a symbol, or PG_SYMBOL_KIND_COUNT if it names no memory. */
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

/*
 * Returns the next address at which a function begins, according to the index of the unwind tables.
 * Returns UINT64_MAX if the index does not say.
 */
static uint64_t next_function(Elf *elf, uint64_t address)
{
    uint64_t base = pg_elf_section_address(elf, ".eh_frame_hdr");
    PgCursor index = pg_elf_bytes_at(elf, base);
    /* The last byte of the head says how the entries are written. Linkers all choose this way. */
    if (pg_cursor_fixed(&index, 4) >> 24 != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return UINT64_MAX;
    index = pg_cursor_after(index, 8);
    uint64_t next = UINT64_MAX;
    for (size_t low = 0, high = index.left_bytes / 8; low < high;) {
        size_t middle = low + (high - low) / 2;
        PgCursor entry = pg_cursor_after(index, 8 * middle);
        uint64_t start = base + (int32_t)pg_cursor_fixed(&entry, 4);
        if (start > address) {
            next = start;
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return next;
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
            GELF_ST_BIND(entry.st_info) == STB_LOCAL,
            GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC};
        /* The functions that follow a label may have lost their own names to strip. */
        if (!entry.st_size)
            candidate.limit = MIN(section_end, next_function(elf, entry.st_value));
        g_array_append_val(candidates[kind], candidate);
    }
}

static void read_mini_debug_info(Elf *elf, GStringChunk *names,
                                 GArray *candidates[PG_SYMBOL_KIND_COUNT])
{
    g_autoptr(GBytes) content = pg_sections_unpack_mini_debug_info(elf);
    g_autoptr(Elf) mini =
        content ? elf_memory((char *)g_bytes_get_data(content, NULL), g_bytes_get_size(content))
                : NULL;
    read_symbols(mini, names, candidates);
}

static void read_go_table(Elf *elf, GStringChunk *names, GArray *functions)
{
    g_autoptr(PgGoTable) table = pg_go_table_open(elf);
    for (size_t i = 0; table && i < pg_go_table_count(table); i++) {
        Candidate candidate = {.symbol = pg_go_table_function(table, i)};
        if (!candidate.symbol.name || !*candidate.symbol.name)
            continue;
        candidate.symbol.name = g_string_chunk_insert(names, candidate.symbol.name);
        g_array_append_val(functions, candidate);
    }
}

/* As in gdb and perf, a stub is named after the function that it calls: puts@plt. */
static void read_stubs(Elf *elf, GStringChunk *names, GArray *functions)
{
    GArray *indirect = g_array_new(FALSE, FALSE, sizeof(Candidate));
    for (guint i = 0; i < functions->len; i++)
        if (g_array_index(functions, Candidate, i).is_indirect)
            g_array_append_vals(indirect, &g_array_index(functions, Candidate, i), 1);
    g_autoptr(GArray) resolvers = flatten(indirect);

    g_autoptr(GArray) stubs = pg_plt_read_stubs(elf);
    for (guint i = 0; i < stubs->len; i++) {
        const PgPltStub *stub = &g_array_index(stubs, PgPltStub, i);
        const PgSymbol *resolver = stub->name ? NULL : pg_symbols_find(resolvers, stub->resolver);
        if (!resolver && !stub->name)
            continue;
        g_autofree char *name =
            g_strconcat(resolver ? resolver->name : stub->name, PG_STUB_SUFFIX, NULL);
        Candidate candidate = {
            .symbol = {stub->address, stub->size_bytes, g_string_chunk_insert(names, name)}};
        g_array_append_val(functions, candidate);
    }
}

void pg_symbol_table_read(Elf *elf, Elf *debug_file, GStringChunk *names,
                          GArray *symbols[PG_SYMBOL_KIND_COUNT])
{
    GArray *candidates[PG_SYMBOL_KIND_COUNT];
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++)
        candidates[kind] = g_array_new(FALSE, FALSE, sizeof(Candidate));
    read_sections(elf, names, candidates[PG_SYMBOL_SECTION]);
    read_symbols(debug_file ?: elf, names, candidates);
    if (!debug_file && !pg_symbol_table_is_full(elf)) {
        read_mini_debug_info(elf, names, candidates);
        read_go_table(elf, names, candidates[PG_SYMBOL_FUNCTION]);
    }
    read_stubs(elf, names, candidates[PG_SYMBOL_FUNCTION]);
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++)
        symbols[kind] = flatten(candidates[kind]);
}

static int direction_of_address(const void *address, const void *symbol)
{
    return pg_symbol_direction(symbol, address);
}

const PgSymbol *pg_symbols_find(const GArray *symbols, uint64_t address)
{
    if (symbols->len == 0)
        return NULL;
    return bsearch(&address, symbols->data, symbols->len, sizeof(PgSymbol), direction_of_address);
}
