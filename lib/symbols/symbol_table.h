/* Turns an ELF symbol table, with its aliases and sizeless labels, into one name for each byte. */
#pragma once

#include <gelf.h>

#include "symbols/file.h"

/* Whether the file has a .symtab, and not only a .dynsym. */
gboolean pg_symbol_table_is_full(Elf *elf);

/* Makes a new array of PgSymbol for each kind. Their names lie in `names`. A NULL `elf` has none.
 */
void pg_symbol_table_read(Elf *elf, GStringChunk *names, GArray *symbols[PG_SYMBOL_KIND_COUNT]);
