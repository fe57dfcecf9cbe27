/* The call profile of a run: what each function cost, and who called whom. */
#pragma once

#include "lib/analysis/pass.h"

typedef struct {
    uint64_t instructions;
    uint64_t pages; /* first touches */
    uint64_t ticks; /* of the time-stamp counter, under Valgrind; 0 unless calls were timed */
} PgCost;

typedef struct {
    uint64_t count;
    uint64_t recursive_count; /* those made from within the callee, which add nothing to `total` */
    PgCost self;
    PgCost total;
} PgCalls;

typedef struct {
    char *name;       /* demangled; its address if it has none */
    char *module;     /* a path, or "[anon]" and its like; NULL for "[signal]" */
    uint64_t address; /* as linked */
    PgCalls calls;
    GPtrArray *callers; /* PgCallArc; these two have the dearest first */
    GPtrArray *callees;
} PgCallFunction;

typedef struct {
    const PgCallFunction *caller;
    const PgCallFunction *callee;
    PgCalls calls;
} PgCallArc;

/* Owns all that it points to, so it may outlive its model and cross threads. */
typedef struct {
    GPtrArray *functions; /* PgCallFunction, the dearest first */
    PgCost cost;
    uint64_t call_count;
} PgCallProfile;

void pg_call_profile_free(PgCallProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgCallProfile, pg_call_profile_free)

typedef struct PgCallCounter PgCallCounter;

/*
 * Its result is a PgCallCounter, which adds up the run's Calls notes. Each of those sums up to a
 * second of one process, so a filter can choose processes and time, but no kinds or mappings.
 */
extern const PgAnalysis pg_calls_analysis;

/* Returns a new profile of what has been added so far. */
PgCallProfile *pg_call_counter_profile(PgCallCounter *counter);

/* Tells whether a new profile would differ from the last one that was made. */
gboolean pg_call_counter_has_news(const PgCallCounter *counter);

uint64_t pg_cost_time_ns(const PgCost *cost, const Pagein__RunHeader *header);
