/* Touches or faults, added up by process, call stack, cause and the mapping that they hit. */
#pragma once

#include "lib/analysis/names.h"
#include "lib/analysis/pass.h"
#include "lib/recording/counts.h"

typedef enum {
    PG_MEASURE_TOUCHES,
    PG_MEASURE_CODE_TOUCHES,
    PG_MEASURE_WRITTEN,
    PG_MEASURE_FAULTS,
    PG_MEASURE_MINOR,
    PG_MEASURE_MAJOR,
    PG_MEASURE_LATENCY, /* in nanoseconds */
    PG_MEASURE_BYTES,   /* the memory that the faults mapped */
    PG_MEASURE_COUNT
} PgMeasure;

/* Returns the name of a measure as users type it, such as "major". */
const char *pg_measure_name(PgMeasure measure);

/* Tells whether a run can have a measure. The first measure that suits a run is its main one. */
gboolean pg_measure_suits(PgMeasure measure, const Pagein__RunHeader *header);

/* Returns the figure of a measure. */
uint64_t pg_measure_value(PgMeasure measure, const PgModel *model, const PgCounts *counts);

/* A code address that some sample has in its stack. */
typedef struct {
    PgSite site;
    const PgStackFrame *frame; /* With `with_lines`, this is the innermost frame in the source. */
    guint index;               /* This is the site's index in the `sites` of PgSamples. */
} PgSampleSite;

typedef struct {
    const PgProcess *process;
    const char *mapping; /* The name of the mapping that the page lies in, or NULL if unknown. */
    Pagein__Cause cause;
    Pagein__StackEnd stack_end;
    uint32_t tid; /* It is 0 unless the samples are `by_thread`. */

    /* These three describe the sample's first event. */
    const char *thread;
    uint64_t address;
    uint64_t time_ns;

    PgCounts counts;
    size_t depth;                /* The number of sites, which is at least 1. */
    const PgSampleSite *sites[]; /* The innermost comes first. */
} PgSample;

/* Read the fields of the first group freely. The lists are in the order of first use. */
typedef struct {
    const PgModel *model;
    PgNames *names;
    GPtrArray *samples;
    GPtrArray *sites;
    gboolean with_lines; /* Set it before the replay, for source lines and inlined functions. */
    gboolean by_thread;  /* Set it before the replay, to keep threads apart. */

    GHashTable *sample_set;
    GHashTable *site_set;
    PgSample *key;
} PgSamples;

/* The result of this analysis is a PgSamples. */
extern const PgAnalysis pg_samples_analysis;

/*
 * Returns the sample of an access that thread `tid` made in this step, and adds it if it is new.
 * `mapping` is NULL if it is not known.
 */
PgSample *pg_samples_find(PgSamples *samples, const PgStep *step, uint32_t tid, PgTrigger trigger,
                          const PgMapping *mapping);
