/*
 * Gives each file one id, whether it is first met in the page cache, where only its name is
 * known, or in a mapping, where its symbols can be read.
 */
#pragma once

#include "lib/symbols/namer.h"
#include "probe/track/catcher.h"
#include "probe/track/output.h"

typedef struct ProbeFiles ProbeFiles;

ProbeFiles *probe_files_new(ProbeOutput *output, gboolean read_binaries);
void probe_files_free(ProbeFiles *files);

/* How the probe can get at a mapped file. */
typedef struct {
    const char *opener;       /* as for pg_namer_file() */
    gboolean has_changed;     /* what it leads to is no longer what was mapped */
    const ProbeCatch *caught; /* NULL unless there is a copy of what was mapped */
} ProbeReach;

/* The file of an area. It is read only if it is likely to be a binary. */
const PgFile *probe_files_mapped(ProbeFiles *files, const PgProcArea *area, ProbeReach reach);

/* Tells the user of the binaries that could not be read, if there were any. */
void probe_files_say_unread(const ProbeFiles *files);

PgNamer *probe_files_namer(const ProbeFiles *files);

/* The id in the recording of such a file; 0 for NULL. */
uint32_t probe_files_id(const ProbeFiles *files, const PgFile *file);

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
