/* The functions of a breakpoint recording, in the order in which they first ran. */
#pragma once

#include "lib/analysis/pass.h"

/* A function that ran in several processes counts once. A string is NULL if it is not known. */
typedef struct {
    const char *name;
    const char *file;
    uint32_t file_id; /* tells apart the builds that ran at one path */
    uint64_t offset;
    uint64_t size_bytes; /* 0 without a symbol */
    uint64_t time_ns;
    uint32_t pid;
} PgFirstRun;

typedef struct {
    const char *file;
    uint64_t function_count;
    uint64_t unnamed_count; /* those of unknown size, which count as one byte */
    uint64_t size_bytes;
    uint64_t pages;        /* that those functions lie on, from end to end */
    uint64_t packed_pages; /* that they would fill; 0 if too many are of unknown size */
} PgFileFunctions;

typedef struct PgFirstRuns PgFirstRuns;

/* Its result is a PgFirstRuns. */
extern const PgAnalysis pg_first_runs_analysis;

/* PgFirstRun, in order. */
const GArray *pg_first_runs_functions(const PgFirstRuns *runs);

/* A new array of PgFileFunctions, most pages first. */
GArray *pg_first_runs_files(const PgFirstRuns *runs);
