/* The files that perf saw mapped. Names come from the same builds, where this machine has them. */
#pragma once

#include "lib/import/perf/script.h"
#include "lib/producer/writer/note_writer.h"
#include "lib/symbols/namer.h"

typedef struct PgPerfFiles PgPerfFiles;

/* Returns a new set of files, which borrows `facts`. Each file and symbol goes to `notes` once. */
PgPerfFiles *pg_perf_files_new(const PgPerfFacts *facts, const PgNoteWriter *notes);
void pg_perf_files_free(PgPerfFiles *files);

/* Returns the file that a mapping's record names. The result lasts as long as `files`. */
const PgFile *pg_perf_files_get(PgPerfFiles *files, const PgPerfRecord *record);

/* Returns the namer that reads the files' symbols. It lasts as long as `files`. */
PgNamer *pg_perf_files_namer(const PgPerfFiles *files);

/*
 * Returns a new string that lists, between commas, the binaries that perf names and this machine
 * lacks. After the first few it gives only their number. Returns NULL if none is missing.
 */
char *pg_perf_files_list_missing(const PgPerfFacts *facts);
