/* Where within a mapping the huge pages lie, from /proc/PID/pagemap. */
#pragma once

#include "cli/huge/maps.h"

typedef struct {
    uint64_t start;
    uint64_t end;
    /* This is 0 if the run has both sizes, and the kernel does not say which is where. */
    uint64_t page_bytes;
    uint64_t resident_bytes;
    uint64_t huge_bytes;
} CliPageRun;

/*
 * Returns a new array of CliPageRun that covers the mapping. Pages that are not resident count as
 * small ones.
 */
GArray *cli_page_runs(int pagemap_fd, const CliMap *map);
