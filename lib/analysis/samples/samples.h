/* Touches or faults, added up by process, call stack and the mapping that they hit. */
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
    PG_MEASURE_COUNT
} PgMeasure;

/* As users type it, such as "major". */
const char *pg_measure_name(PgMeasure measure);

/* Whether a run can have it. The first that it can is its main one. */
gboolean pg_measure_suits(PgMeasure measure, const Pagein__RunHeader *header);

/* Returns the figure of a measure. */
uint64_t pg_measure_value(PgMeasure measure, const PgCounts *counts);

/* A code address that some sample has in its stack. */
typedef struct {
    PgSite site;
    const PgStackFrame *frame; /* With lines, this is the innermost one in the source. */
    guint index;               /* This is its place in `sites`. */
} PgSampleSite;

typedef struct {
    const PgProcess *process;
    const char *mapping; /* This is where the page lies, or NULL if that is not known. */
    PgCounts counts;
    size_t depth;                /* It is at least 1. */
    const PgSampleSite *sites[]; /* The innermost comes first. */
} PgSample;

/* Read the fields of the first group freely. The lists are in the order of first use. */
typedef struct {
    const PgModel *model;
    PgNames *names;
    GPtrArray *samples;
    GPtrArray *sites;
    gboolean with_lines; /* Set it before the replay, for source lines and inlined functions. */

    GHashTable *sample_set;
    GHashTable *site_set;
    PgSample *key;
} PgSamples;

/* Its result is a PgSamples. */
extern const PgAnalysis pg_samples_analysis;
