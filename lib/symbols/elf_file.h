/* Opens a linked ELF file that the user named, and finds its separate debug file. */
#pragma once

#include <gelf.h>

#include "symbols/file.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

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
