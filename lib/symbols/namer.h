/* A recorder's side of naming: reads the binaries, and announces each file and symbol once. */
#pragma once

#include <sys/stat.h>

#include "lib/symbols/address_space.h"
#include "lib/symbols/binary.h"

typedef struct PgNamer PgNamer;

typedef struct {
    void (*file)(const PgFile *file, void *data);
    void (*symbol)(const PgFile *file, PgSymbolKind kind, const PgSymbol *symbol, void *data);
    void *data;
} PgNamerSink;

/* Without `read_binaries`, no file's content is ever read, and no symbol announced. */
PgNamer *pg_namer_new(const PgNamerSink *sink, gboolean read_binaries);
void pg_namer_free(PgNamer *namer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgNamer, pg_namer_free)

/*
 * The file that a process knows as `path`, which lasts as long as the namer. `opener` is a path by
 * which this process can reach it now, such as /proc/self/fd/N, or NULL if there is none; the file
 * last seen with this device and inode then stands for it.
 */
const PgFile *pg_namer_file(PgNamer *namer, const char *path, uint64_t device, uint64_t inode,
                            const char *opener);

/*
 * As pg_namer_file(), for a binary that may be overwritten at any moment. `content` is what it held
 * when it was mapped, and `status` is from that time too.
 */
const PgFile *pg_namer_copied_file(PgNamer *namer, const char *path, uint64_t device,
                                   uint64_t inode, const char *opener, const struct stat *status,
                                   GBytes *content);

/* If the file last seen with this identity is a binary, it no longer stands for later ones. */
void pg_namer_forget(PgNamer *namer, const char *path, uint64_t device, uint64_t inode);

/*
 * Announces a new file with the path, identity, size, time and build id of `facts`. The namer takes
 * `binary`, which may be NULL, and reads the file's names from it.
 */
const PgFile *pg_namer_adopt(PgNamer *namer, const PgFile *facts, PgBinary *binary);

/* The vDSO of 64-bit processes, or NULL. It is this process's own, unless another was set. */
const PgFile *pg_namer_vdso(PgNamer *namer);

/* The namer takes `binary`, which is NULL if the vDSO of the recorded machine cannot be had. */
void pg_namer_set_vdso(PgNamer *namer, PgBinary *binary);

gboolean pg_namer_reads_binaries(const PgNamer *namer);

/* Adds a symbol to one of the namer's files, and announces it. */
void pg_namer_add_symbol(PgNamer *namer, const PgFile *file, PgSymbolKind kind,
                         const PgSymbol *symbol);

/* Announces the symbol of this kind at an address of `mapping`, which may be NULL, if it is new. */
void pg_namer_mention(PgNamer *namer, const PgMapping *mapping, PgSymbolKind kind,
                      uint64_t address);

/* About how much memory all the binaries read so far have taken, closed ones included. */
uint64_t pg_namer_read_bytes(const PgNamer *namer);

/* Frees the binaries of the files that are not in the set `kept`. pg_namer_file() reopens one. */
void pg_namer_close_others(PgNamer *namer, GHashTable *kept);

/* The binary behind a file that the namer made, or NULL. */
PgBinary *pg_namer_binary(const PgNamer *namer, const PgFile *file);
