/*
 * Turns a run's frames into rows, counted as `pagein report` counts them. The replay's model gets
 * only the notes, so it has names and mappings but no pages. That makes it cheap to keep a model
 * for each live run.
 */
#pragma once

#include "lib/model/model.h"
#include "server/forward/rows.h"

typedef struct Replay Replay;

/* Returns a new replay, which keeps its own copy of the header. */
Replay *replay_new(uint64_t run, const Pagein__RunHeader *header);
void replay_free(Replay *replay);

const PgModel *replay_model(const Replay *replay);

/* Plays a Checkpoint's part, or a Batch that was forwarded before, and makes no rows of it. */
void replay_recall(Replay *replay, const Pagein__Frame *frame);

/* Plays the next Batch into `rows`, and moves `progress` past it. */
void replay_forward(Replay *replay, const Pagein__Batch *batch, Rows *rows, Progress *progress);

/* Counts the events up to `event_count` as lost, and moves `progress` past them. */
void replay_skip(Replay *replay, uint64_t event_count, Rows *rows, Progress *progress);

/* Forgets the sites that the replay has borrowed from the rows. Call it after rows_end_run(). */
void replay_forget_rows(Replay *replay);
