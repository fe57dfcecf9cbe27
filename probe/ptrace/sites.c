#include "probe/ptrace/sites.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>

#include "lib/base/compare.h"
#include "lib/symbols/go_table.h"

/* Less code than this may be only the start files and the linker's stubs. */
#define MIN_JUDGED_BYTES 4096

/* What every program gets from the C runtime's start files, which have no unwind tables. */
static const char *const START_FILE_FUNCTIONS[] = {"_init",
                                                   "_fini",
                                                   "frame_dummy",
                                                   "register_tm_clones",
                                                   "deregister_tm_clones",
                                                   "__do_global_dtors_aux",
                                                   NULL};

typedef struct {
    const uint8_t *content;
    size_t size_bytes;
    unsigned word_bytes;
    GArray *code; /* GElf_Shdr of the executable sections */
    GArray *sites;
    GHashTable *named;      /* the addresses of function symbols */
    gboolean has_all_names; /* The file has a full table of symbols. */
    uint64_t code_bytes;
    uint64_t covered_bytes; /* the size of the functions that have a site */
} Reader;

static void add_site(Reader *reader, uint64_t address, uint64_t size_bytes)
{
    for (guint i = 0; i < reader->code->len; i++) {
        const GElf_Shdr *section = &g_array_index(reader->code, GElf_Shdr, i);
        uint64_t offset = address - section->sh_addr + section->sh_offset;
        if (address - section->sh_addr >= section->sh_size || offset >= reader->size_bytes)
            continue;
        ProbeSite site = {offset, reader->content[offset]};
        reader->covered_bytes += size_bytes;
        if (site.original != PROBE_BREAKPOINT)
            g_array_append_val(reader->sites, site);
        return;
    }
}

/* Returns the size of an address in `encoding`, or 0 if no compiler encodes an address so. */
static unsigned encoded_bytes(const Reader *reader, uint8_t encoding)
{
    switch (encoding & 7) {
    case DW_EH_PE_absptr:
        return reader->word_bytes;
    case DW_EH_PE_udata4:
        return 4;
    case DW_EH_PE_udata8:
        return 8;
    default:
        return 0;
    }
}

/*
 * Returns the encoding in which a CIE's entries give their start, or DW_EH_PE_omit if they cannot
 * be used. A signal frame's entry begins a byte early, so it is refused.
 */
static uint8_t start_encoding(const Reader *reader, const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z' || strchr(cie->augmentation, 'S'))
        return cie->augmentation[0] ? DW_EH_PE_omit : DW_EH_PE_absptr;
    size_t at = 0;
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (at >= cie->augmentation_data_size || !strchr("LPR", *letter))
            return DW_EH_PE_omit;
        uint8_t encoding = cie->augmentation_data[at++];
        if (*letter == 'R')
            return encoding;
        if (*letter == 'P' && !encoded_bytes(reader, encoding))
            return DW_EH_PE_omit;
        at += *letter == 'P' ? encoded_bytes(reader, encoding) : 0;
    }
    return DW_EH_PE_absptr;
}

static void add_entry(Reader *reader, const Dwarf_FDE *fde, uint8_t encoding, uint64_t place,
                      gboolean needs_name)
{
    ptrdiff_t width = encoded_bytes(reader, encoding);
    uint8_t base = encoding & 0xf0;
    if (!width || fde->end - fde->start < 2 * width || (base && base != DW_EH_PE_pcrel))
        return;
    uint64_t start = 0;
    uint64_t size_bytes = 0;
    memcpy(&start, fde->start, width);
    memcpy(&size_bytes, fde->start + width, width);
    if (width == 4 && encoding & DW_EH_PE_signed)
        start = (uint64_t)(int32_t)start;
    /* A linker leaves zeroes for a function that it has discarded. */
    uint64_t address = base ? start + place : start;
    if (start && size_bytes &&
        (!needs_name || g_hash_table_contains(reader->named, GSIZE_TO_POINTER(address))))
        add_site(reader, address, size_bytes);
}

static void read_unwind_table(Reader *reader, Elf_Scn *section, const GElf_Shdr *header,
                              gboolean is_eh_frame)
{
    if (header->sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0)
        return;
    Elf_Data *data = elf_getdata(section, NULL);
    g_autoptr(GHashTable) encodings = g_hash_table_new(NULL, NULL);
    /* In .debug_frame, gold leaves a discarded function's offset, which may pass for an address. */
    gboolean needs_name = !is_eh_frame && reader->has_all_names;
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next;
         data && data->d_buf &&
         dwarf_next_cfi(reader->content, data, is_eh_frame, at, &next, &entry) == 0;
         at = next) {
        void *encoding;
        if (dwarf_cfi_cie_p(&entry))
            g_hash_table_insert(encodings, GSIZE_TO_POINTER(at),
                                GUINT_TO_POINTER(start_encoding(reader, &entry.cie)));
        else if (g_hash_table_lookup_extended(encodings, GSIZE_TO_POINTER(entry.fde.CIE_pointer),
                                              NULL, &encoding))
            add_entry(reader, &entry.fde, GPOINTER_TO_UINT(encoding),
                      header->sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf),
                      needs_name);
    }
}

