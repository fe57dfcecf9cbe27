/* Gathers a checkpoint's notes and tables into parts. Only pg_checkpoint_save() calls these. */
#pragma once

#include "lib/model/checkpoint/kept_makers.h"
#include "lib/model/memory.h"
#include "lib/model/process.h"
#include "lib/producer/writer/note_writer.h"

typedef struct PgSaver PgSaver;

PgSaver *pg_saver_new(void);

/*
 * Frees the saver, and returns a new array of the encoded parts. Each part has its own number and
 * body, and takes the run's counts and time from `head`.
 */
GPtrArray *pg_saver_finish(PgSaver *saver, Pagein__Checkpoint head);

/* Returns the writer of the checkpoint's notes, which get this time until the next call. */
const PgNoteWriter *pg_saver_at(PgSaver *saver, uint64_t time_ns);
void pg_saver_state(PgSaver *saver, uint32_t space, const Pagein__SavedState *state);

/*
 * Saves a process's regions. `indices` maps the index of each of the process's mappings to that
 * mapping's place among the saved ones.
 */
void pg_saver_regions(PgSaver *saver, const PgProcess *process, const uint32_t *indices);
void pg_saver_pages(PgSaver *saver, const PgProcess *process, const PgKeptMakers *makers);
void pg_saver_heap(PgSaver *saver, const PgProcess *process, const PgKeptMakers *makers);
void pg_saver_usages(PgSaver *saver, const PgProcess *process);
void pg_saver_makers(PgSaver *saver, const PgKeptMakers *makers);
void pg_saver_memory(PgSaver *saver, const PgMemory *memory);
