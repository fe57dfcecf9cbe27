/*
 * The findings and the timelines of the whole run so far. Their analyses follow the run's own
 * replay, so they need no second one, and are ready as soon as the run has been read.
 */
#pragma once

#include "lib/analysis/findings/findings.h"
#include "lib/analysis/timeline/timeline.h"
#include "viewer/data/session.h"

#define OVERVIEW_SERIES 7 /* The palette has this many colours for them. */

typedef struct {
    PgFindings *findings;
    PgTimeline *timelines[2]; /* The index is a PgGrouping. */
} Overview;

typedef struct Surveyor Surveyor;

/*
 * Returns a new surveyor, which lasts as long as the session. `changed` is called under the
 * session's lock with each new overview, or with NULL. An overview lasts until the next call.
 */
Surveyor *surveyor_new(Session *session, void (*changed)(void *data, const Overview *overview),
                       void *data);

/* Only an active surveyor keeps its overview up to date. */
void surveyor_set_active(Surveyor *surveyor, gboolean active);

/* Chooses a finding's span and processes in every tab. The caller must hold the session's lock. */
void overview_choose(Session *session, const PgFinding *finding);

/* Tells whether the session's choice is that of a finding. The caller must hold its lock. */
gboolean overview_is_chosen(const Session *session, const PgFinding *finding);
