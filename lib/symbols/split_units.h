/*
 * The functions of a unit that was compiled with -gsplit-dwarf, from a .dwp package or a .dwo file
 * beside the binary. libdw itself finds a .dwo file only where the compiler left it, and reads
 * packages only from version 0.191.
 */
#pragma once

#include <elfutils/libdw.h>

#include "lib/symbols/elf_file.h"

typedef struct PgSplitUnits PgSplitUnits;

/*
 * Returns a new reader for the binary at `path`. It borrows `elf`, which is that binary's file, and
 * whose DWARF libdw must have opened already.
 */
PgSplitUnits *pg_split_units_new(Elf *elf, const char *path);
void pg_split_units_free(PgSplitUnits *units);

/*
 * Sets `*root` to the root of the unit that a skeleton stands for, which lasts as long as `units`.
 * Returns FALSE if no file has that unit. libdw does not know the skeleton of that root, so the
 * unit's lists of ranges lack its base address.
 */
gboolean pg_split_units_find(PgSplitUnits *units, Dwarf_Die *skeleton, Dwarf_Die *root);
