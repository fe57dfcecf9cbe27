/* A living process's mappings, and how much of each is in huge pages, from /proc/PID/smaps. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uint64_t start;
    uint64_t end;
    char mode[5]; /* as "rw-p" */
    char *name;   /* a path, or a word in brackets */
    uint64_t page_bytes;
    uint64_t resident_bytes;
    uint64_t huge_bytes;
    gboolean from_pool;
    /* The kernel does not know malloc's mappings from a program's own, so the heap is all private
     * anonymous data but stacks and .bss. */
    gboolean is_heap;
} CliMap;

typedef struct {
    uint64_t resident_bytes;
    uint64_t huge_bytes;
} CliCoverage;

/* CliMap, by address. */
GArray *cli_maps_read(pid_t pid, GError **error);

CliCoverage cli_maps_heap(const GArray *maps);
CliCoverage cli_maps_code(const GArray *maps);

/* From 0 to 1. */
double cli_coverage_share(CliCoverage coverage);

/* A new string such as "99% in huge pages (256 MiB of 257 MiB)". */
char *cli_coverage_describe(CliCoverage coverage);
