/*
 * Lets a copy of a model (copy.h) give up its pages, frames and slots, and get them back from a
 * later copy of the same model. A copy that has given them up is called hollow, and may only be
 * copied, filled or freed.
 */
#pragma once

#include "lib/model/model.h"

typedef struct PgModelPatch PgModelPatch;

/*
 * Returns a new patch that turns the tables of `later` into those of `earlier`. Other threads may
 * copy either model meanwhile, and use the copies.
 */
PgModelPatch *pg_model_patch_new(const PgModel *earlier, const PgModel *later);
void pg_model_patch_free(PgModelPatch *patch);

uint64_t pg_model_patch_bytes(const PgModelPatch *patch);
uint64_t pg_model_patch_chunk_count(const PgModelPatch *patch);

void pg_model_hollow(PgModel *model);

/*
 * Gives a hollow model the tables of a later one. It is whole again once the patches that lead from
 * there back to it have been applied, the latest first.
 */
void pg_model_fill(PgModel *model, const PgModel *later);

/* A large patch is applied on two threads, since most of its time goes into getting memory. */
void pg_model_patch_apply(const PgModelPatch *patch, PgModel *model);
