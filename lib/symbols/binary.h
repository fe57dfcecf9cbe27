/* An ELF file on this machine. Symbols and lines are read when first asked for. */
#pragma once

#include "symbols/file.h"

typedef struct PgBinary PgBinary;

/* NULL if `path` cannot be opened, or is not a regular ELF file. Holds no descriptor. */
PgBinary *pg_binary_open(const char *path);

/* Whether it is the very build that was recorded: by build id, or else by size and time. */
gboolean pg_binary_is_recorded(const PgBinary *binary, const PgFile *file);

void pg_binary_free(PgBinary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgBinary, pg_binary_free)

/* Each is borrowed, and NULL if there is none. The link is the name of its debug file. */
GBytes *pg_binary_build_id(const PgBinary *binary);
const char *pg_binary_debug_link(const PgBinary *binary);

/* Whether it has a .symtab or DWARF of its own. */
gboolean pg_binary_has_debug_data(PgBinary *binary);

/* For elfutils. NULL once the file has been overwritten, or if it has no such thing. */
struct Dwarf_CFI_s *pg_binary_unwind_tables(PgBinary *binary);
struct Dwarf *pg_binary_dwarf(PgBinary *binary);

/* Gives `file` this binary's build id and segments. */
void pg_binary_describe(const PgBinary *binary, PgFile *file);

/* The symbols of one kind, as PgSymbol, by address and never overlapping. A stripped binary's
 * come from its debug file under /usr/lib/debug/.build-id, or failing that from .dynsym. */
const GArray *pg_binary_symbols(PgBinary *binary, PgSymbolKind kind);

/* The symbol that covers a linked address, or NULL. */
const PgSymbol *pg_binary_find_symbol(PgBinary *binary, PgSymbolKind kind, uint64_t address);

/* The source file and line of a linked address, by the binary's own DWARF; NULL if unknown. */
const char *pg_binary_find_line(PgBinary *binary, uint64_t address, int *line);

/* Either string may be NULL. */
typedef struct {
    const char *function;
    const char *source;
    int line;
} PgSourceFrame;

/*
 * Appends a PgSourceFrame for each function that is inlined at a linked address, innermost first,
 * and one for the function that holds them; or nothing, if its own DWARF does not cover it. Names
 * are as linked, and last as long as the binary.
 */
void pg_binary_find_frames(PgBinary *binary, uint64_t address, GArray *frames);
