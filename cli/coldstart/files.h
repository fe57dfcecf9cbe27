/* Takes a command's files out of the page cache, and finds out what stayed there and why. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    CLI_KEPT_NOT,
    CLI_KEPT_MAPPED,     /* Another process maps the file. */
    CLI_KEPT_DIRTY,      /* The file was written to during eviction, or cannot be written back. */
    CLI_KEPT_MEMORY,     /* The file exists only in memory, as on tmpfs. */
    CLI_KEPT_UNREADABLE, /* The file cannot be opened, so all of it is taken to be cached. */
    CLI_KEPT_UNKNOWN,
} CliKept;

typedef struct {
    char *path;
    uint64_t size_bytes;
    uint64_t cached_bytes; /* This is the most that any eviction left in the cache. */
    gboolean is_estimate;  /* The count is from a sample, as the kernel hides it from this user. */
    CliKept reason;
    char *holder; /* For CLI_KEPT_MAPPED, this names one process that maps the file. */
} CliColdFile;

/*
 * Returns a new array of CliColdFile, sorted by path. It has an entry for each path in the set that
 * names a regular file with content.
 */
GPtrArray *cli_cold_files_new(GHashTable *paths);

/* Writes back and evicts each file, and records in its entry how much stayed cached and why. */
void cli_cold_files_evict(GPtrArray *files);
