/* Measures the distances of a run's pages from its samples, and so makes its curve (curve.h). */
#pragma once

#include "lib/analysis/memory/curve.h"

typedef struct PgDistances PgDistances;

/*
 * Call this before the replay. The result borrows `residency`, and follows the frames that it
 * counts.
 */
PgDistances *pg_distances_new(PgResidency *residency);
void pg_distances_free(PgDistances *distances);

/* Call these after the residency has seen the same step, and after it has finished. */
void pg_distances_observe(PgDistances *distances, const PgStep *step);
void pg_distances_finish(PgDistances *distances);

/* Returns the curve of the run so far. It lasts until the next step. */
const PgCurve *pg_distances_curve(PgDistances *distances);
