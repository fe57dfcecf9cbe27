/* A summary's rows as a tree of callers and callees, of one run or of two runs together. */
#pragma once

#include "lib/analysis/diff/usage.h"
#include "lib/analysis/memory/census.h"
#include "lib/analysis/summary/summary.h"

typedef struct PgFlame {
    char *name; /* The name is printable. */
    char *file; /* The file's name is printable too, and is "" if it is not known. */
    /*
     * This counts faults, first touches or bytes, and is the width to draw. In a tree of two runs
     * it is `before` plus `after`, so that code which only one of the runs has can be seen too.
     */
    uint64_t weight;
    uint64_t before; /* `before` and `after` are 0 in a tree of one run. */
    uint64_t after;
    const struct PgFlame *parent;
    GPtrArray *children; /* PgFlame, heaviest first */
} PgFlame;

/*
 * Returns the tree of all that a summary has counted: by stack if `has_stacks`, and otherwise by
 * function. A stack ends in the causes of its faults. A function has no callers, so it stands under
 * its file. `processes` may narrow the choice of processes that the pass made, or be NULL.
 */
PgFlame *pg_flame_of_summary(PgSummary *summary, const PgFilter *processes, gboolean has_stacks);

/*
 * Returns one tree of two runs that pg_diff_new() accepts. Frames are matched by their function and
 * the name of their file. A file that the diff knows under another name in the later run has that
 * name in both. The tree has callers only if both runs have stacks, and causes only if both have
 * those.
 */
PgFlame *pg_flame_of_change(const PgUsage *before, const PgUsage *after);

/* Returns the tree of one amount of a census, in bytes. Its stacks stand under their programs. */
PgFlame *pg_flame_of_census(const PgCensus *census, PgAmount amount);

/* Returns the frame under which owners of a kind stand, such as "[files]", or NULL for none. */
const char *pg_flame_trunk(PgOwnerKind kind);

void pg_flame_free(PgFlame *flame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgFlame, pg_flame_free)
