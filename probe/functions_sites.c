#include "functions_sites.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>

#include "stream/error.h"

/* What every program gets from the C runtime's start files, which have no unwind tables. */
static const char *const START_FILE_FUNCTIONS[] = {"_init",
                                                   "_fini",
                                                   "frame_dummy",
                                                   "register_tm_clones",
                                                   "deregister_tm_clones",
                                                   "__do_global_dtors_aux",
                                                   NULL};

typedef struct {
    Elf *elf;
    const uint8_t *content;
    size_t size_bytes;
    unsigned word_bytes;
    GArray *code; /* GElf_Shdr of the executable sections */
    GArray *sites;
    guint named_count; /* of function symbols, without aliases */
} Reader;

static void add_site(Reader *reader, uint64_t address)
{
    for (guint i = 0; i < reader->code->len; i++) {
        const GElf_Shdr *section = &g_array_index(reader->code, GElf_Shdr, i);
        uint64_t offset = address - section->sh_addr + section->sh_offset;
        if (address - section->sh_addr >= section->sh_size || offset >= reader->size_bytes)
            continue;
        ProbeSite site = {offset, reader->content[offset]};
        if (site.original != PROBE_BREAKPOINT)
            g_array_append_val(reader->sites, site);
        return;
    }
}

/* 0 for an encoding that no compiler gives an address. */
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

/* How a CIE's entries spell their start. A signal frame's begins a byte early, so it is refused. */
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

static void add_entry(Reader *reader, const Dwarf_FDE *fde, uint8_t encoding, uint64_t place)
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
    if (start && size_bytes)
        add_site(reader, base ? start + place : start);
}

static void read_unwind_table(Reader *reader, Elf_Scn *section, const GElf_Shdr *header,
                              gboolean is_eh_frame)
{
    if (header->sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0)
        return;
    Elf_Data *data = elf_getdata(section, NULL);
    g_autoptr(GHashTable) encodings = g_hash_table_new(NULL, NULL);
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
                      header->sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf));
    }
}

static void read_symbols(Reader *reader, Elf_Scn *section, const GElf_Shdr *header)
{
    g_autoptr(GHashTable) addresses = g_hash_table_new(NULL, NULL);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        if (symbol.st_size) {
            g_hash_table_add(addresses, GSIZE_TO_POINTER(symbol.st_value));
            continue;
        }
        const char *name = elf_strptr(reader->elf, header->sh_link, symbol.st_name);
        if (name && g_strv_contains(START_FILE_FUNCTIONS, name)) {
            g_hash_table_add(addresses, GSIZE_TO_POINTER(symbol.st_value));
            add_site(reader, symbol.st_value);
        }
    }
    reader->named_count = MAX(reader->named_count, g_hash_table_size(addresses));
}

static void read_sections(Reader *reader)
{
    GElf_Shdr header;
    size_t names = 0;
    elf_getshdrstrndx(reader->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(reader->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
            header.sh_flags & SHF_EXECINSTR)
            g_array_append_val(reader->code, header);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(reader->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        const char *name = elf_strptr(reader->elf, names, header.sh_name);
        if (g_strcmp0(name, ".eh_frame") == 0 || g_strcmp0(name, ".debug_frame") == 0)
            read_unwind_table(reader, section, &header, name[1] == 'e');
        else if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            read_symbols(reader, section, &header);
    }
}

static int by_offset(const void *left, const void *right)
{
    const ProbeSite *a = left;
    const ProbeSite *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

GArray *probe_sites_read(int fd, const char *path)
{
    g_autoptr(GArray) code = g_array_new(FALSE, FALSE, sizeof(GElf_Shdr));
    elf_version(EV_CURRENT);
    Reader reader = {.elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL),
                     .code = code,
                     .sites = g_array_new(FALSE, FALSE, sizeof(ProbeSite))};
    GElf_Ehdr header;
    if (gelf_getehdr(reader.elf, &header) &&
        (header.e_machine == EM_X86_64 || header.e_machine == EM_386) &&
        (reader.content = (const uint8_t *)elf_rawfile(reader.elf, &reader.size_bytes))) {
        reader.word_bytes = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
        read_sections(&reader);
    }
    elf_end(reader.elf);
    g_array_sort(reader.sites, by_offset);
    if (reader.sites->len < reader.named_count - reader.named_count / 10)
        pg_say("%s: %u of its %u functions have no unwind tables, and are not recorded; compile "
               "it with -fasynchronous-unwind-tables or -g",
               path, reader.named_count - reader.sites->len, reader.named_count);
    return reader.sites;
}

guint probe_sites_from(const GArray *sites, uint64_t offset)
{
    guint low = 0;
    for (guint high = sites->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(sites, ProbeSite, middle).offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
