/*
 * Lets mremap move a block without moving its pages. At its first move, a block's pages go to an
 * area of the process's table that lies above every address. From then on a move only changes the
 * alias, which says at which address those pages stand. Only the model uses this.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct PgAliases PgAliases;

/* The pages from `first` up to `end` lie in the table from `table_first` on. */
typedef struct {
    uint64_t first;
    uint64_t end;
    uint64_t table_first;
    gboolean can_grow; /* nothing has ever lain in its area beyond it */
} PgAlias;

PgAliases *pg_aliases_new(void);

/* Each of these three takes NULL, which stands for no aliases. */
PgAliases *pg_aliases_copy(const PgAliases *aliases);
void pg_aliases_free(PgAliases *aliases);

/*
 * Where the page `index` lies in the table. Sets `*count` to the number of pages from there on, and
 * before `end`, that follow it in the table too.
 */
uint64_t pg_aliases_find(const PgAliases *aliases, uint64_t index, uint64_t end, uint64_t *count);

/* PgAlias, in order of address. */
const GArray *pg_aliases_list(const PgAliases *aliases);

/* Drops the aliases that lie wholly in a range, which must have no pages. */
void pg_aliases_drop(PgAliases *aliases, uint64_t first, uint64_t end);

/* Leaves no part of any alias in a range, which must have no pages. */
void pg_aliases_cut(PgAliases *aliases, uint64_t first, uint64_t end);

/*
 * Moves `count` pages, which pg_aliases_find() gave as one stretch, to a range that has been cut.
 * Returns where they must lie in the table. If that is not where they are, the caller moves them.
 */
uint64_t pg_aliases_move(PgAliases *aliases, uint64_t first, uint64_t new_first, uint64_t count);
