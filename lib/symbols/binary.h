/* An ELF file on this machine. Symbols and lines are read when first asked for. */
#pragma once

#include "lib/symbols/file.h"

typedef struct PgBinary PgBinary;

/* NULL if `path` cannot be opened, or is not a regular ELF file. Holds no descriptor. */
PgBinary *pg_binary_open(const char *path);

/* An ELF file that lies in memory, or NULL if `content` is none. It was read from `path`, if any.
 */
PgBinary *pg_binary_new(GBytes *content, const char *path);

/* The vDSO that the kernel gave this process, or NULL. */
PgBinary *pg_binary_open_vdso(void);

/* Whether pg_binary_new() made it of the same bytes. */
gboolean pg_binary_has_content(const PgBinary *binary, GBytes *content);

/* Whether it is the very build that was recorded: by build id, or else by size and time. */
gboolean pg_binary_is_recorded(const PgBinary *binary, const PgFile *file);

void pg_binary_free(PgBinary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgBinary, pg_binary_free)

/* Each is borrowed, and NULL if there is none. The link is the name of its debug file. */
GBytes *pg_binary_build_id(const PgBinary *binary);
const char *pg_binary_debug_link(const PgBinary *binary);

/* Whether `debug_file` has the checksum that the binary's debug link asks for. */
gboolean pg_binary_links_to(const PgBinary *binary, const PgBinary *debug_file);

/* Whether it has a .symtab or DWARF of its own. */
gboolean pg_binary_has_debug_data(PgBinary *binary);
gboolean pg_binary_has_dwarf(PgBinary *binary);

/* For elfutils. NULL once the file has been overwritten, or if it has no such thing. */
struct Dwarf_CFI_s *pg_binary_unwind_tables(PgBinary *binary);

/* Gives `file` this binary's build id and segments. */
void pg_binary_describe(const PgBinary *binary, PgFile *file);

/*
 * The symbols of one kind, as PgSymbol, by address and never overlapping. A stripped binary's come
 * from its debug file, where gdb would find one. Otherwise they come from its .dynsym, its
 * MiniDebugInfo and Go's table of functions.
 */
const GArray *pg_binary_symbols(PgBinary *binary, PgSymbolKind kind);

/* The symbol that covers a linked address, or NULL. */
const PgSymbol *pg_binary_find_symbol(PgBinary *binary, PgSymbolKind kind, uint64_t address);

/* The source file and line of a linked address, by its own DWARF or Go table; or NULL. */
const char *pg_binary_find_line(PgBinary *binary, uint64_t address, int *line);

/*
 * Appends a PgStackFrame for each function that is inlined at a linked address, innermost first,
 * and one for the function that holds them; or nothing, if the binary does not cover it. Names
 * are as linked, and last as long as the binary.
 */
void pg_binary_find_frames(PgBinary *binary, uint64_t address, GArray *frames);
