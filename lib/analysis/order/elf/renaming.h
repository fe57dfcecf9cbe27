/* Knows which parts of a symbol's name a compiler changes when the program is edited elsewhere. */
#pragma once

#include <glib.h>

#define PG_GCC_LTO_SUFFIX ".lto_priv."
#define PG_THIN_LTO_SUFFIX ".llvm."
#define PG_RUST_PATTERN_END "17h*"

/*
 * Counts a Rust name in `rust_paths`, under its part before the hash. Other names are ignored. The
 * table gets new strings as keys, and must free them.
 */
void pg_renaming_count(const char *name, GHashTable *rust_paths);

/*
 * Returns a new glob, ending in "*", for a name whose number cannot be guessed in a later build.
 * Returns NULL for any other name. Every name of the file must first have been given to
 * pg_renaming_count().
 */
char *pg_renaming_pattern(const char *name, gboolean is_function, GHashTable *rust_paths);

/* Returns a new list of the names that GCC is likely to give the same symbol in a later build. */
GStrv pg_renaming_spares(const char *name, gboolean has_gcc_lto);
