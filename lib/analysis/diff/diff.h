/* What a change added to a run, and what it removed. */
#pragma once

#include "lib/analysis/diff/usage.h"

typedef enum {
    PG_CHANGE_NONE,
    PG_CHANGE_ADDED,
    PG_CHANGE_REMOVED,
    PG_CHANGE_CHANGED,
} PgChange;

/* Returns the word for a change, such as "added". */
const char *pg_change_name(PgChange change);

typedef struct {
    PgChange change;
    /* The path in the later run, or in the earlier one if the file was removed. */
    const char *path;
    const char *old_path; /* The path in the earlier run, or NULL if the file was added. */
    gboolean is_rebuilt;  /* The runs used different builds, so offsets cannot be compared. */
    uint64_t pages_before;
    uint64_t pages_after;
    uint64_t bytes_before;
    uint64_t bytes_after;
} PgFileChange;

typedef struct {
    PgChange change;
    const char *name;
    const char *path;
    uint64_t memory_pages_before; /* heap and anonymous pages that the function brought in */
    uint64_t memory_pages_after;
} PgFunctionChange;

/*
 * A page that only one run used. In a rebuilt file, a page is listed only if the other run used
 * none of the names on it.
 */
typedef struct {
    PgChange change;
    const char *path;
    uint64_t offset;  /* The offset in the build that used the page. */
    const char *name; /* The symbol that the page was first used for, or NULL if it is not known. */
} PgPageChange;

/* A diff borrows its strings from the two usages, which must outlive it. */
typedef struct {
    GArray *files;     /* PgFileChange of every file, the largest change first */
    GArray *functions; /* PgFunctionChange of those that changed, the largest change first */
    GArray *pages;     /* PgPageChange, by path and offset */
} PgDiff;

/*
 * Returns a new diff. It fails and returns NULL if the runs are of different kinds, if their page
 * sizes differ, or if one run sees pages that the other cannot.
 */
PgDiff *pg_diff_new(const PgUsage *before, const PgUsage *after, GError **error);
void pg_diff_free(PgDiff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgDiff, pg_diff_free)
