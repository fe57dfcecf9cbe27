/*
 * All that one replay learns of a run's memory. It goes forward only, so it can be read between any
 * two steps of a live run. A census of some moment needs the model of that moment besides.
 */
#pragma once

#include "lib/analysis/memory/distances.h"
#include "lib/analysis/memory/fork_copies.h"
#include "lib/analysis/memory/history.h"

/* This is the latest process that the kernel has killed for want of memory. */
typedef struct {
    uint32_t space; /* It is 0 if there is none. */
    uint64_t time_ns;
    uint64_t limit_bytes; /* It is 0 unless a cgroup had reached its limit. */
} PgLatestKill;

typedef struct {
    PgResidency *residency;
    PgOwnerBook *book;
    PgForkCopies *copies;
    PgDistances *distances; /* It is NULL unless the run has samples. */
    /* It is NULL unless the run has allocations, or pg_watch_keep_history() has been called. */
    PgHistory *history;
    /* The latest Bill note came at the first instant, and the highest at the second. */
    PgInstant latest_bill;
    PgInstant highest_bill; /* The `resident_bytes` of these two is the note's memory.current. */
    PgLatestKill kill;
} PgWatch;

/* The result of this analysis is a PgWatch. It needs FACT_FRAMES. */
extern const PgAnalysis pg_watch_analysis;

/* Call this before the replay. */
void pg_watch_keep_history(PgWatch *watch);

/* Returns a round time after which to call a page cold, for a census that is taken at `time_ns`. */
uint64_t pg_watch_choose_idle_ns(const PgModel *model, uint64_t time_ns);
