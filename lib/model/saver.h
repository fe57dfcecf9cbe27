/* Gathers a checkpoint's notes and tables into parts. Only pg_checkpoint_save() calls these. */
#pragma once

#include "model/model.h"
#include "model/saved_rows.h"

typedef struct PgSaver PgSaver;

PgSaver *pg_saver_new(void);

/* Frees the saver, and returns the encoded parts, which take all but their body from `head`. */
GPtrArray *pg_saver_finish(PgSaver *saver, Pagein__Checkpoint head);

void pg_saver_note(PgSaver *saver, uint32_t space, uint64_t time_ns, const Pagein__Note *note);
void pg_saver_state(PgSaver *saver, uint32_t space, const Pagein__SavedState *state);

/* `indices` gives the place in the saved history of each mapping in the process's own. */
void pg_saver_regions(PgSaver *saver, const PgProcess *process, const uint32_t *indices);
void pg_saver_pages(PgSaver *saver, const PgProcess *process);
void pg_saver_memory(PgSaver *saver, const PgMemory *memory);
