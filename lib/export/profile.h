/* What the pprof and folded exports are written from, and the figures that they can count. */
#pragma once

#include "lib/analysis/memory/census.h"
#include "lib/analysis/samples/samples.h"

typedef struct {
    const PgSamples *samples;
    const PgCensus *census; /* It is NULL if the profile says nothing of resident memory. */
} PgProfile;

/*
 * This is a PgMeasure of the samples, or else one of the later values, which come from the census.
 */
typedef enum {
    PG_SAMPLE_TYPE_RESIDENT = PG_MEASURE_COUNT,
    PG_SAMPLE_TYPE_COLD,
    PG_SAMPLE_TYPE_FREED,
    PG_SAMPLE_TYPE_PINNED,
    PG_SAMPLE_TYPE_COPIED,
    PG_SAMPLE_TYPE_COUNT
} PgSampleType;

static inline gboolean pg_sample_type_is_memory(PgSampleType type)
{
    return type >= PG_SAMPLE_TYPE_RESIDENT && type < PG_SAMPLE_TYPE_COUNT;
}

/* Returns the name of a type as users type it, such as "major" or "cold". */
const char *pg_sample_type_name(PgSampleType type);

/* Tells whether the run knows a type's figures. */
gboolean pg_profile_has(const PgProfile *profile, PgSampleType type);

/* These two return the figure of a type, which is 0 for a type that only the other one has. */
uint64_t pg_profile_sample_value(const PgProfile *profile, const PgSample *sample,
                                 PgSampleType type);
uint64_t pg_profile_owner_value(const PgOwned *row, PgSampleType type);

/* Tells whether anything in the profile has some of a type. */
gboolean pg_profile_counts_any(const PgProfile *profile, PgSampleType type);

/*
 * Returns a new array with an owner's PgStackFrame, the innermost first, each of which stands for
 * itself alone and is inlined in nothing. An owner that is not code has a frame that names it. An
 * owner stands for all the calls between its functions, so of its native frames only the one that
 * is to blame has a line, and only if the samples are `with_lines`.
 */
GArray *pg_profile_owner_frames(const PgProfile *profile, const PgMemoryOwner *owner);
