/* The call profile of a run: what each function cost, and who called whom. */
#pragma once

#include "lib/analysis/pass.h"

typedef struct {
    uint64_t instructions;
    uint64_t pages; /* pages that were touched for the first time */
    uint64_t ticks; /* Ticks of the time-stamp counter under Valgrind; 0 unless calls were timed. */
} PgCost;

typedef struct {
    uint64_t count;
    uint64_t recursive_count; /* Calls made from within the callee, which add nothing to `total`. */
    PgCost self;
    PgCost total;
} PgCalls;

typedef struct {
    char *name;   /* The demangled name, or the function's address if it has no name. */
    char *module; /* A path, or a name such as "[anon]". It is NULL for the function "[signal]". */
    uint64_t address; /* as linked */
    PgCalls calls;
    /* `callers` and `callees` both hold PgCallArc, and the most instructions come first. */
    GPtrArray *callers;
    GPtrArray *callees;
} PgCallFunction;

typedef struct {
    const PgCallFunction *caller;
    const PgCallFunction *callee;
    PgCalls calls;
} PgCallArc;

/* A profile owns all that it points to, so it may outlive its model and pass to another thread. */
typedef struct {
    GPtrArray *functions; /* PgCallFunction, most instructions first */
    PgCost cost;
    uint64_t call_count;
} PgCallProfile;

void pg_call_profile_free(PgCallProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgCallProfile, pg_call_profile_free)

typedef struct PgCallCounter PgCallCounter;

/*
 * The result of this analysis is a PgCallCounter, which adds up the run's Calls notes. Each such
 * note covers up to a second of one process, so a filter can choose processes and time, but not
 * kinds of event or mappings.
 */
extern const PgAnalysis pg_calls_analysis;

/* Returns a new profile of the calls that the counter has added up so far. */
PgCallProfile *pg_call_counter_profile(PgCallCounter *counter);

/* Tells whether a new profile would differ from the last one that was made. */
gboolean pg_call_counter_has_news(const PgCallCounter *counter);

uint64_t pg_cost_time_ns(const PgCost *cost, const Pagein__RunHeader *header);
