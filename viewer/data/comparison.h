/* The difference between the open run and another, as `pagein diff` finds it, in the background. */
#pragma once

#include "lib/analysis/diff/diff.h"
#include "lib/analysis/flame/flame.h"
#include "viewer/data/session.h"

/* The main thread may read a difference until the next CHANGE_COMPARISON. */
typedef struct {
    const char *names[2]; /* These name the earlier and the later run. They are not printable. */
    char *gaps;           /* These are lines on what either run lacks. The text may be empty. */
    GError *error;        /* If this is set, the members below are NULL. */
    const PgUsage *before;
    const PgUsage *after;
    PgDiff *diff;
    PgFlame *flame;
} Difference;

typedef struct Comparison Comparison;

/* Returns a session's comparison. Only session_new() calls this. */
Comparison *comparison_new(Session *session);

/*
 * Compares the open run, as the earlier one, with a SOURCE. NULL ends the comparison, and so does
 * opening another run. The open run is compared once it has caught up, and again when it ends.
 */
void comparison_open(Session *session, const char *source);

/* Makes the earlier run the later one. */
void comparison_swap(Session *session);

/* Returns the SOURCE that the run is compared with, or NULL if there is none. */
const char *comparison_source(const Session *session);

/* Returns the difference, which the session owns, or NULL if it is not ready. */
const Difference *comparison_difference(const Session *session);
