/* The largest owners over the time of a run. It takes a census whenever enough has changed. */
#pragma once

#include "lib/analysis/memory/census.h"
#include "lib/analysis/memory/residency.h"
#include "lib/analysis/timeline/timeline.h"

typedef struct PgHistory PgHistory;

/* The result borrows both arguments. */
PgHistory *pg_history_new(const PgResidency *residency, PgOwnerBook *book);
void pg_history_free(PgHistory *history);

/* Call the first after the residency has seen the same step, and the second after each batch. */
void pg_history_observe(PgHistory *history, const PgStep *step);
void pg_history_pause(PgHistory *history);

/*
 * Returns the run so far as a new timeline that knows only PG_LEVEL_HELD_BYTES. It has a series for
 * each of at most `max_series` groups of owners, and one for all the others.
 */
PgTimeline *pg_history_timeline(const PgHistory *history, guint max_series);

/*
 * Finds where freed and pinned memory mattered most, by its size and by how long it stayed. Returns
 * an instant in the middle of that stretch, which is all zeroes if there was no such memory.
 */
PgInstant pg_history_find_waste(const PgHistory *history);

/*
 * Many programs free everything just before they end, which is no waste. If a census's freed memory
 * is of that kind, this returns a time before it was freed, and otherwise 0. `history` may be NULL.
 */
uint64_t pg_history_find_teardown(const PgHistory *history, const PgCensus *census);
