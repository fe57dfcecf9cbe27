/*
 * Saves a model as Checkpoint frames. When pg_replay() or pg_replay_frame() plays them in order
 * into a fresh model, they restore it, and the batches after them go on from there.
 *
 * A checkpoint keeps all that is alive: processes, their mappings and pages, frames, slots, files
 * and symbols, the code that made those pages, what samples and heaps have said of them, and the
 * run's counts. Of ended processes, unmapped mappings, stacks, marks and losses it keeps only the
 * latest, so that a run of days has checkpoints of steady size. The mappings that it keeps are
 * numbered afresh. If several pages share a frame or a slot, the restored model may show a
 * different one as the owner. A file that has ended is kept only while something else that is kept
 * refers to it.
 */
#pragma once

#include "lib/model/model.h"

#define PG_CHECKPOINT_ENDED_PROCESSES 1024
/* Once the ended processes that are kept have more pages than this, no earlier one is kept. */
#define PG_CHECKPOINT_ENDED_PAGES (1u << 20)
/* Once the ended processes that are kept have more regions than this, no earlier one is kept. */
#define PG_CHECKPOINT_ENDED_MAPPINGS (1u << 16)
/* This many unmapped mappings are kept at most. Each process gets an equal share of the number. */
#define PG_CHECKPOINT_DEAD_MAPPINGS (1u << 16)
/* This many marks are kept at most, and as many losses. The first of each is always kept. */
#define PG_CHECKPOINT_MILESTONES (1u << 14)

/*
 * Returns a new array of the checkpoint's parts, each a GBytes as from pg_frame_encode().
 * `place` gives the `batch_count` that the model has had, the `event_count` if batches were
 * missing, and any `file_offset`. Returns NULL and sets `error` if pg_model_settle() fails.
 */
GPtrArray *pg_checkpoint_save(PgModel *model, const Pagein__Checkpoint *place, GError **error);
