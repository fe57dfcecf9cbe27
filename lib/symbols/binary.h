/* An ELF file on this machine. Symbols and lines are read when first asked for. */
#pragma once

#include "lib/symbols/file.h"

typedef struct PgBinary PgBinary;

/*
 * Returns a new binary, which holds no descriptor. Returns NULL if `path` cannot be opened, or is
 * not a regular ELF file.
 */
PgBinary *pg_binary_open(const char *path);

/*
 * Returns a new binary that keeps a reference to `content`, or NULL if that is not an ELF file.
 * `path` is where the content was read from, and may be NULL.
 */
PgBinary *pg_binary_new(GBytes *content, const char *path);

/* Returns a new binary of the vDSO that the kernel gave this process, or NULL if it gave none. */
PgBinary *pg_binary_open_vdso(void);

/* Tells whether pg_binary_new() made the binary from the same bytes as `content`. */
gboolean pg_binary_has_content(const PgBinary *binary, GBytes *content);

/*
 * Tells whether the binary is the very build that was recorded as `file`. The build id decides, or
 * the size and the time if `file` has no build id.
 */
gboolean pg_binary_is_recorded(const PgBinary *binary, const PgFile *file);

void pg_binary_free(PgBinary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgBinary, pg_binary_free)

/*
 * These return the binary's build id, and the name of the debug file in its .gnu_debuglink. The
 * binary owns each result. A result is NULL if the binary has no such thing.
 */
GBytes *pg_binary_build_id(const PgBinary *binary);
const char *pg_binary_debug_link(const PgBinary *binary);

/* Tells whether `debug_file` has the checksum that the binary's debug link asks for. */
gboolean pg_binary_links_to(const PgBinary *binary, const PgBinary *debug_file);

/* Tells whether the binary has a .symtab or DWARF of its own. */
gboolean pg_binary_has_debug_data(PgBinary *binary);
gboolean pg_binary_has_dwarf(PgBinary *binary);

typedef enum {
    PG_UNWIND_EH_FRAME,
    PG_UNWIND_DEBUG_FRAME,
    PG_UNWIND_TABLES_COUNT
} PgUnwindTables;

/*
 * These return the binary's unwinding tables in elfutils' form, and the table of Go's runtime. The
 * binary owns each result. It is NULL if there is no such table, or once the file has been
 * overwritten.
 */
struct Dwarf_CFI_s *pg_binary_unwind_tables(PgBinary *binary, PgUnwindTables kind);
const struct PgGoTable *pg_binary_go_table(PgBinary *binary);

/* Returns libelf's handle, which the binary owns, or NULL once the file has been overwritten. */
struct Elf *pg_binary_elf(const PgBinary *binary);

/* Gives `file` this binary's build id and segments. */
void pg_binary_describe(const PgBinary *binary, PgFile *file);

/*
 * Returns the symbols of one kind, as an array of PgSymbol that the binary owns. They are in order
 * of address, and never overlap. A stripped binary's symbols come from its debug file, where gdb
 * would find one. Otherwise they come from its .dynsym, its MiniDebugInfo and Go's table of
 * functions.
 */
const GArray *pg_binary_symbols(PgBinary *binary, PgSymbolKind kind);

/* Returns about how much must be read for pg_binary_symbols(), without reading it. */
uint64_t pg_binary_symbol_bytes(const PgBinary *binary);

/* Takes the pages of the binary's file out of this process's memory, until they are next used. */
void pg_binary_shed_pages(PgBinary *binary);

/* Frees the symbols and the unwinding tables, and so all that was returned of them. */
void pg_binary_shed_tables(PgBinary *binary);

/* Returns the symbol that covers a linked address, which the binary owns, or NULL if none does. */
const PgSymbol *pg_binary_find_symbol(PgBinary *binary, PgSymbolKind kind, uint64_t address);

/*
 * Returns the source file of a linked address, which the binary owns, and sets `*line`. Only the
 * binary's own DWARF and Go table are read. Returns NULL if neither gives a line for the address.
 */
const char *pg_binary_find_line(PgBinary *binary, uint64_t address, int *line);

/*
 * Returns the folder in which the code at a linked address was compiled, and from which the
 * relative path of its source starts. The binary owns the result, which is NULL if its DWARF does
 * not say.
 */
const char *pg_binary_find_folder(PgBinary *binary, uint64_t address);

/*
 * Appends a PgStackFrame for each function that is inlined at a linked address, innermost first,
 * and then one for the function that holds them. It appends nothing if the binary does not cover
 * the address. The names are as linked, and last as long as the binary.
 */
void pg_binary_find_frames(PgBinary *binary, uint64_t address, GArray *frames);
