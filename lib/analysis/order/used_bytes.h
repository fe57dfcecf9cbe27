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
    PgBits bytes;         /* all the bytes that lie in `spans` */
    PgBits instructions;  /* the first byte of each instruction that ran */
    gboolean only_starts; /* The run knows only where functions were entered, not what else ran. */
    gboolean knows_data;  /* If this is FALSE, each touched page of data counts as one used byte. */
} PgUsedFile;

typedef struct PgUsedBytes PgUsedBytes;

/* The result of this analysis is a PgUsedBytes. */
extern const PgAnalysis pg_used_bytes_analysis;

/* Returns the array of PgUsedFile, in the order of first use. `usage` owns it. */
const GPtrArray *pg_used_bytes_files(const PgUsedBytes *usage);

/*
 * Returns what the run used of the exact build that `pieces` came from, merged over all the paths
 * that the build had. `usage` owns the result. Returns NULL if the run did not use the build.
 */
PgUsedFile *pg_used_bytes_of_build(PgUsedBytes *usage, const PgPieces *pieces);

/* Sorts an array of PgSpan, and joins those that overlap or adjoin. */
void pg_spans_merge(GArray *spans);

/*
 * Returns a new, merged array of the PgSpan that were used. If the run has `only_starts`, the whole
 * of each function that was entered counts as used.
 */
GArray *pg_used_file_spans(const PgUsedFile *usage, const PgPieces *pieces);
