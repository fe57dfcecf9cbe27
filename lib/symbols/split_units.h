/*
 * The functions of a unit that was compiled with -gsplit-dwarf, from a .dwp package or a .dwo file
 * beside the binary. libdw itself finds a .dwo file only where the compiler left it, and reads
 * packages only from version 0.191.
 */
#pragma once

#include <elfutils/libdw.h>

#include "lib/symbols/elf_file.h"

typedef struct PgSplitUnits PgSplitUnits;

/* Borrows `elf`, whose DWARF libdw must have opened already. It is the file at `path`. */
PgSplitUnits *pg_split_units_new(Elf *elf, const char *path);
void pg_split_units_free(PgSplitUnits *units);

/*
 * Finds the root of the unit that a skeleton stands for, which lasts as long as `units`. libdw does
 * not know the skeleton of that root, so its lists of ranges lack the unit's base address.
 */
gboolean pg_split_units_find(PgSplitUnits *units, Dwarf_Die *skeleton, Dwarf_Die *root);
