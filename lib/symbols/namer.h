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

/*
 * Returns a new namer, which copies `sink`. Without `read_binaries`, it never reads a file's
 * content, and announces no symbol.
 */
PgNamer *pg_namer_new(const PgNamerSink *sink, gboolean read_binaries);
void pg_namer_free(PgNamer *namer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgNamer, pg_namer_free)

/*
 * Returns the file that a process knows as `path`. The file lasts until it is dropped. `opener` is
 * a path by which this process can reach the file now, such as /proc/self/fd/N. If `opener` is
 * NULL, the file that was last seen with this path, device and inode stands for it.
 */
const PgFile *pg_namer_file(PgNamer *namer, const char *path, uint64_t device, uint64_t inode,
                            const char *opener);

/*
 * Returns the file for a binary that may be overwritten at any moment. The file lasts as long as
 * the namer. `content` is what the binary held when it was mapped, and `status` is from that time
 * too. The other arguments are those of pg_namer_file().
 */
const PgFile *pg_namer_copied_file(PgNamer *namer, const char *path, uint64_t device,
                                   uint64_t inode, const char *opener, const struct stat *status,
                                   GBytes *content);

/*
 * Forgets the file that was last seen with this path, device and inode, if it is a binary. The next
 * file with that identity then counts as a new one.
 */
void pg_namer_forget(PgNamer *namer, const char *path, uint64_t device, uint64_t inode);

/*
 * Announces a new file with the path, identity, size, time and build id of `facts`. The namer takes
 * `binary`, which may be NULL, and reads the file's names from it.
 */
const PgFile *pg_namer_adopt(PgNamer *namer, const PgFile *facts, PgBinary *binary);

/*
 * Returns the vDSO of 64-bit processes, or NULL if it cannot be had. That is this process's own
 * vDSO, unless pg_namer_set_vdso() has set another.
 */
const PgFile *pg_namer_vdso(PgNamer *namer);

/* Sets the recorded machine's vDSO. The namer takes `binary`, which is NULL if it cannot be had. */
void pg_namer_set_vdso(PgNamer *namer, PgBinary *binary);

gboolean pg_namer_reads_binaries(const PgNamer *namer);

/* Adds a symbol to one of the namer's files, and announces it. */
void pg_namer_add_symbol(PgNamer *namer, const PgFile *file, PgSymbolKind kind,
                         const PgSymbol *symbol);

/*
 * Announces the symbol of this kind at an address of `mapping`, unless it has been announced
 * already. It does nothing if `mapping` is NULL.
 */
void pg_namer_mention(PgNamer *namer, const PgMapping *mapping, PgSymbolKind kind,
                      uint64_t address);

/* Returns about how much memory all the binaries read so far have taken, closed ones included. */
uint64_t pg_namer_read_bytes(const PgNamer *namer);

/* Frees the binaries of the files that are not in the set `kept`. pg_namer_file() reopens one. */
void pg_namer_close_others(PgNamer *namer, GHashTable *kept);

/*
 * Frees the files that are not in the set `kept`, and tells `hear` of each first. A later file may
 * get the id of one.
 */
void pg_namer_drop_others(PgNamer *namer, GHashTable *kept,
                          void (*hear)(const PgFile *file, void *data), void *data);

/* From now on, no symbols are read of a binary whose tables of them are larger than this. */
void pg_namer_limit_symbols(PgNamer *namer, uint64_t limit_bytes);

/*
 * Gives back the pages of the open binaries. It also frees the tables of those that were used
 * longest ago, until the rest take about `limit_bytes`. They are read again when they are needed.
 */
void pg_namer_shed(PgNamer *namer, uint64_t limit_bytes);

/*
 * Returns the binary behind one of the namer's files, which the namer owns. Returns NULL if the
 * file has no binary, or if that has been closed.
 */
PgBinary *pg_namer_binary(const PgNamer *namer, const PgFile *file);
