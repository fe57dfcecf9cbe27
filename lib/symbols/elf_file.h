/* Opens a linked ELF file that the user named, and finds its separate debug file. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "lib/symbols/cursor.h"
#include "lib/symbols/file.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/*
 * Opens an ELF file of any type, and holds no descriptor. NULL unless `path` is such a regular
 * file. It fills in `status` unless that is NULL.
 */
Elf *pg_elf_open_any(const char *path, struct stat *status);

/* Fails, in G_FILE_ERROR, unless it is a whole executable or shared library. */
Elf *pg_elf_open(const char *path, GError **error);

/* The file with the symbols that were stripped, by build id or .gnu_debuglink; NULL if none. */
Elf *pg_elf_open_debug_file(Elf *elf, const char *path);

/* NULL if it has none. */
GBytes *pg_elf_build_id(Elf *elf);

/* Replaces the file's segments with the ELF file's. */
void pg_elf_read_segments(Elf *elf, PgFile *file);

/* Never NULL. */
const char *pg_elf_section_name(Elf *elf, const GElf_Shdr *header);

/* The content of a section, or NULL. */
Elf_Data *pg_elf_section_data(Elf *elf, const char *name);

/* The same content, as a cursor, which is a failed one if there is none. */
PgCursor pg_elf_section_bytes(Elf *elf, const char *name);

/* The linked address of a section; 0 if there is no such section, or if it is not loaded. */
uint64_t pg_elf_section_address(Elf *elf, const char *name);

/* The file's bytes from a linked address to the end of its section; a failed cursor if none. */
PgCursor pg_elf_bytes_at(Elf *elf, uint64_t address);

/* Whether `debug` has the checksum that the .gnu_debuglink of `elf` asks for. */
gboolean pg_elf_links_to(Elf *elf, Elf *debug);
