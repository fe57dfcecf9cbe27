/*
 * What a binary's DWARF says of a code address. A linker keeps the DWARF of the code that it drops,
 * at an address near 0, where it can overlap live code. None of that is ever given.
 */
#pragma once

#include <gelf.h>

#include "lib/symbols/binary.h"

typedef struct PgSourceLines PgSourceLines;

/* NULL if `elf` has no DWARF. It is the file of `binary`, at `path`; all three are borrowed. */
PgSourceLines *pg_source_lines_open(Elf *elf, const char *path, PgBinary *binary);
void pg_source_lines_free(PgSourceLines *lines);

/* As pg_binary_find_line(). */
const char *pg_source_lines_find(PgSourceLines *lines, uint64_t address, int *line);

/* As pg_binary_find_frames(). Returns whether the DWARF covers the address. */
gboolean pg_source_lines_find_frames(PgSourceLines *lines, uint64_t address, GArray *frames);
