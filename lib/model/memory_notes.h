/* How the notes of samples, heaps and bills change the model. Only the model calls these. */
#pragma once

#include "lib/model/model.h"

/* Applies a Sample, HeapPages, Bill or Cached note. `process` may be NULL. */
void pg_memory_notes_apply(PgModel *model, PgProcess *process, const PgItem *item);

/* Gives a forked child what those notes have said of its parent. */
void pg_memory_notes_inherit(PgModel *model, PgProcess *child, const PgProcess *parent);

/* Forgets what they have said of a process that is about to end. */
void pg_memory_notes_end_process(PgModel *model, PgProcess *process);

/* Notes that a frame which processes may share is in use now, if the run has samples. */
void pg_memory_notes_use_frame(PgModel *model, uint64_t frame, uint32_t time_ms);
