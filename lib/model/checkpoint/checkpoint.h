/*
 * Saves a model as Checkpoint frames. Played in order into a fresh model, by pg_replay() or
 * pg_replay_frame(), they restore it, and the batches after them go on from there.
 *
 * All that is alive is kept: processes, their mappings and pages, frames, slots, files and symbols,
 * and the run's counts. So that a run of days has checkpoints of steady size, only the latest are
 * kept of ended processes, unmapped mappings, stacks, marks and losses; mappings are then numbered
 * afresh. Of the pages that share a frame or a slot, a different one may be shown as its owner.
 */
#pragma once

#include "lib/model/model.h"

#define PG_CHECKPOINT_ENDED_PROCESSES 1024
#define PG_CHECKPOINT_ENDED_PAGES (1u << 20)    /* once those kept have more, no earlier one is */
#define PG_CHECKPOINT_ENDED_MAPPINGS (1u << 16) /* likewise */
#define PG_CHECKPOINT_DEAD_MAPPINGS (1u << 16)  /* shared equally among the processes */
#define PG_CHECKPOINT_MILESTONES (1u << 14)     /* marks, and losses; the first is always kept */

/*
 * The parts, each a GBytes as from pg_frame_encode(), for a model that has had so many batches.
 * Fails as pg_model_settle() does.
 */
GPtrArray *pg_checkpoint_save(PgModel *model, uint64_t batch_count, GError **error);
