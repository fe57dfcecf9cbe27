#include "symbols/binary.h"

#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "symbols/elf_file.h"
#include "symbols/symbol_table.h"

#define DEBUG_FOLDER "/usr/lib/debug/.build-id/"

struct PgBinary {
    Elf *elf;
    struct stat status;
    GBytes *build_id;
    const void *mapped_build_id; /* in the file's mapping, which shows later writes */
    GStringChunk *names;
    GArray *symbols[PG_SYMBOL_KIND_COUNT];
    Dwarf *dwarf;
    gboolean dwarf_tried;
    Dwarf_CFI *unwind_tables;
};

/* Opening a device or a FIFO can block, or do something, so the kind is checked first. */
static Elf *open_elf(const char *path, struct stat *status)
{
    if (stat(path, status) != 0 || !S_ISREG(status->st_mode))
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0))
        g_clear_pointer(&elf, elf_end);
    close(fd);
    return elf;
}

PgBinary *pg_binary_open(const char *path)
{
    struct stat status;
    Elf *elf = open_elf(path, &status);
    if (!elf)
        return NULL;
    PgBinary *binary = g_new0(PgBinary, 1);
    binary->elf = elf;
    binary->status = status;
    ssize_t size_bytes = dwelf_elf_gnu_build_id(elf, &binary->mapped_build_id);
    if (size_bytes > 0)
        binary->build_id = g_bytes_new(binary->mapped_build_id, size_bytes);
    return binary;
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

gboolean pg_binary_has_debug_data(PgBinary *binary)
{
    return pg_symbol_table_is_full(binary->elf) || pg_binary_dwarf(binary);
}

void pg_binary_free(PgBinary *binary)
{
    for (PgSymbolKind kind = 0; kind < PG_SYMBOL_KIND_COUNT; kind++)
        g_clear_pointer(&binary->symbols[kind], g_array_unref);
    g_clear_pointer(&binary->names, g_string_chunk_free);
    g_bytes_unref(binary->build_id);
    dwarf_cfi_end(binary->unwind_tables);
    dwarf_end(binary->dwarf);
    elf_end(binary->elf);
    g_free(binary);
}

void pg_binary_describe(const PgBinary *binary, PgFile *file)
{
    g_bytes_unref(file->build_id);
    file->build_id = binary->build_id ? g_bytes_ref(binary->build_id) : NULL;
    pg_elf_read_segments(binary->elf, file);
}

static PgBinary *open_debug_file(const PgBinary *binary)
{
    if (!binary->build_id)
        return NULL;
    size_t size_bytes;
    const uint8_t *id = g_bytes_get_data(binary->build_id, &size_bytes);
    g_autoptr(GString) path = g_string_new(DEBUG_FOLDER);
    for (size_t i = 0; i < size_bytes; i++)
        g_string_append_printf(path, i == 0 ? "%02x/" : "%02x", id[i]);
    g_autoptr(PgBinary) found = pg_binary_open(g_string_append(path, ".debug")->str);
    return found && pg_binary_is_recorded(found, &(PgFile){.build_id = binary->build_id})
               ? g_steal_pointer(&found)
               : NULL;
}

/*
 * A file that is overwritten in place, as by cp, changes under its mapping, and reading past its
 * new end raises SIGBUS. The kernel is asked to read the last byte, since it only fails.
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

static void load_symbols(PgBinary *binary)
{
    Elf *elf = is_unchanged(binary) ? binary->elf : NULL;
    g_autoptr(PgBinary) debug_file = pg_symbol_table_is_full(elf) ? NULL : open_debug_file(binary);
    if (debug_file && pg_symbol_table_is_full(debug_file->elf))
        elf = debug_file->elf;
    binary->names = g_string_chunk_new(4096);
    pg_symbol_table_read(elf, binary->names, binary->symbols);
}

const GArray *pg_binary_symbols(PgBinary *binary, PgSymbolKind kind)
{
    if (!binary->names)
        load_symbols(binary);
    return binary->symbols[kind];
}

static int direction_of_address(const void *address, const void *symbol)
{
    return pg_symbol_direction(symbol, address);
}

const PgSymbol *pg_binary_find_symbol(PgBinary *binary, PgSymbolKind kind, uint64_t address)
{
    const GArray *symbols = pg_binary_symbols(binary, kind);
    if (symbols->len == 0)
        return NULL;
    return bsearch(&address, symbols->data, symbols->len, sizeof(PgSymbol), direction_of_address);
}

Dwarf_CFI *pg_binary_unwind_tables(PgBinary *binary)
{
    if (!is_unchanged(binary))
        return NULL;
    if (!binary->unwind_tables)
        binary->unwind_tables = dwarf_getcfi_elf(binary->elf);
    return binary->unwind_tables;
}

Dwarf *pg_binary_dwarf(PgBinary *binary)
{
    if (!is_unchanged(binary))
        return NULL;
    if (!binary->dwarf_tried) {
        binary->dwarf = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
        binary->dwarf_tried = TRUE;
    }
    return binary->dwarf;
}
