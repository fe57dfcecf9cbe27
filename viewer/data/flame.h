/* A summary's rows as a tree of callers and callees. */
#pragma once

#include "lib/analysis/summary/summary.h"

typedef struct Flame {
    char *name; /* printable */
    char *file; /* likewise; "" if it is not known */
    uint64_t weight;
    const struct Flame *parent;
    GPtrArray *children; /* Flame, heaviest first */
} Flame;

/* From rows by stack, or from rows by function, which then stand under their files. */
Flame *flame_new(const PgRows *rows);
void flame_free(Flame *flame);
