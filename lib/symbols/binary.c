#include "lib/symbols/binary.h"

#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lib/symbols/elf_file.h"
#include "lib/symbols/go_table.h"
#include "lib/symbols/source_lines.h"
#include "lib/symbols/stack_frame.h"
#include "lib/symbols/symbol_table.h"

#define GO_TABLE_BYTES_FOR_EACH_OF_NAMES 4

struct PgBinary {
    Elf *elf;
    /*
     * `path` has no symbolic links, and serves to find the files that go with it. It may be NULL.
     */
    char *path;
    GBytes *content; /* Only a binary that was made from memory has this. */
    struct stat status;
    GBytes *build_id;
    const void *mapped_build_id; /* This lies in the file's mapping, so it shows later writes. */
    GStringChunk *names;
    GArray *symbols[PG_SYMBOL_KIND_COUNT];
    gboolean lines_tried;
    PgSourceLines *source_lines; /* may be NULL */
    gboolean go_tried;
    PgGoTable *go_table; /* may be NULL */
    gboolean tables_tried[PG_UNWIND_TABLES_COUNT];
    Dwarf_CFI *eh_frame;      /* may be NULL */
    Dwarf *debug_frame_owner; /* may be NULL */
};

static PgBinary *binary_new(Elf *elf)
{
    PgBinary *binary = g_new0(PgBinary, 1);
    binary->elf = elf;
    ssize_t size_bytes = dwelf_elf_gnu_build_id(elf, &binary->mapped_build_id);
    if (size_bytes > 0)
        binary->build_id = g_bytes_new(binary->mapped_build_id, size_bytes);
    return binary;
}

PgBinary *pg_binary_open(const char *path)
{
    struct stat status;
    Elf *elf = pg_elf_open_any(path, &status);
    if (!elf)
        return NULL;
    PgBinary *binary = binary_new(elf);
    binary->path = realpath(path, NULL);
    binary->status = status;
    return binary;
}

PgBinary *pg_binary_new(GBytes *content, const char *path)
{
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf =
        elf_memory((char *)g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    if (elf_kind(elf) != ELF_K_ELF)
        return NULL;
    PgBinary *binary = binary_new(g_steal_pointer(&elf));
    binary->content = g_bytes_ref(content);
    binary->path = path ? realpath(path, NULL) : NULL;
    return binary;
}

PgBinary *pg_binary_open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    /* The section headers come last. */
    g_autoptr(GBytes) content =
        g_bytes_new(header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    return pg_binary_new(content, NULL);
}

gboolean pg_binary_has_content(const PgBinary *binary, GBytes *content)
{
    return binary->content && g_bytes_equal(binary->content, content);
}

gboolean pg_binary_is_recorded(const PgBinary *binary, const PgFile *file)
{
    if (file->build_id)
        return binary->build_id && g_bytes_equal(file->build_id, binary->build_id);
    /* An archive keeps only whole seconds. */
    struct timespec modified = binary->status.st_mtim;
    uint64_t lost_ns = modified.tv_nsec ? 0 : file->modified_ns % 1000000000;
    return (uint64_t)binary->status.st_size == file->size_bytes &&
           pg_timespec_ns(modified) == file->modified_ns - lost_ns;
}

GBytes *pg_binary_build_id(const PgBinary *binary)
{
    return binary->build_id;
}

const char *pg_binary_debug_link(const PgBinary *binary)
{
    GElf_Word checksum;
    return dwelf_elf_gnu_debuglink(binary->elf, &checksum);
}

gboolean pg_binary_links_to(const PgBinary *binary, const PgBinary *debug_file)
{
    return pg_elf_links_to(binary->elf, debug_file->elf);
}

gboolean pg_binary_has_debug_data(PgBinary *binary)
{
    return pg_symbol_table_is_full(binary->elf) || pg_binary_has_dwarf(binary);
}

void pg_binary_shed_tables(PgBinary *binary)
{
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++)
        g_clear_pointer(&binary->symbols[kind], g_array_unref);
    g_clear_pointer(&binary->names, g_string_chunk_free);
    g_clear_pointer(&binary->eh_frame, dwarf_cfi_end);
    g_clear_pointer(&binary->debug_frame_owner, dwarf_end);
    memset(binary->tables_tried, 0, sizeof binary->tables_tried);
}

void pg_binary_free(PgBinary *binary)
{
    pg_binary_shed_tables(binary);
    g_bytes_unref(binary->build_id);
    g_clear_pointer(&binary->source_lines, pg_source_lines_free);
    g_clear_pointer(&binary->go_table, pg_go_table_free);
    elf_end(binary->elf);
    g_bytes_unref(binary->content);
    free(binary->path);
    g_free(binary);
}

void pg_binary_describe(const PgBinary *binary, PgFile *file)
{
    g_bytes_unref(file->build_id);
    file->build_id = binary->build_id ? g_bytes_ref(binary->build_id) : NULL;
    pg_elf_read_segments(binary->elf, file);
}

/*
 * A file that is overwritten in place, as by cp, changes under its mapping, and reading past its
 * new end raises SIGBUS. So the kernel is asked to read the last byte, since a system call fails
 * where our own read would raise the signal.
 */
static gboolean is_unchanged(const PgBinary *binary)
{
    size_t size_bytes;
    char *content = elf_rawfile(binary->elf, &size_bytes);
    char last;
    if (content &&
        process_vm_readv(getpid(), &(struct iovec){&last, 1}, 1,
                         &(struct iovec){content + size_bytes - 1, 1}, 1, 0) < 0 &&
        errno == EFAULT)
        return FALSE;
    return !binary->build_id ||
           memcmp(binary->mapped_build_id, g_bytes_get_data(binary->build_id, NULL),
                  g_bytes_get_size(binary->build_id)) == 0;
}