static void read_symbols(Reader *reader, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        const char *name = symbol.st_size ? NULL : elf_strptr(elf, header->sh_link, symbol.st_name);
        gboolean is_from_start_file = name && g_strv_contains(START_FILE_FUNCTIONS, name);
        if (symbol.st_size || is_from_start_file)
            g_hash_table_add(reader->named, GSIZE_TO_POINTER(symbol.st_value));
        if (is_from_start_file)
            add_site(reader, symbol.st_value, 0);
    }
    reader->has_all_names |= header->sh_type == SHT_SYMTAB;
}

static void find_code(Reader *reader, Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
            header.sh_flags & SHF_EXECINSTR) {
            g_array_append_val(reader->code, header);
            reader->code_bytes += header.sh_size;
        }
    }
}

/* Reads the symbols and unwind tables of `elf`, which is the file itself or its debug file. */
static void read_tables(Reader *reader, Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            read_symbols(reader, elf, section, &header);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? pg_elf_section_name(elf, &header) : "";
        if (strcmp(name, ".eh_frame") == 0 || strcmp(name, ".debug_frame") == 0)
            read_unwind_table(reader, section, &header, name[1] == 'e');
    }
}

/* Go unwinds by a table of its own, which stripping keeps. */
static void read_go_table(Reader *reader, Elf *elf)
{
    g_autoptr(PgGoTable) table = pg_go_table_open(elf);
    for (size_t i = 0; table && i < pg_go_table_count(table); i++) {
        PgSymbol function = pg_go_table_function(table, i);
        if (function.name)
            add_site(reader, function.address, function.size_bytes);
    }
}

static int by_offset(const void *left, const void *right)
{
    const ProbeSite *a = left;
    const ProbeSite *b = right;
    return PG_COMPARE(a->offset, b->offset);
}

static void sort_without_repeats(GArray *sites)
{
    g_array_sort(sites, by_offset);
    ProbeSite *all = (ProbeSite *)sites->data;
    guint count = 0;
    for (guint i = 0; i < sites->len; i++)
        if (!count || all[i].offset != all[count - 1].offset)
            all[count++] = all[i];
    g_array_set_size(sites, count);
}

static char *describe_shortfall(const Reader *reader, Elf *elf)
{
    guint named_count = g_hash_table_size(reader->named);
    if (!elf_nextscn(elf, NULL))
        return g_strdup("its functions cannot be found without section headers");
    if (reader->sites->len < named_count - named_count / 10)
        return g_strdup_printf("%u of its %u functions have no unwind tables",
                               named_count - reader->sites->len, named_count);
    if (!reader->has_all_names && reader->code_bytes >= MIN_JUDGED_BYTES &&
        reader->covered_bytes < reader->code_bytes / 4)
        return g_strdup("most of its functions have no unwind tables");
    return NULL;
}

GArray *probe_sites_read(int fd, const char *path, char **shortfall)
{
    g_autoptr(GArray) code = g_array_new(FALSE, FALSE, sizeof(GElf_Shdr));
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    Reader reader = {
        .code = code, .sites = g_array_new(FALSE, FALSE, sizeof(ProbeSite)), .named = named};
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_386) ||
        !(reader.content = (const uint8_t *)elf_rawfile(elf, &reader.size_bytes)))
        return reader.sites;
    reader.word_bytes = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    find_code(&reader, elf);
    read_tables(&reader, elf);
    read_go_table(&reader, elf);
    gboolean is_stripped = !reader.has_all_names || pg_elf_section_data(elf, ".gnu_debuglink");
    g_autoptr(Elf) debug_file = is_stripped ? pg_elf_open_debug_file(elf, path) : NULL;
    if (debug_file)
        read_tables(&reader, debug_file);
    sort_without_repeats(reader.sites);
    *shortfall = describe_shortfall(&reader, elf);
    return reader.sites;
}

guint probe_sites_from(const GArray *sites, uint64_t offset)
{
    return PG_FIRST_WHERE(i, sites->len, g_array_index(sites, ProbeSite, i).offset >= offset);
}
