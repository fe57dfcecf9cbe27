/*
 * Gives each file one id, whether it is first met in the page cache, where only its name is
 * known, or in a mapping, where its symbols can be read.
 */
#pragma once

#include "output.h"
#include "procfs.h"
#include "symbols/namer.h"

typedef struct ProbeFiles ProbeFiles;

ProbeFiles *probe_files_new(ProbeOutput *output, gboolean read_binaries);
void probe_files_free(ProbeFiles *files);

/* The file of an area. `opener` is as for pg_namer_file(), but only a likely binary is read. */
const PgFile *probe_files_mapped(ProbeFiles *files, const ProbeArea *area, const char *opener);

/* Call it first for an area that cannot be opened, and may not be the build that was seen last. */
void probe_files_forget_build(ProbeFiles *files, const ProbeArea *area);

/* The id in the recording of such a file; 0 for NULL. */
uint32_t probe_files_id(const ProbeFiles *files, const PgFile *file);

/* Announces the function at a code address of `mapping`, which may be NULL. */
void probe_files_name_code(ProbeFiles *files, const PgMapping *mapping, uint64_t address);

/* Whether enough has been read of binaries that those out of use should be closed. */
gboolean probe_files_need_trim(const ProbeFiles *files);

/* Closes the binaries of all but `in_use`, a set of PgFile. */
void probe_files_trim(ProbeFiles *files, GHashTable *in_use);

typedef struct {
    uint64_t device;
    uint64_t inode;
    uint32_t generation; /* 0 if not known */
} ProbeFileKey;

/* The id of a file in the page cache. If it is new, it is announced with `path`, or NULL. */
uint32_t probe_files_cached(ProbeFiles *files, ProbeFileKey key, const char *path,
                            uint64_t size_bytes);
