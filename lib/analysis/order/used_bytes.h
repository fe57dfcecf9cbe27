/* Which bytes of each ELF file a run used, and in what order. All its processes count as one. */
#pragma once

#include "lib/analysis/order/elf/pieces.h"
#include "lib/analysis/pass.h"
#include "lib/base/bits.h"

typedef struct {
    uint64_t address; /* as linked */
    uint64_t size_bytes;
} PgSpan;

/* Read the fields freely. */
typedef struct {
    const PgFile *file;
    GArray *spans;        /* PgSpan, in the order of first use; they may overlap */
    PgBits bytes;         /* all that lie in those */
    PgBits instructions;  /* the first byte of each that ran */
    gboolean only_starts; /* of code, the run knows just where functions were entered */
    gboolean knows_data;  /* otherwise it has one byte for each page of data */
} PgUsedFile;

typedef struct PgUsedBytes PgUsedBytes;

/* Its result is a PgUsedBytes. */
extern const PgAnalysis pg_used_bytes_analysis;

/* PgUsedFile, in the order of first use. */
const GPtrArray *pg_used_bytes_files(const PgUsedBytes *usage);

/* The usage of this very build, under all the paths that it had; NULL if the run did not use it. */
PgUsedFile *pg_used_bytes_of_build(PgUsedBytes *usage, const PgPieces *pieces);

/* Sorts an array of PgSpan, and joins those that overlap or adjoin. */
void pg_spans_merge(GArray *spans);

/* A new merged array of what was used. With `only_starts`, a function counts as a whole. */
GArray *pg_used_file_spans(const PgUsedFile *usage, const PgPieces *pieces);
