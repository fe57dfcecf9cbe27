/* A living process's mappings, and how much of each is in huge pages, from /proc/PID/smaps. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/base/procfs.h"

typedef struct {
    PgProcArea area;           /* Anonymous memory has the name "[anon]". */
    char mode[5];              /* This is as /proc spells it, such as "rw-p". */
    gboolean is_shared_memory; /* The mapping is shared, and no disk backs it. */
    /*
     * The kernel cannot tell malloc's mappings from a program's own, so the heap is taken to be all
     * private anonymous data except stacks and .bss.
     */
    gboolean is_heap;
} CliMap;

typedef struct {
    uint64_t resident_bytes;
    uint64_t huge_bytes;
} CliCoverage;

/*
 * Returns a new array of CliMap, in order of address. Returns NULL if the process is gone, has no
 * memory, or may not be read.
 */
GArray *cli_maps_read(pid_t pid, GError **error);

CliCoverage cli_maps_heap(const GArray *maps);
CliCoverage cli_maps_shared(const GArray *maps);
CliCoverage cli_maps_code(const GArray *maps);

/* Returns the share of the resident bytes that is in huge pages, from 0 to 1. */
double cli_coverage_share(CliCoverage coverage);

/* Returns a new string, such as "99.6% in huge pages (256 MiB of 257 MiB)". */
char *cli_coverage_describe(CliCoverage coverage);
