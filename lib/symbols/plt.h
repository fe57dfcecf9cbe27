/* A shared library calls even its own exported functions through its PLT or its GOT. */
#pragma once

#include "symbols/elf_file.h"

/*
 * A new table, from the address of each such stub or slot to that of the function in the same
 * file. Keys and values point to uint64_t. It is empty unless the file is for x86-64.
 */
GHashTable *pg_plt_read_targets(Elf *elf);
