/* Turns an ELF symbol table, with its aliases and sizeless labels, into one name for each byte. */
#pragma once

#include <gelf.h>

#include "lib/symbols/file.h"

/* Whether the file has a .symtab, and not only a .dynsym. */
gboolean pg_symbol_table_is_full(Elf *elf);

/*
 * Makes a new array of PgSymbol for each kind, whose names lie in `names`. They come from
 * `debug_file` unless that is NULL. A stripped `elf` gives what is left in .dynsym, in its
 * MiniDebugInfo and in Go's table. A NULL `elf` has none.
 */
void pg_symbol_table_read(Elf *elf, Elf *debug_file, GStringChunk *names,
                          GArray *symbols[PG_SYMBOL_KIND_COUNT]);

/* The symbol of such an array that covers a linked address, or NULL. */
const PgSymbol *pg_symbols_find(const GArray *symbols, uint64_t address);
