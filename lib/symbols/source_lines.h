/*
 * Tells what a binary's DWARF says of a code address. A linker keeps the DWARF of the code that it
 * drops, at an address near 0, where it can overlap live code. These functions never return
 * anything from that DWARF.
 */
#pragma once

#include <gelf.h>

#include "lib/symbols/binary.h"

typedef struct PgSourceLines PgSourceLines;

/*
 * Returns a new reader, or NULL if `elf` has no DWARF. `elf` is the file of `binary`, and lies at
 * `path`. The reader borrows `elf` and `binary`.
 */
PgSourceLines *pg_source_lines_open(Elf *elf, const char *path, PgBinary *binary);
void pg_source_lines_free(PgSourceLines *lines);

/*
 * Returns the source file of a linked address, which lasts as long as `lines`, and sets `*line`.
 * Returns NULL if the DWARF gives no line for the address.
 */
const char *pg_source_lines_find(PgSourceLines *lines, uint64_t address, int *line);

/* Returns the folder in which the code at a linked address was compiled, or NULL if not known. */
const char *pg_source_lines_find_folder(PgSourceLines *lines, uint64_t address);

/*
 * Appends a PgStackFrame for each function that is inlined at a linked address, innermost first,
 * and then one for the function that holds them. Returns FALSE, and appends nothing, if the DWARF
 * does not cover the address.
 */
gboolean pg_source_lines_find_frames(PgSourceLines *lines, uint64_t address, GArray *frames);
