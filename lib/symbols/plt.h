/* The stubs through which x86 code calls another library, an IFUNC, or an exported function. */
#pragma once

#include "lib/symbols/elf_file.h"

typedef struct {
    uint64_t address;
    uint64_t size_bytes;
    const char *name;  /* This names the function that is called, or is NULL. The file owns it. */
    uint64_t resolver; /* If `name` is NULL, this is the address of the IFUNC that is called. */
    uint64_t function; /* This is the called function's address if it is in this file, or 0. */
} PgPltStub;

/* Returns a new array of PgPltStub, which is empty unless the file is for x86-64 or x86. */
GArray *pg_plt_read_stubs(Elf *elf);

/*
 * A shared library calls even its own exported functions through its PLT or its GOT. This gives a
 * new table, from the address of each such stub or slot to that of the function in the same file.
 * Keys and values point to uint64_t.
 */
GHashTable *pg_plt_read_targets(Elf *elf);
