/* Gathers a checkpoint's notes and tables into parts. Only pg_checkpoint_save() calls these. */
#pragma once

#include "lib/model/memory.h"
#include "lib/model/process.h"
#include "lib/producer/writer/note_writer.h"

typedef struct PgSaver PgSaver;

PgSaver *pg_saver_new(void);

/* Frees the saver, and returns the encoded parts, which take all but their body from `head`. */
GPtrArray *pg_saver_finish(PgSaver *saver, Pagein__Checkpoint head);

/* Returns the writer of the checkpoint's notes, which get this time until the next call. */
const PgNoteWriter *pg_saver_at(PgSaver *saver, uint64_t time_ns);
void pg_saver_state(PgSaver *saver, uint32_t space, const Pagein__SavedState *state);

/* `indices` gives the place in the saved history of each mapping in the process's own. */
void pg_saver_regions(PgSaver *saver, const PgProcess *process, const uint32_t *indices);
void pg_saver_pages(PgSaver *saver, const PgProcess *process);
void pg_saver_memory(PgSaver *saver, const PgMemory *memory);
