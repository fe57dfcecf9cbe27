/* Looks at other parts of an open SOURCE, by opening it a second time. */
#pragma once

#include "lib/analysis/moment.h"
#include "lib/recording/source.h"

/*
 * Returns a new source of the same run, which starts at the last checkpoint up to `from_time_ns`.
 * `source` must know its pg_source_last_time_ns(). It fails if the name now leads to another run.
 */
PgSource *pg_reopen(const PgSource *source, const PgSourceOptions *options, uint64_t from_time_ns,
                    GError **error);

/*
 * Sets each of `times_ns` to the time of the first mark of that name, or to 0 if the run has none.
 * A name may be NULL. This reads the run from its last checkpoint on, so of the earlier marks it
 * sees those that a checkpoint keeps.
 */
gboolean pg_find_marks(const PgSource *source, const PgSourceOptions *options,
                       const char *const *names, size_t count, uint64_t *times_ns, GError **error);

/*
 * Turns each moment that looks like a time of day, a date or a time from the end into a time on the
 * run's clock, as pg_moments_place() does. A moment stays a mark if the run has one of that name,
 * or if the source cannot be read twice. `until` may be NULL.
 */
gboolean pg_find_moments(const PgSource *source, const PgSourceOptions *options, PgMoment *from,
                         PgMoment *until, GError **error);
