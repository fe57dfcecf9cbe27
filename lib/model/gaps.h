/*
 * What is missing from a run that has been replayed. Its facts (lib/recording/facts.h) say what it
 * was meant to hold; its gaps say where it falls short of that.
 */
#pragma once

#include "lib/model/model.h"
#include "lib/recording/source.h"

/* Each member is a sentence that names the run, or NULL if the run has no such gap. */
typedef struct {
    char *trimmed;    /* it begins at a checkpoint, so observers missed the earlier events */
    char *losses;     /* events were lost while it was recorded */
    char *damage;     /* parts of it are unreadable, or it was cut short */
    char *unfinished; /* it is still being recorded */
} PgGaps;

/* `failure` is the PG_ERROR_DAMAGED that ended the replay, or NULL. */
PgGaps pg_run_gaps(const PgSource *source, const PgModel *model, const GError *failure);

/* The sentence of the gravest gap, which `gaps` keeps; NULL if the run is whole. */
const char *pg_gaps_gravest(const PgGaps *gaps);

void pg_gaps_clear(PgGaps *gaps);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgGaps, pg_gaps_clear)
