/* The inside of a summary: where it keeps its counts, and how an address finds them. */
#pragma once

#include "lib/analysis/names.h"
#include "lib/analysis/summary/summary.h"
#include "lib/base/bits.h"

#define PG_RECENT_REGIONS 8
#define PG_RECENT_IP_BITS 14

/* What a function, stack, variable or section is called. All processes share one label for each. */
typedef struct {
    uint16_t view;    /* PgView */
    uint16_t detail;  /* This is a stack's Pagein__StackEnd, or a cause's Pagein__Cause. */
    uint32_t depth;   /* It is 0 unless this is a stack. */
    const char *name; /* `name` and `file` are interned. */
    const char *file;
    const PgStackFrame *frames[];
} PgLabel;

typedef struct {
    const PgLabel *label;
    PgCounts counts;
    uint64_t *cause_faults; /* It is as in PgRow. */
} PgLabelTally;

typedef struct {
    uint32_t from_swap;
    uint32_t from_cache;
    const PgLabel *function;
} PgRefault;

/*
 * The counts of one mapping. Its sets are indexed by `address - base`. For a file that is the
 * offset, so the sets of all the mappings of one file can be united.
 */
typedef struct {
    const PgMapping *mapping; /* NULL for the addresses that lie in no mapping */
    uint64_t base;
    const char *name;   /* interned */
    const PgFile *file; /* Only a tally from pg_tally_counted() may have this. */
    PgCounts counts;
    PgBits pages;
    PgBits filled;   /* pages that got a frame without a fault of their own */
    PgBits executed; /* the bytes that ran */
    PgBits swapped;
    PgTable *refaults; /* PgRefault, by page; may be NULL */
    struct {
        const PgFile *image; /* It is kept because the image of generated code changes. */
        const PgSymbol *symbol;
        PgLabelTally *tally;
    } recent[PG_SYMBOL_KIND_COUNT];
} PgMappingTally;

typedef struct {
    const PgProcess *process;
    GHashTable *mappings; /* PgMappingTally, by PgMapping or NULL */
    GHashTable *counted;  /* PgMappingTally, by PgFile or NULL. It is NULL until it is needed. */
    GHashTable *labels;   /* PgLabelTally, by PgLabel */
    /* Each of these tallies is NULL until it is needed. */
    PgLabelTally *cgroup; /* the tally of its present cgroup */
    PgLabelTally *title;  /* the tally of its present title */
    PgLabelTally *causes[PG_CAUSE_COUNT];
    GHashTable *threads; /* PgLabelTally, by the tid of a living thread */
    PgLabelTally *recent_thread;
    uint32_t recent_tid;

    uint64_t cached_pages;
    uint64_t resident_bytes;      /* a counted run's size of the process, before the present step */
    uint64_t peak_resident_bytes; /* Read it with pg_tally_peak(). */
    uint64_t span_count;          /* The peak covers the starts of this many spans. */
    PgStackEnds stack_ends;
    PgLatencies latencies;
    GArray *intervals;   /* PgInterval, those that have ended */
    PgInterval interval; /* the interval that has not ended yet */

    /* The remaining fields cache what was looked up since the mappings last changed. */
    uint64_t generation; /* No two processes ever have the same generation. */
    GHashTable *stacks;  /* PgLabelTally, by the stack's id */
    struct {
        uint64_t start;
        uint64_t size_bytes;
        PgMappingTally *tally;
    } regions[PG_RECENT_REGIONS];
    unsigned next_region;
} PgProcessTally;

typedef struct {
    PgCounts counts;
    PgBits absent;  /* pages that have left the cache and not come back */
    PgBits evicted; /* pages that have left the cache and have had no fault since */
} PgCacheTally;

struct PgSummary {
    const PgPass *pass;
    const PgModel *model;
    const PgFilter *filter;
    PgNames *names;
    gboolean has_intervals;
    gboolean has_steps;

    GHashTable *processes; /* PgProcessTally, by space */
    GHashTable *caches;    /* PgCacheTally, by PgFile */
    GHashTable *labels;    /* a set of PgLabel */
    uint64_t used_bytes;
    uint64_t untrapped_faults;
    PgCounts unowned; /* These evictions of a counted run have neither a process nor a file. */

    uint64_t generation;
    PgProcessTally *recent_process;
    struct {
        uint64_t ip;
        uint64_t generation;
        PgLabelTally *tally;
    } recent_ips[1 << PG_RECENT_IP_BITS];
};

/* These two are the `start` and the `free` of the analysis. */
void *pg_tallies_new(const PgPass *pass);
void pg_tallies_free(void *data);

/* Returns the most that a process of a counted run has had resident within the span so far. */
uint64_t pg_tally_peak(const PgSummary *summary, const PgProcessTally *process);

/*
 * Each of these returns a tally that the summary owns, and makes it if need be.
 * pg_tally_process() returns NULL if the model has no process for `space`.
 */
PgProcessTally *pg_tally_process(PgSummary *summary, uint32_t space);
PgCacheTally *pg_tally_cache(PgSummary *summary, const PgFile *file);
PgMappingTally *pg_tally_mapping(PgSummary *summary, PgProcessTally *process, uint64_t address);
PgLabelTally *pg_tally_cgroup(PgSummary *summary, PgProcessTally *process);
PgLabelTally *pg_tally_title(PgSummary *summary, PgProcessTally *process);
PgLabelTally *pg_tally_cause(PgSummary *summary, PgProcessTally *process, Pagein__Cause cause);
PgLabelTally *pg_tally_thread(PgSummary *summary, PgProcessTally *process, uint32_t tid);
PgLabelTally *pg_tally_function(PgSummary *summary, PgProcessTally *process, uint64_t ip);

/*
 * Returns the tally of a process's events whose mapping a counted run does not know. `file` is NULL
 * unless the run knows that much.
 */
PgMappingTally *pg_tally_counted(PgSummary *summary, PgProcessTally *process, const PgFile *file);

/* Returns the tally of the trigger's call stack, or NULL if the run has no such stack. */
PgLabelTally *pg_tally_stack(PgSummary *summary, PgProcessTally *process, PgTrigger trigger);

/* Returns the tally of the symbol at an address, or NULL if there is no symbol of that kind. */
PgLabelTally *pg_tally_symbol(PgSummary *summary, PgProcessTally *process, PgMappingTally *mapping,
                              PgSymbolKind kind, uint64_t address);

/* Returns the tally that stands among the variables for a section's data that has no name. */
PgLabelTally *pg_tally_unnamed_data(PgSummary *summary, PgProcessTally *process,
                                    const PgLabelTally *section);

/*
 * Empties the process's cached look-ups. Call it when its addresses may have changed their meaning.
 */
void pg_tally_forget_lookups(PgSummary *summary, PgProcessTally *process);

/* Drops the cached tallies that depend on what the process and its threads are called. */
void pg_tally_forget_names(PgProcessTally *process);

/* Tells whether both the pass's filter and `processes`, which may be NULL, ever take a process. */
static inline gboolean pg_summary_has_process(const PgSummary *summary, const PgFilter *processes,
                                              const PgProcess *process)
{
    return pg_filter_ever_takes_process(summary->filter, process) &&
           pg_filter_ever_takes_process(processes, process);
}
