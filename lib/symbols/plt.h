/* The stubs through which x86 code calls another library, an IFUNC, or an exported function. */
#pragma once

#include "lib/symbols/elf_file.h"

typedef struct {
    uint64_t address;
    uint64_t size_bytes;
    const char *name;  /* of the function that it calls, borrowed from the file; may be NULL */
    uint64_t resolver; /* without a name, the address of the IFUNC that it calls */
    uint64_t function; /* the address of that function if it is in the same file, or else 0 */
} PgPltStub;

/* A new array of PgPltStub. It is empty unless the file is for x86-64 or x86. */
GArray *pg_plt_read_stubs(Elf *elf);

/*
 * A shared library calls even its own exported functions through its PLT or its GOT. This gives a
 * new table, from the address of each such stub or slot to that of the function in the same file.
 * Keys and values point to uint64_t.
 */
GHashTable *pg_plt_read_targets(Elf *elf);
