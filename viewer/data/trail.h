/*
 * A way back from the head of a run whose pages are too many for snapshots. A snapshot of such a
 * model soon costs as much as the model, so hardly any would fit the budget. The trail keeps a link
 * each so many items instead: a hollow copy, and a patch from the next link
 * (lib/model/model_patch.h). Going back through the patches is several times as fast as a replay of
 * the same items.
 *
 * Every function needs the run's lock, unless its comment says otherwise.
 */
#pragma once

#include "viewer/data/snapshots.h"

typedef struct Trail Trail;

/* `budget_bytes` is that of the snapshots, of which the trail takes at most a half for its links.
 */
Trail *trail_new(uint64_t budget_bytes);
void trail_free(Trail *trail);

/*
 * Waits for the last patch, if trail_offer() would have to. Only the thread that offers may call
 * this, and it does so without the lock.
 */
void trail_prepare(Trail *trail, uint64_t position);

/* Adds a link for the head if one is due, and drops the oldest links that pass the budget. */
void trail_offer(Trail *trail, PgModel *head, uint64_t position);

/* Returns the trail's memory outside of tables. */
uint64_t trail_bytes(const Trail *trail);

/* Tells the trail where a seek has gone, so that it can let go of a model that is far from there.
 */
void trail_focus(Trail *trail, uint64_t position);

typedef struct Rewind Rewind;

/*
 * Begins to go back to the last link up to `target`. Returns NULL if there is none, or if a replay
 * from `start` would get there sooner.
 */
Rewind *trail_rewind(Trail *trail, uint64_t target, const Snapshot *start);

/* Applies the next patch, and returns FALSE if none was left. The lock may be dropped in between.
 */
gboolean rewind_step(Rewind *rewind);

/*
 * Frees the rewind, and returns the link's position and a model there, which the caller owns. The
 * model is NULL if steps were left.
 */
Snapshot rewind_finish(Rewind *rewind);
