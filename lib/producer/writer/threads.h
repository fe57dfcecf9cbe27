/*
 * Follows the names of one process's threads, and notes each change. A program that runs at native
 * speed sends its marks as names too (agent/include/pagein.h), and these become Mark notes.
 */
#pragma once

#include "lib/producer/writer/note_writer.h"

typedef struct PgThreads PgThreads;

/* Returns a new, empty set of the threads of an address space. It borrows `writer`. */
PgThreads *pg_threads_new(const PgNoteWriter *writer, uint32_t space);
void pg_threads_free(PgThreads *threads);

/* Tells whether a thread's name is in truth a part of a mark. */
gboolean pg_threads_is_mark(const char *name);

/* Takes a name that a thread has been given, or a part of a mark. A NULL `name` is ignored. */
void pg_threads_rename(PgThreads *threads, uint32_t tid, const char *name);

/* Returns a thread's name, which lasts until that changes, or NULL if it is not known. */
const char *pg_threads_name(const PgThreads *threads, uint32_t tid);

void pg_threads_end(PgThreads *threads, uint32_t tid);
