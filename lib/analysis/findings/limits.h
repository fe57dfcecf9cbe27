/* The history of the cgroups' limits, and of the kernel's figures of memory pressure. */
#pragma once

#include "lib/analysis/pass.h"

#define PG_NO_LIMIT UINT64_MAX

/* A MemoryState note, which holds until the next one of its cgroup. */
typedef struct {
    uint64_t time_ns;
    uint64_t max_bytes;
    uint64_t high_bytes;
    uint64_t max_count;
    uint64_t high_count;
    gboolean has_pressure;
    uint64_t some_ns;
    uint64_t full_ns;
    uint64_t shared_bytes;
} PgMemoryState;

/* A limit that was in force during some span. */
typedef struct {
    const char *cgroup;  /* It is NULL if there was no such limit. */
    const char *setting; /* "memory.max" or "memory.high" */
    uint64_t size_bytes;
    uint64_t set_ns; /* It was lowered at this time, as the span began. Otherwise this is 0. */
    uint64_t reached_count;
} PgLimit;

typedef struct PgLimits PgLimits;

/* The result borrows `names`. */
PgLimits *pg_limits_new(PgNames *names);
void pg_limits_free(PgLimits *limits);

/* Tells that the run is read from a checkpoint that did not keep the states before it. */
void pg_limits_miss_states(PgLimits *limits);

/* Takes a note, and returns its interned cgroup if a limit of that has changed, or else NULL. */
const char *pg_limits_observe(PgLimits *limits, const Pagein__MemoryState *note, uint64_t time_ns);

/* Returns the nearest limit at or above `cgroup` that was reached or lowered during a span. */
PgLimit pg_limits_above(const PgLimits *limits, const char *cgroup, uint64_t from_ns,
                        uint64_t until_ns);

/* Returns the limit that was reached or lowered during a span, if there was exactly one. */
PgLimit pg_limits_only(const PgLimits *limits, uint64_t from_ns, uint64_t until_ns);

/* Returns the most by which the machine's shared memory rose during a span. */
uint64_t pg_limits_shared_growth(const PgLimits *limits, uint64_t from_ns, uint64_t until_ns);

/*
 * Gives the states that enclose a span most closely. `cgroup` is "" for the machine. Returns FALSE
 * if the run has no state of the cgroup.
 */
gboolean pg_limits_around(const PgLimits *limits, const char *cgroup, uint64_t from_ns,
                          uint64_t until_ns, PgMemoryState *before, PgMemoryState *after);
