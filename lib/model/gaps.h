/*
 * What is missing from a run that has been replayed. Its facts (lib/recording/facts.h) say what it
 * was meant to hold; its gaps say where it falls short of that.
 */
#pragma once

#include "lib/model/model.h"
#include "lib/recording/source.h"

/* Each member is a sentence that names the run, or NULL if the run has no such gap. */
typedef struct {
    char *trimmed;    /* The run begins at a checkpoint, so observers missed earlier events. */
    char *losses;     /* Events were lost while the run was recorded. */
    char *damage;     /* Parts of the run are unreadable, or it was cut short. */
    char *unfinished; /* The run is still being recorded. */
    /* These two leave the totals exact, so pg_gaps_gravest() passes over them. */
    char *counting; /* The run is a counted one, so some of its figures are estimates. */
    char *storms;   /* Even events that such a run keeps whole as a rule were only counted. */
} PgGaps;

/*
 * Returns the run's gaps, which the caller clears. `failure` is the PG_ERROR_DAMAGED that ended the
 * replay, or NULL if none did.
 */
PgGaps pg_run_gaps(const PgSource *source, const PgModel *model, const GError *failure);

/* Returns the sentence of the gravest gap, which `gaps` owns, or NULL if the run is whole. */
const char *pg_gaps_gravest(const PgGaps *gaps);

/* This says what a counted run lacks. */
#define PG_COUNTING_WORDS                                                                          \
    "minor faults are totals without pages or files, and their times and functions are "           \
    "estimates"

/*
 * Returns those words as a new string, with more on the major faults that have no time. Returns
 * NULL unless the run is a counted one.
 */
char *pg_model_describe_counting(const PgModel *model);

/* Returns a new sentence on what the run could only count in storms, or NULL if it had none. */
char *pg_model_describe_storms(const PgModel *model);

void pg_gaps_clear(PgGaps *gaps);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgGaps, pg_gaps_clear)
