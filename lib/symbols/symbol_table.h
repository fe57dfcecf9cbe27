/* Turns an ELF symbol table, with its aliases and sizeless labels, into one name for each byte. */
#pragma once

#include <gelf.h>

#include "lib/symbols/file.h"

/* Tells whether the file has a .symtab, and not only a .dynsym. */
gboolean pg_symbol_table_is_full(Elf *elf);

/*
 * Makes a new array of PgSymbol for each kind, whose names lie in `names`. Functions and variables
 * come from `debug_file` unless that is NULL. Without one, a stripped `elf` gives what is left in
 * its .dynsym, its MiniDebugInfo and Go's table. If both files are NULL, the arrays are empty.
 */
void pg_symbol_table_read(Elf *elf, Elf *debug_file, GStringChunk *names,
                          GArray *symbols[PG_SYMBOL_KIND_COUNT]);

/*
 * Returns the symbol that covers a linked address, or NULL if none does. `symbols` is an array that
 * pg_symbol_table_read() made.
 */
const PgSymbol *pg_symbols_find(const GArray *symbols, uint64_t address);
