/* What a change added to a run, and what it removed. */
#pragma once

#include "lib/analysis/diff/usage.h"

typedef enum {
    PG_CHANGE_NONE,
    PG_CHANGE_ADDED,
    PG_CHANGE_REMOVED,
    PG_CHANGE_CHANGED,
} PgChange;

typedef struct {
    PgChange change;
    const char *path;     /* in the later run, if it is there */
    const char *old_path; /* NULL if it was added */
    gboolean is_rebuilt;  /* its offsets cannot be compared */
    uint64_t pages_before;
    uint64_t pages_after;
    uint64_t bytes_before;
    uint64_t bytes_after;
} PgFileChange;

typedef struct {
    PgChange change;
    const char *name;
    const char *path;
    uint64_t memory_pages_before; /* heap and anonymous pages that it brought in */
    uint64_t memory_pages_after;
} PgFunctionChange;

/* In a rebuilt file, only a page none of whose names the other run used. */
typedef struct {
    PgChange change;
    const char *path;
    uint64_t offset;  /* in the build that used it */
    const char *name; /* may be NULL */
} PgPageChange;

/* Borrows the strings of the two usages. */
typedef struct {
    GArray *files;     /* PgFileChange of every file, the largest change first */
    GArray *functions; /* PgFunctionChange, likewise, without those that did not change */
    GArray *pages;     /* PgPageChange, by path and offset */
} PgDiff;

/* Fails if the runs are of different kinds or page sizes, or if one sees pages that the other
 * cannot. */
PgDiff *pg_diff_new(const PgUsage *before, const PgUsage *after, GError **error);
void pg_diff_free(PgDiff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgDiff, pg_diff_free)
