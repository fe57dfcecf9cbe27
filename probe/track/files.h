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

/* Returns the highest id that any file has been given. */
uint32_t probe_files_last_id(const ProbeFiles *files);

/* How the probe can get at a mapped file. */
typedef struct {
    const char *opener;       /* a path that opens the file, as for pg_namer_file() */
    gboolean has_changed;     /* `opener` no longer leads to what was mapped. */
    const ProbeCatch *caught; /* NULL unless there is a copy of what was mapped */
} ProbeReach;

/*
 * Returns the file of an area, which `files` owns. The file's content is read only if it is likely
 * to be a binary.
 */
const PgFile *probe_files_mapped(ProbeFiles *files, const PgProcArea *area, ProbeReach reach);

/* Tells the user of the binaries that could not be read, if there were any. */
void probe_files_say_unread(const ProbeFiles *files);

PgNamer *probe_files_namer(const ProbeFiles *files);

/* Returns the id in the recording of a file that the namer knows, or 0 if `file` is NULL. */
uint32_t probe_files_id(const ProbeFiles *files, const PgFile *file);

/* Returns whether so many files or symbols have come that it is time for probe_files_forget(). */
gboolean probe_files_are_many(const ProbeFiles *files);

/*
 * Frees each PgFile that is not in the set `in_use`, and ends the ids of the files that have not
 * been met for long.
 */
void probe_files_forget(ProbeFiles *files, GHashTable *in_use);

typedef struct {
    uint64_t device;
    uint64_t inode;
    uint32_t generation; /* 0 if not known */
} ProbeFileKey;

/* Returns the id of a file, or 0 if it has none yet. */
uint32_t probe_files_find(const ProbeFiles *files, ProbeFileKey key);

/*
 * Returns the id of a file in the page cache. A new file is announced under `path`, or under a name
 * made of its device and inode if `path` is NULL. `size_bytes` is 0 if it is unknown. `used_offset`
 * is a place that is in use, by which a file is seen to grow.
 */
uint32_t probe_files_cached(ProbeFiles *files, ProbeFileKey key, const char *path,
                            uint64_t size_bytes, uint64_t used_offset);
