/* Opens a linked ELF file that the user named, and finds its separate debug file. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "lib/symbols/cursor.h"
#include "lib/symbols/file.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/*
 * Returns a new handle for an ELF file of any type, which holds no descriptor. Returns NULL unless
 * `path` is a regular ELF file that can be read. It fills in `status` unless that is NULL.
 */
Elf *pg_elf_open_any(const char *path, struct stat *status);

/*
 * Returns a new handle for an executable or a shared library. Returns NULL and sets `error`, in the
 * domain G_FILE_ERROR, if the file is unreadable, is of another kind, or lacks section headers.
 */
Elf *pg_elf_open(const char *path, GError **error);

/*
 * Returns a new handle for the file that has the symbols that were stripped from `elf`, which lies
 * at `path`. The file is found by build id or by .gnu_debuglink. Returns NULL if none is found.
 */
Elf *pg_elf_open_debug_file(Elf *elf, const char *path);

/* Returns a new copy of the file's build id, or NULL if it has none. */
GBytes *pg_elf_build_id(Elf *elf);

/* Replaces the segments of `file` with the loadable segments of `elf`. */
void pg_elf_read_segments(Elf *elf, PgFile *file);

/* Returns the name of a section, which `elf` owns, or "" if the name cannot be read. */
const char *pg_elf_section_name(Elf *elf, const GElf_Shdr *header);

/* Returns the content of the named section, which `elf` owns, or NULL if there is none. */
Elf_Data *pg_elf_section_data(Elf *elf, const char *name);

/* Returns a cursor over the content of the named section, or a failed cursor if there is none. */
PgCursor pg_elf_section_bytes(Elf *elf, const char *name);

/* Returns the linked address of the named section, or 0 if it is missing or is not loaded. */
uint64_t pg_elf_section_address(Elf *elf, const char *name);

/*
 * Returns a cursor over the file's bytes from a linked address to the end of its section. The
 * cursor is a failed one if the file has no bytes at that address.
 */
PgCursor pg_elf_bytes_at(Elf *elf, uint64_t address);

/* Tells whether `debug` has the checksum that the .gnu_debuglink of `elf` asks for. */
gboolean pg_elf_links_to(Elf *elf, Elf *debug);
