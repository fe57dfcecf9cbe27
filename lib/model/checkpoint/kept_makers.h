/* The makers that a checkpoint keeps, which are those of the pages of living processes. */
#pragma once

#include "lib/model/makers.h"

typedef struct {
    GArray *list;      /* PgMaker. The first gets the id PG_FIRST_MAKER. */
    uint32_t *new_ids; /* by the id in the model */
    uint32_t id_count;
    GHashTable *stacks; /* This is the set of the ids of their stacks. */
    /* Each value is a GArray of the guint positions in `list` of a space's makers. */
    GHashTable *by_space;
} PgKeptMakers;

/* The model must have been settled. */
PgKeptMakers pg_kept_makers_find(const PgModel *model);
void pg_kept_makers_clear(PgKeptMakers *makers);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgKeptMakers, pg_kept_makers_clear)

/* Returns the id that a maker has in the checkpoint. */
static inline uint32_t pg_kept_maker(const PgKeptMakers *makers, uint32_t id)
{
    return id < PG_FIRST_MAKER     ? id
           : id < makers->id_count ? makers->new_ids[id]
                                   : PG_UNKNOWN_MAKER;
}

/*
 * Tells the makers of a space that some of its `count` mappings are left out. For each number up to
 * `count`, `kept_counts` says how many are kept among the first so many.
 */
void pg_kept_makers_renumber(PgKeptMakers *makers, uint32_t space, const uint32_t *kept_counts,
                             uint32_t count);
