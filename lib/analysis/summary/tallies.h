/* The inside of a summary: where it keeps its counts, and how an address finds them. */
#pragma once

#include "lib/analysis/names.h"
#include "lib/analysis/summary/summary.h"
#include "lib/base/bits.h"

#define PG_RECENT_REGIONS 8
#define PG_RECENT_IP_BITS 14

/* What a function, stack, variable or section is called. There is one of each, in any process. */
typedef struct {
    PgView view;
    uint32_t depth;   /* It is 0 unless this is a stack. */
    const char *name; /* These two are interned. */
    const char *file;
    const PgStackFrame *frames[];
} PgLabel;

typedef struct {
    const PgLabel *label;
    PgCounts counts;
} PgLabelTally;

typedef struct {
    uint32_t from_swap;
    uint32_t from_cache;
    const PgLabel *function;
} PgRefault;

/* Its sets go by `address - base`, which for a file is the offset, so those of one file add up. */
typedef struct {
    const PgMapping *mapping; /* NULL for the addresses that lie in none */
    uint64_t base;
    const char *name; /* interned */
    PgCounts counts;
    PgBits pages;
    PgBits filled;   /* pages that got a frame without a fault of their own */
    PgBits executed; /* bytes */
    PgBits swapped;
    PgTable *refaults; /* PgRefault, by page; may be NULL */
    struct {
        const PgFile *image; /* that of generated code changes */
        const PgSymbol *symbol;
        PgLabelTally *tally;
    } recent[PG_SYMBOL_KIND_COUNT];
} PgMappingTally;

typedef struct {
    const PgProcess *process;
    GHashTable *mappings; /* PgMappingTally, by PgMapping or NULL */
    GHashTable *labels;   /* PgLabelTally, by PgLabel */
    PgLatencies latencies;
    GArray *intervals;   /* PgInterval, those that have ended */
    PgInterval interval; /* the present one */

    /* What was looked up since the mappings last changed. */
    uint64_t generation; /* unique among the processes too */
    GHashTable *stacks;  /* PgLabelTally, by id */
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
    PgBits evicted; /* pages that have left it, and had no fault since */
} PgCacheTally;

struct PgSummary {
    const PgModel *model;
    const PgFilter *filter;
    PgNames *names;
    gboolean has_intervals;

    GHashTable *processes; /* PgProcessTally, by space */
    GHashTable *caches;    /* PgCacheTally, by PgFile */
    GHashTable *labels;    /* a set of PgLabel */
    uint64_t used_bytes;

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

/* Each of these finds a tally, or makes it. The process is NULL for a space that is none. */
PgProcessTally *pg_tally_process(PgSummary *summary, uint32_t space);
PgCacheTally *pg_tally_cache(PgSummary *summary, const PgFile *file);
PgMappingTally *pg_tally_mapping(PgSummary *summary, PgProcessTally *process, uint64_t address);
PgLabelTally *pg_tally_function(PgSummary *summary, PgProcessTally *process, uint64_t ip);

/* NULL if the run has no such stack, or no such symbol there. */
PgLabelTally *pg_tally_stack(PgSummary *summary, PgProcessTally *process, PgTrigger trigger);
PgLabelTally *pg_tally_symbol(PgSummary *summary, PgProcessTally *process, PgMappingTally *mapping,
                              PgSymbolKind kind, uint64_t address);

/* A section's tally as it stands among the variables, for the data that has no name. */
PgLabelTally *pg_tally_unnamed_data(PgSummary *summary, PgProcessTally *process,
                                    const PgLabelTally *section);

/* Call it when the process's addresses may have come to mean something else. */
void pg_tally_forget_lookups(PgSummary *summary, PgProcessTally *process);

/* `processes` is as in PgQuery. */
static inline gboolean pg_summary_has_process(const PgSummary *summary, const PgFilter *processes,
                                              const PgProcess *process)
{
    return pg_filter_ever_takes_process(summary->filter, process) &&
           pg_filter_ever_takes_process(processes, process);
}