Elf *pg_binary_elf(const PgBinary *binary)
{
    return is_unchanged(binary) ? binary->elf : NULL;
}

/* libelf may have written to its private copy of the headers, so their pages must stay. */
void pg_binary_shed_pages(PgBinary *binary)
{
    size_t size_bytes, section_count, page_bytes = getpagesize();
    char *content =
        binary->content || !is_unchanged(binary) ? NULL : elf_rawfile(binary->elf, &size_bytes);
    GElf_Ehdr header;
    if (!content || (uintptr_t)content % page_bytes || !gelf_getehdr(binary->elf, &header) ||
        elf_getshdrnum(binary->elf, &section_count) != 0)
        return;
    size_t start = MIN(header.e_shoff, size_bytes) & -page_bytes;
    size_t end = (start + section_count * header.e_shentsize + 2 * page_bytes) & -page_bytes;
    if (start > page_bytes)
        madvise(content + page_bytes, start - page_bytes, MADV_DONTNEED);
    if (end < size_bytes)
        madvise(content + end, size_bytes - end, MADV_DONTNEED);
}

/* Returns a new handle for the debug file that has the symbols of `elf`, or NULL. */
static Elf *open_debug_file(const PgBinary *binary, Elf *elf)
{
    /* A file that has a debug link may have kept only some of its symbols. */
    gboolean is_stripped = elf && (!pg_symbol_table_is_full(elf) || pg_binary_debug_link(binary));
    return is_stripped ? pg_elf_open_debug_file(elf, binary->path) : NULL;
}

uint64_t pg_binary_symbol_bytes(const PgBinary *binary)
{
    Elf *elf = pg_binary_elf(binary);
    g_autoptr(Elf) debug_file = open_debug_file(binary, elf);
    Elf *source = debug_file ?: elf;
    uint64_t size_bytes = 0;
    for (Elf_Scn *section = NULL; source && (section = elf_nextscn(source, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM ||
            header.sh_type == SHT_STRTAB)
            size_bytes += header.sh_size;
        else if (g_str_equal(pg_elf_section_name(source, &header), ".gopclntab"))
            size_bytes += header.sh_size / GO_TABLE_BYTES_FOR_EACH_OF_NAMES;
    }
    return size_bytes;
}

static void load_symbols(PgBinary *binary)
{
    Elf *elf = pg_binary_elf(binary);
    g_autoptr(Elf) debug_file = open_debug_file(binary, elf);
    binary->names = g_string_chunk_new(4096);
    pg_symbol_table_read(elf, debug_file, binary->names, binary->symbols);
}

const GArray *pg_binary_symbols(PgBinary *binary, PgSymbolKind kind)
{
    if (!binary->names)
        load_symbols(binary);
    return binary->symbols[kind];
}

const PgSymbol *pg_binary_find_symbol(PgBinary *binary, PgSymbolKind kind, uint64_t address)
{
    return pg_symbols_find(pg_binary_symbols(binary, kind), address);
}

Dwarf_CFI *pg_binary_unwind_tables(PgBinary *binary, PgUnwindTables kind)
{
    if (!is_unchanged(binary))
        return NULL;
    gboolean is_first = !binary->tables_tried[kind];
    binary->tables_tried[kind] = TRUE;
    if (is_first && kind == PG_UNWIND_EH_FRAME)
        binary->eh_frame = dwarf_getcfi_elf(binary->elf);
    else if (is_first && pg_elf_section_data(binary->elf, ".debug_frame"))
        binary->debug_frame_owner = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
    return kind == PG_UNWIND_EH_FRAME ? binary->eh_frame : dwarf_getcfi(binary->debug_frame_owner);
}

const PgGoTable *pg_binary_go_table(PgBinary *binary)
{
    if (!is_unchanged(binary))
        return NULL;
    if (!binary->go_tried)
        binary->go_table = pg_go_table_open(binary->elf);
    binary->go_tried = TRUE;
    return binary->go_table;
}

/* Loads the tables of lines at the first call. Returns FALSE once the file has been overwritten. */
static gboolean load_lines(PgBinary *binary)
{
    if (!is_unchanged(binary))
        return FALSE;
    if (!binary->lines_tried) {
        binary->lines_tried = TRUE;
        binary->source_lines = pg_source_lines_open(binary->elf, binary->path, binary);
    }
    return TRUE;
}

gboolean pg_binary_has_dwarf(PgBinary *binary)
{
    return load_lines(binary) && binary->source_lines;
}

const char *pg_binary_find_line(PgBinary *binary, uint64_t address, int *line)
{
    if (!load_lines(binary))
        return NULL;
    const char *source =
        binary->source_lines ? pg_source_lines_find(binary->source_lines, address, line) : NULL;
    const PgGoTable *table = source ? NULL : pg_binary_go_table(binary);
    return table ? pg_go_table_find_line(table, address, line) : source;
}

const char *pg_binary_find_folder(PgBinary *binary, uint64_t address)
{
    return pg_binary_has_dwarf(binary) ? pg_source_lines_find_folder(binary->source_lines, address)
                                       : NULL;
}

void pg_binary_find_frames(PgBinary *binary, uint64_t address, GArray *frames)
{
    if (pg_binary_has_dwarf(binary) &&
        pg_source_lines_find_frames(binary->source_lines, address, frames))
        return;
    PgStackFrame frame = {0};
    frame.source = pg_binary_find_line(binary, address, &frame.line);
    if (frame.source)
        g_array_append_val(frames, frame);
}
