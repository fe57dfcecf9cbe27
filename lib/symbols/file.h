/* What a run knows of one file: its identity, its ELF segments, and the symbols that it needed. */
#pragma once

#include <elf.h>
#include <glib.h>
#include <stdint.h>
#include <time.h>

/*
 * A file keeps at most this many segments, because every mapping is compared with each of them. No
 * linker makes so many.
 */
#define PG_MAX_SEGMENTS 256

/* A stub in the PLT has the name of the function that it calls, with this suffix. */
#define PG_STUB_SUFFIX "@plt"

typedef enum {
    PG_SYMBOL_FUNCTION,
    PG_SYMBOL_VARIABLE,
    PG_SYMBOL_SECTION,
    PG_SYMBOL_KIND_COUNT
} PgSymbolKind;

typedef struct {
    uint64_t address; /* as linked */
    uint64_t size_bytes;
    const char *name; /* as linked; pg_demangle() makes it readable */
} PgSymbol;

/* Read the fields freely; change them through the functions. */
typedef struct {
    uint32_t id;
    char *path;
    GBytes *build_id; /* NULL if it has none */
    uint64_t size_bytes;
    uint64_t device;
    uint64_t inode;
    uint64_t modified_ns;
    GArray *segments;                     /* Elf64_Phdr, the PT_LOAD entries */
    GTree *symbols[PG_SYMBOL_KIND_COUNT]; /* PgSymbol as key and value, by address; may be NULL */
    gboolean has_ended;                   /* A run has said that no later item uses the file. */
} PgFile;

PgFile *pg_file_new(uint32_t id, const char *path);
void pg_file_free(PgFile *file);

/* Copies the symbol, unless one of its kind starts at its address already. */
void pg_file_add_symbol(PgFile *file, PgSymbolKind kind, const PgSymbol *symbol);

/* Returns the symbol that covers a linked address, which the file owns, or NULL if none does. */
const PgSymbol *pg_file_find_symbol(const PgFile *file, PgSymbolKind kind, uint64_t address);

/* Tells whether the uint64_t at `address` lies before (-1), in (0) or after (1) a PgSymbol. */
int pg_symbol_direction(const void *symbol, const void *address);

/* Orders two PgSymbol by address, for a tree such as PgFile has. */
int pg_symbols_compare(const void *left, const void *right, void *data);

/*
 * Returns a symbol that shares a byte with `range`, or NULL if there is none. `symbols` is a tree
 * such as PgFile has, and may be NULL.
 */
const PgSymbol *pg_symbols_find_overlap(GTree *symbols, const PgSymbol *range);

static inline uint64_t pg_timespec_ns(struct timespec time)
{
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

/* Tells whether a path's last part is named like a shared library, as "libc.so.6" is. */
gboolean pg_path_names_library(const char *path);

/* Tells whether the path of a mapped file stands for memory that no name in a folder leads to. */
gboolean pg_path_names_memory(const char *path);
