/*
 * Turns what a recorder saw of file calls into FileUse notes. It resolves each path, notes every
 * folder and link on the way, and sums reads and writes.
 *
 * It looks at the tree a moment after the program did. It therefore misses a link that was there
 * before the run and is replaced within that moment. The file that an open led to is exact even
 * then.
 */
#pragma once

#include "lib/producer/file_uses/calls.h"
#include "lib/producer/producer.h"

typedef struct PgFileNotes PgFileNotes;

/* An event is one step of a thread's call, with its strings. None of the strings may be NULL. */
typedef struct {
    uint32_t space;
    uint32_t tid;
    uint64_t time_ns;
    PgFileStep step;
    const char *folder; /* where a relative path starts, or the folder that is listed */
    const char *path;
    const char *opened; /* the kernel's path of what an open led to, or "" */
} PgFileEvent;

/*
 * Returns a new PgFileNotes, which borrows `producer`. `recording` is the file that the producer
 * writes, or NULL. No use of that file is noted.
 */
PgFileNotes *pg_file_notes_new(PgProducer *producer, const char *recording);

/* Notes the sums of reads and writes that are still waiting, and frees `notes`. */
void pg_file_notes_free(PgFileNotes *notes);

/*
 * Points the event's three strings into `texts`, the bytes that follow a step. Each string there
 * ends in a zero byte. Any that are missing from the end become "".
 */
void pg_file_event_set_texts(PgFileEvent *event, const char *texts, size_t size_bytes);

/*
 * Notes the uses that an event shows. The first call also notes our working directory, which is the
 * command's too.
 */
void pg_file_notes_add(PgFileNotes *notes, const PgFileEvent *event);

/* Notes that some uses of files are missing from the run. Each cause is noted only once. */
void pg_file_notes_add_gap(PgFileNotes *notes, const char *cause);

/* Notes the waiting sums, and forgets an address space. Call it before noting that space's end. */
void pg_file_notes_end_space(PgFileNotes *notes, uint32_t space);

/* Notes the sums, if they have waited long enough. Call it every few milliseconds. */
void pg_file_notes_tick(PgFileNotes *notes);
