/*
 * Reads the table of functions and lines that Go's runtime needs for its backtraces. Because of
 * that need, the table stays in a program that is linked with -s -w, or stripped. Every layout
 * since Go 1.2 is read.
 */
#pragma once

#include "lib/symbols/elf_file.h"

typedef struct PgGoTable PgGoTable;

/* Returns a new table, or NULL if `elf` has none. The table and its names borrow from `elf`. */
PgGoTable *pg_go_table_open(Elf *elf);
void pg_go_table_free(PgGoTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgGoTable, pg_go_table_free)

/* Functions are numbered from 0, by address. A damaged entry gives a symbol with a NULL name. */
size_t pg_go_table_count(const PgGoTable *table);
PgSymbol pg_go_table_function(const PgGoTable *table, size_t index);

/* Returns the source file of a linked address, and sets `*line`. Returns NULL if it is unknown. */
const char *pg_go_table_find_line(const PgGoTable *table, uint64_t address, int *line);

/* What a function has on the stack at one of its addresses. */
typedef struct {
    int32_t size_bytes; /* This much lies between the stack pointer and the return address. */
    gboolean is_outermost;
    /* The function sets the stack pointer, so `size_bytes` means nothing. */
    gboolean switches_stacks;
    uint64_t clone_start; /* If the function is the one that starts threads, this is its address. */
} PgGoFrame;

/* Returns FALSE if the table does not say, as none does from before Go 1.18. */
gboolean pg_go_table_find_frame(const PgGoTable *table, uint64_t address, PgGoFrame *frame);
