/* The touches and faults of each source line. */
#pragma once

#include "lib/analysis/pass.h"
#include "lib/recording/counts.h"
#include "lib/symbols/stack_frame.h"

typedef struct {
    const PgStackFrame *frame; /* This is the line, which leads to the functions that inlined it. */
    PgCounts counts;
} PgLineCount;

typedef struct {
    GPtrArray *rows; /* These are PgLineCount. Once it is finished, the busiest comes first. */
    PgNames *names;
    GHashTable *by_frame;
} PgLineCounts;

/* Its result is a PgLineCounts. It has the pass look for debug files. */
extern const PgAnalysis pg_line_counts_analysis;
