/*
 * How much memory the chosen processes have resident, with a page that they share counted once:
 * now, at its peak within the filter's span, and at the span's end.
 */
#pragma once

#include "lib/analysis/pass.h"

/* A point of a run, between two of its items. */
typedef struct {
    uint64_t step_count; /* An observer has seen this many steps by then. */
    uint64_t time_ns;
    uint64_t resident_bytes;
} PgInstant;

/* Read the fields of the first group freely, between any two steps. */
typedef struct {
    PgInstant now;
    PgInstant before; /* This is what `now` was before the latest step. */
    PgInstant peak;   /* Of several instants that are as high, this is the last. */
    /*
     * This is the span's last instant at which anything was resident, so it precedes the last exit.
     */
    PgInstant end;

    const PgPass *pass;
    /* If this is set before the replay, it is told of each frame that begins or ceases to count. */
    void (*on_count)(void *data, uint64_t frame, int change);
    void *on_count_data;

    gboolean is_primed;
    uint64_t span_count;
    uint64_t page_count;
    uint64_t table_bytes;
    PgTable *frames;    /* It is NULL unless a filter or `on_count` needs it. */
    GHashTable *chosen; /* This tells of each living process whether the filter takes it. */
    const PgMapping *judged_mapping;
    gboolean takes_mapping;
} PgResidency;

/* The result of this analysis is a PgResidency. It needs FACT_FRAMES. */
extern const PgAnalysis pg_residency_analysis;
