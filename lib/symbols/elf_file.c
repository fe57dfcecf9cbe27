#include "lib/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/symbols/search.h"
#include "lib/symbols/symbol_table.h"

Elf *pg_elf_open_any(const char *path, struct stat *status)
{
    struct stat own_status;
    status = status ?: &own_status;
    /* Opening a device or a FIFO can block, or do something, so the kind is checked first. */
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

static const char *find_fault(Elf *elf)
{
    GElf_Ehdr header;
    size_t section_count;
    if (elf && elf_kind(elf) == ELF_K_AR)
        return "it is an archive; name the program or shared library that it is linked into";
    if (!elf || !gelf_getehdr(elf, &header) || elf_cntl(elf, ELF_C_FDREAD) != 0)
        return "it is not an ELF file; if it is a script, name the program that it starts";
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return "it is not linked; name the program or shared library";
    if (elf_getshdrnum(elf, &section_count) != 0 || section_count == 0)
        return "its section headers are missing or cut short; name it as the linker wrote it";
    return NULL;
}

Elf *pg_elf_open(const char *path, GError **error)
{
    struct stat status;
    const char *fault = NULL;
    int fd = -1;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        fault = "it is not a regular file";
    else if ((fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
        fault = g_strerror(errno);

    g_autoptr(Elf) elf = NULL;
    if (!fault) {
        elf_version(EV_CURRENT);
        elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
        fault = find_fault(elf);
        close(fd);
    }
    if (!fault)
        return g_steal_pointer(&elf);
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot read %s: %s", path, fault);
    return NULL;
}

GBytes *pg_elf_build_id(Elf *elf)
{
    const void *id;
    ssize_t size_bytes = dwelf_elf_gnu_build_id(elf, &id);
    return size_bytes > 0 ? g_bytes_new(id, size_bytes) : NULL;
}

gboolean pg_elf_links_to(Elf *elf, Elf *debug)
{
    GElf_Word checksum;
    size_t size_bytes;
    const char *content = elf_rawfile(debug, &size_bytes);
    return content && dwelf_elf_gnu_debuglink(elf, &checksum) &&
           lzma_crc32((const uint8_t *)content, size_bytes, 0) == checksum;
}

Elf *pg_elf_open_debug_file(Elf *elf, const char *path)
{
    g_autoptr(GBytes) build_id = pg_elf_build_id(elf);
    g_autofree char *resolved = path ? realpath(path, NULL) : NULL;
    GElf_Word checksum;
    g_autoptr(GPtrArray) paths =
        pg_search_debug_paths(resolved ?: "/", build_id, dwelf_elf_gnu_debuglink(elf, &checksum));
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(Elf) debug = pg_elf_open(paths->pdata[i], NULL);
        if (!debug || !pg_symbol_table_is_full(debug))
            continue;
        g_autoptr(GBytes) debug_id = pg_elf_build_id(debug);
        if (build_id && debug_id ? g_bytes_equal(build_id, debug_id) : pg_elf_links_to(elf, debug))
            return g_steal_pointer(&debug);
    }
    return NULL;
}

const char *pg_elf_section_name(Elf *elf, const GElf_Shdr *header)
{
    size_t strings;
    const char *name =
        elf_getshdrstrndx(elf, &strings) == 0 ? elf_strptr(elf, strings, header->sh_name) : NULL;
    return name ? name : "";
}

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && !strcmp(pg_elf_section_name(elf, header), name))
            return section;
    return NULL;
}

Elf_Data *pg_elf_section_data(Elf *elf, const char *name)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(find_section(elf, name, &header), NULL);
    return data && data->d_buf ? data : NULL;
}

PgCursor pg_elf_section_bytes(Elf *elf, const char *name)
{
    const Elf_Data *data = pg_elf_section_data(elf, name);
    return data ? (PgCursor){data->d_buf, data->d_size, FALSE} : (PgCursor){.failed = TRUE};
}

uint64_t pg_elf_section_address(Elf *elf, const char *name)
{
    GElf_Shdr header;
    return find_section(elf, name, &header) ? header.sh_addr : 0;
}

PgCursor pg_elf_bytes_at(Elf *elf, uint64_t address)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            header.sh_type == SHT_NOBITS || address - header.sh_addr >= header.sh_size)
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        if (data)
            return pg_cursor_after((PgCursor){.at = data->d_buf, .left_bytes = data->d_size},
                                   address - header.sh_addr);
    }
    return (PgCursor){.failed = TRUE};
}

void pg_elf_read_segments(Elf *elf, PgFile *file)
{
    g_array_set_size(file->segments, 0);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && file->segments->len < PG_MAX_SEGMENTS)
            g_array_append_val(file->segments, segment);
}
