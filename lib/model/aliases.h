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
    gboolean can_grow; /* No page has ever lain beyond this alias in its area of the table. */
} PgAlias;

PgAliases *pg_aliases_new(void);

/* pg_aliases_copy(), pg_aliases_free() and pg_aliases_find() take NULL for no aliases. */
PgAliases *pg_aliases_copy(const PgAliases *aliases);
void pg_aliases_free(PgAliases *aliases);

/*
 * Returns where the page `index` lies in the table. Sets `*count` to the number of pages, from
 * `index` up to at most `end`, that lie in one stretch there.
 */
uint64_t pg_aliases_find(const PgAliases *aliases, uint64_t index, uint64_t end, uint64_t *count);

/* Returns the index by address of the page that lies at `table_index`. It takes NULL too. */
uint64_t pg_aliases_reverse(const PgAliases *aliases, uint64_t table_index);

/* Returns the array of PgAlias, in order of address. `aliases` owns it. */
const GArray *pg_aliases_list(const PgAliases *aliases);

/* Drops the aliases that lie wholly in a range, which must have no pages. */
void pg_aliases_drop(PgAliases *aliases, uint64_t first, uint64_t end);

/* Removes a range, which must have no pages, from the aliases, and splits any that cross it. */
void pg_aliases_cut(PgAliases *aliases, uint64_t first, uint64_t end);

/*
 * Moves `count` pages, which pg_aliases_find() gave as one stretch, to a range that has been cut.
 * Returns where they must lie in the table. If that is not where they are, the caller moves them.
 */
uint64_t pg_aliases_move(PgAliases *aliases, uint64_t first, uint64_t new_first, uint64_t count);
