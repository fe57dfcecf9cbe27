/* Which owners of resident memory have more in one run than in another. */
#pragma once

#include "lib/analysis/diff/diff.h"
#include "lib/analysis/memory/census.h"

/*
 * This stands for all the owners of one kind, program, function and file, whatever their callers,
 * lines and addresses. Its program and its file have the names that they have in the later run.
 */
typedef struct {
    PgChange change;
    const PgMemoryOwner *owner; /* This is one of the owners, from either run. */
    const char *program;        /* It is NULL for a file, which programs share. */
    char *function;             /* It is NULL for an owner that is not code, or has no name. */
    /* This holds the function. For an owner that is not code, it is the file or the mapping. */
    const char *file;
    char *label; /* This names the owners in a sentence or a table. */
    uint64_t bytes_before;
    uint64_t bytes_after;
} PgOwnerChange;

/* One of the two runs. */
typedef struct {
    const PgUsage *usage;
    const PgCensus *census;
} PgOwnedRun;

/*
 * Returns a new array of each PgOwnerChange whose resident bytes differ, the largest change first.
 * The array owns its entries, which borrow from both runs.
 */
GPtrArray *pg_owner_diff_new(PgOwnedRun before, PgOwnedRun after);
