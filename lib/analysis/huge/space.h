/*
 * What one process would have under `pagein huge run`: its areas, and its share in the areas of
 * others. A forked child starts with its parent's pages, which count once until it writes to them.
 */
#pragma once

#include "lib/analysis/huge/area.h"
#include "lib/model/model.h"
#include "lib/recording/item.h"

/* What all the spaces of one run have in common. */
typedef struct {
    const PgModel *model;
    PgAreaContext context;
    GPtrArray *areas;    /* every PgHugeArea so far */
    GHashTable *commons; /* the areas that unrelated processes can share, by their identity */
} PgHugeRun;

void pg_huge_run_init(PgHugeRun *run);

/* Frees what the run holds. Every space of the run must have ended first. */
void pg_huge_run_clear(PgHugeRun *run);

typedef struct PgHugeSpace PgHugeSpace;

/* Returns a new space for a process. `parent` is the space that it was forked from, or NULL. */
PgHugeSpace *pg_huge_space_new(PgHugeRun *run, const PgProcess *process, PgHugeSpace *parent);

/* Gives up the space. Its memory counts for as long as a child that inherited it lives. */
void pg_huge_space_end(PgHugeSpace *space);

/*
 * Adds an item of the space's process, once the model has applied it. For the item that ends the
 * process, call pg_huge_space_end() instead.
 */
void pg_huge_space_add(PgHugeSpace *space, const PgItem *item);
