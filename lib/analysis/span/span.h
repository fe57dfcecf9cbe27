/*
 * What a gate needs to know of the filter's span: its faults, the memory that was resident in it,
 * and whatever keeps the run from vouching for those.
 */
#pragma once

#include "lib/analysis/samples/samples.h"

/* Read the fields of the first two groups once the pass is finished. */
typedef struct {
    /*
     * These have the faults that system calls took without a trap too, as samples that have no
     * address. The filters of mappings and causes cannot tell those apart, and so let them all
     * pass.
     */
    PgSamples *samples;
    PgCounts counts;
    /* The filter leaves out these counted faults, but the run cannot show that it is right to. */
    PgCounts doubtful;
    /* This is the highest sum of the chosen processes' resident memory, and its time. */
    uint64_t peak_bytes;
    uint64_t peak_time_ns;

    char *loss;           /* The cause of the first loss that may have hit the span, or NULL. */
    char *earlier_loss;   /* The cause of the first loss before the span, or NULL. */
    gboolean has_process; /* A process that the filter takes was alive in the span. */
    /* These are the entries of the filter's `threads` that no thread of such a process met. */
    GPtrArray *missing_threads;
    gboolean has_mapping; /* Such a process has had a mapping that the filter takes. */

    const PgPass *pass;
    uint64_t searched_span_count;
    uint64_t resident_bytes;
    GHashTable *residents; /* by PgProcess */
} PgSpan;

/* The result of this analysis is a PgSpan. */
extern const PgAnalysis pg_span_analysis;
