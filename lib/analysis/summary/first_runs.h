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
    uint64_t unnamed_count; /* functions of unknown size, each of which counts as one byte */
    uint64_t size_bytes;
    uint64_t pages; /* the pages that the functions lie on, each from its start to its end */
    /*
     * The pages that the functions would fill if packed. It is 0 if too many are of unknown size.
     */
    uint64_t packed_pages;
} PgFileFunctions;

typedef struct PgFirstRuns PgFirstRuns;

/* The result of this analysis is a PgFirstRuns. */
extern const PgAnalysis pg_first_runs_analysis;

/*
 * Returns the array of PgFirstRun, in the order in which the functions first ran. `runs` owns it.
 */
const GArray *pg_first_runs_functions(const PgFirstRuns *runs);

/* Returns a new array of PgFileFunctions. The file with the most pages comes first. */
GArray *pg_first_runs_files(const PgFirstRuns *runs);
