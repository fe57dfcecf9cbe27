/* A summary's rows as a tree of callers and callees. */
#pragma once

#include "lib/analysis/summary/summary.h"

typedef struct PgFlame {
    char *name; /* The name is printable. */
    char *file; /* The file's name is printable too, and is "" if it is not known. */
    uint64_t weight;
    const struct PgFlame *parent;
    GPtrArray *children; /* PgFlame, heaviest first */
} PgFlame;

/*
 * Returns the root of a new tree, made from rows by stack or from rows by function. Rows by
 * function have no callers, so each stands under its file. A stack ends in the causes of its
 * faults. Whatever the rows lack of `whole_weight` had no stack.
 */
PgFlame *pg_flame_new(const PgRows *rows, uint64_t whole_weight);
void pg_flame_free(PgFlame *flame);
