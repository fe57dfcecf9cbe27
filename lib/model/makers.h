/*
 * A maker is a piece of code that has brought pages in, or has allocated them. Pages refer to it by
 * a small id, which they keep through swap, migration, mremap(), fork and copy-on-write.
 */
#pragma once

#include "lib/model/model.h"

enum {
    PG_NO_MAKER,      /* The page belongs to a file, or was there before the run began. */
    PG_ZERO_MAKER,    /* It has only been read, so it is the kernel's page of zeroes. */
    PG_UNKNOWN_MAKER, /* It came during the run, and no known code brought it in. */
    PG_FIRST_MAKER,
};

/* A run that has more makers than this has PG_UNKNOWN_MAKER for the later ones. */
#define PG_MAKER_LIMIT (1u << 24)

typedef struct {
    uint32_t space;
    uint32_t stack;
    uint64_t ip; /* It is 0 if the maker has a stack. */
    /* The code lies in the first so many mappings of the process, though those may be gone now. */
    uint32_t mapping_count;
} PgMaker;

/*
 * Returns the maker with an id, or NULL if the id stands for no code. It lasts as long as the
 * model. Every replay of a run gives the same ids, and so does every copy of a model.
 */
const PgMaker *pg_model_maker(const PgModel *model, uint32_t id);

/* Returns the mapping that an address of the maker's stack lay in, or NULL if that is not known. */
const PgMapping *pg_maker_mapping(const PgModel *model, const PgMaker *maker, uint64_t address);

/* Returns a number that is higher than every id. */
uint32_t pg_model_maker_count(const PgModel *model);

/* ---- For the model ---- */

PgMakers *pg_makers_new(void);
PgMakers *pg_makers_ref(PgMakers *makers);
void pg_makers_unref(PgMakers *makers);

/* Returns the id of a process's code, and adds the maker if it is new. */
uint32_t pg_makers_find(PgModel *model, const PgProcess *process, uint32_t stack, uint64_t ip);

/* Gives the next id to a maker from a checkpoint. */
void pg_makers_restore(PgModel *model, const PgMaker *maker);
