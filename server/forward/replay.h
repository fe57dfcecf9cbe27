/*
 * Turns a run's frames into rows, counted as `pagein report` counts them. Its model gets only the
 * notes: with names and mappings but no pages, one for each live run is cheap to keep.
 */
#pragma once

#include "lib/model/model.h"
#include "server/forward/rows.h"

typedef struct Replay Replay;

/* Copies the header. */
Replay *replay_new(uint64_t run, const Pagein__RunHeader *header);
void replay_free(Replay *replay);

const PgModel *replay_model(const Replay *replay);

/* Plays a Checkpoint's part, or a Batch that was forwarded before. */
void replay_recall(Replay *replay, const Pagein__Frame *frame);

/* Plays the next Batch into `rows`, and moves `progress` past it. */
void replay_forward(Replay *replay, const Pagein__Batch *batch, Rows *rows, Progress *progress);

/* Counts the events up to `event_count` as lost, and moves `progress` past them. */
void replay_skip(Replay *replay, uint64_t event_count, Rows *rows, Progress *progress);

/* Call it when the run's rows end. */
void replay_forget_rows(Replay *replay);
