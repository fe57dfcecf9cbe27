/*
 * Turns what a recorder saw of file calls into FileUse notes. It resolves each path, notes every
 * folder and link on the way, and sums reads and writes. It looks at the tree a moment after the
 * program did, so it misses a link that was there before the run and is replaced within that
 * moment; what an open led to is exact even then.
 */
#pragma once

#include "lib/producer/file_uses/calls.h"
#include "lib/producer/producer.h"

typedef struct PgFileNotes PgFileNotes;

/* No string is NULL. */
typedef struct {
    uint32_t space;
    uint32_t tid;
    uint64_t time_ns;
    PgFileStep step;
    const char *folder; /* where a relative path starts, or the folder that is listed */
    const char *path;
    const char *opened; /* the kernel's path of what an open led to, or "" */
} PgFileEvent;

/* `recording` is the file that the producer writes, or NULL. Nothing is noted of it. */
PgFileNotes *pg_file_notes_new(PgProducer *producer, const char *recording);

/* Notes the sums that are left. */
void pg_file_notes_free(PgFileNotes *notes);

/* Splits the strings that follow a step, each of which ends in a zero byte. Some may be left out.
 */
void pg_file_event_set_texts(PgFileEvent *event, const char *texts, size_t size_bytes);

/* The first event also notes our working directory, which is the command's. */
void pg_file_notes_add(PgFileNotes *notes, const PgFileEvent *event);

/* Says, once for each cause, that uses of files are missing from the run. */
void pg_file_notes_add_gap(PgFileNotes *notes, const char *cause);

/* Call it before noting the end of an address space. */
void pg_file_notes_end_space(PgFileNotes *notes, uint32_t space);

/* Notes the sums, if they have waited long enough. Call it every few milliseconds. */
void pg_file_notes_tick(PgFileNotes *notes);
