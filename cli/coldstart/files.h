/* Takes a command's files out of the page cache, and finds out what stayed there and why. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    CLI_KEPT_NOT,
    CLI_KEPT_MAPPED,     /* by another process */
    CLI_KEPT_DIRTY,      /* it was written to while it was evicted, or cannot be written back */
    CLI_KEPT_MEMORY,     /* its file system has no other place for it, as tmpfs */
    CLI_KEPT_UNREADABLE, /* it cannot be opened, and so is taken to be cached whole */
    CLI_KEPT_UNKNOWN,
} CliKept;

typedef struct {
    char *path;
    uint64_t size_bytes;
    uint64_t cached_bytes; /* the most that any eviction left */
    gboolean is_estimate;  /* from a sample, since the kernel shows this user no more */
    CliKept reason;
    char *holder; /* for CLI_KEPT_MAPPED, the name of one such process */
} CliColdFile;

/* A new array of CliColdFile, by path: those of a set of paths that are regular and have content.
 */
GPtrArray *cli_cold_files_new(GHashTable *paths);

/* Writes back and evicts each file, and checks the result. */
void cli_cold_files_evict(GPtrArray *files);
