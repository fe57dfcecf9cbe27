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
    gboolean is_shared_memory;   /* shared, and backed by no disk */
    gboolean refuses_huge_pages; /* by MADV_NOHUGEPAGE, or from Linux 6.7 by MAP_STACK */
    gboolean has_swap;
    /* The kernel does not know malloc's mappings from a program's own, so the heap is all private
     * anonymous data but stacks and .bss. */
    gboolean is_heap;
} CliMap;

typedef struct {
    uint64_t resident_bytes;
    uint64_t huge_bytes;
} CliCoverage;

/*
 * The folder in /proc that shows the process's memory, as a new string. Once the main thread has
 * ended, that is the folder of another thread.
 */
char *cli_memory_folder(pid_t pid);

/* Opens the pagemap in that folder. Returns -1 on failure. */
int cli_pagemap_open(pid_t pid);

/* CliMap, by address. */
GArray *cli_maps_read(pid_t pid, GError **error);

CliCoverage cli_maps_heap(const GArray *maps);
CliCoverage cli_maps_shared(const GArray *maps);
CliCoverage cli_maps_code(const GArray *maps);

/* From 0 to 1. */
double cli_coverage_share(CliCoverage coverage);

/* A new string such as "99% in huge pages (256 MiB of 257 MiB)". */
char *cli_coverage_describe(CliCoverage coverage);
