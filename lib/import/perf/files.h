/* The files that perf saw mapped. Names come from the same builds, where this machine has them. */
#pragma once

#include "lib/import/perf/script.h"
#include "lib/producer/writer/note_writer.h"
#include "lib/symbols/namer.h"

typedef struct PgPerfFiles PgPerfFiles;

/* Borrows `facts`. Each file and symbol is sent once. */
PgPerfFiles *pg_perf_files_new(const PgPerfFacts *facts, const PgNoteWriter *notes);
void pg_perf_files_free(PgPerfFiles *files);

/* The file of a mapping's record, which lasts as long as `files`. */
const PgFile *pg_perf_files_get(PgPerfFiles *files, const PgPerfRecord *record);

/* The namer that reads the files' symbols, which lasts as long as `files`. */
PgNamer *pg_perf_files_namer(const PgPerfFiles *files);

/* The paths, between commas, of the binaries that perf lists and this machine lacks; or NULL. */
char *pg_perf_files_list_missing(const PgPerfFacts *facts);
