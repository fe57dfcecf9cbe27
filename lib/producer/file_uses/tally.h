/* Writes FileUse notes for notes.c. It notes each use once, and notes reads and writes as sums. */
#pragma once

#include "lib/producer/file_uses/facts.h"
#include "lib/producer/producer.h"

typedef struct PgFileTally PgFileTally;

typedef struct {
    uint32_t space;
    uint64_t time_ns;
    Pagein__Use use;
    const char *path;
    const char *asked; /* the path as the program gave it, or NULL */
    int error;
    const char *renamed; /* where the file is now, or NULL if it is still at `path` */
} PgFileTallied;

/*
 * Returns a new tally, which borrows `producer` and `facts`. No use of the resolved path `ignored`
 * is noted. `ignored` may be NULL.
 */
PgFileTally *pg_file_tally_new(PgProducer *producer, PgFileFacts *facts, const char *ignored);
void pg_file_tally_free(PgFileTally *tally);

/*
 * Notes a use, and returns TRUE, unless the address space has made that use before. The search of a
 * folder is noted only once for the whole run, and only if the folder exists.
 */
gboolean pg_file_tally_add(PgFileTally *tally, const PgFileTallied *use);

/* Adds a read or a write to the sums of its file. The use must be PG_USE(READ) or PG_USE(WRITE). */
void pg_file_tally_add_bytes(PgFileTally *tally, const PgFileTallied *use, uint64_t offset,
                             uint64_t size_bytes);

/* Notes all the sums of reads and writes that are waiting, and starts them again from 0. */
void pg_file_tally_flush(PgFileTally *tally);

void pg_file_tally_end_space(PgFileTally *tally, uint32_t space);
