/* Writes FileUse notes for notes.c: each use once, and reads and writes as sums. */
#pragma once

#include "lib/producer/file_uses/facts.h"
#include "lib/producer/producer.h"

typedef struct PgFileTally PgFileTally;

typedef struct {
    uint32_t space;
    uint64_t time_ns;
    Pagein__Use use;
    const char *path;
    const char *asked; /* may be NULL */
    int error;
    const char *renamed; /* where the file is now, or NULL if it is still at `path` */
} PgFileTallied;

/* Borrows the first two. Nothing is noted of the resolved path `ignored`, which may be NULL. */
PgFileTally *pg_file_tally_new(PgProducer *producer, PgFileFacts *facts, const char *ignored);
void pg_file_tally_free(PgFileTally *tally);

/* FALSE if the address space has made this use before; for a folder that is searched, the run. */
gboolean pg_file_tally_add(PgFileTally *tally, const PgFileTallied *use);

/* For PG_USE(READ) and PG_USE(WRITE). */
void pg_file_tally_add_bytes(PgFileTally *tally, const PgFileTallied *use, uint64_t offset,
                             uint64_t size_bytes);

/* Notes all sums. */
void pg_file_tally_flush(PgFileTally *tally);

void pg_file_tally_end_space(PgFileTally *tally, uint32_t space);
