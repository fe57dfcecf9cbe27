/* Touches or faults, added up by process, call stack and the mapping that they hit. */
#pragma once

#include "analysis/names.h"
#include "stream/item.h"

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

/* A code address in one mapping. */
typedef struct {
    const PgMapping *mapping; /* may be NULL */
    uint64_t ip;
    const PgSymbol *symbol; /* may be NULL */
    guint index;            /* in `sites` */
    size_t frame_count;     /* at least 1 */
    /* Innermost first. Nameless code is called after its file, as "[libc.so.6]". */
    PgSourceFrame *frames;
} PgSite;

typedef struct {
    const PgProcess *process;
    const char *mapping; /* of the page; NULL if that is not known */
    uint64_t values[PG_MEASURE_COUNT];
    size_t depth;          /* at least 1 */
    const PgSite *sites[]; /* innermost first */
} PgSample;

/* Read the first three freely. The lists are in the order of first use. */
typedef struct {
    const PgModel *model;
    GPtrArray *samples;
    GPtrArray *sites;

    PgNames *names;
    gboolean with_lines;
    GHashTable *sample_set;
    GHashTable *site_set;
    PgSample *key;
} PgSamples;

/* Borrows both. `with_lines` adds source lines and inlined functions. */
PgSamples *pg_samples_new(const PgModel *model, PgNames *names, gboolean with_lines);
void pg_samples_free(PgSamples *samples);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgSamples, pg_samples_free)

/* Takes a page event that the model has just applied. Valgrind's own pages count nowhere. */
void pg_samples_add(PgSamples *samples, const PgItem *item);
