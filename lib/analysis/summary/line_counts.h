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
    GPtrArray *rows; /* PgLineCount. Once the pass has finished, the busiest line comes first. */
    PgNames *names;
    GHashTable *by_frame;
} PgLineCounts;

/* The result of this analysis is a PgLineCounts. It makes the pass look for debug files. */
extern const PgAnalysis pg_line_counts_analysis;
