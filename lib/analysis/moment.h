/* A WHEN, as users type it: a time from the run's start or end, a time of day, a date or a mark. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "pagein.pb-c.h"

/* One end of a span of time. All zeroes is no limit. */
typedef struct {
    char *mark; /* If this is set, the span begins or ends at the next mark of this name. */
    gboolean is_time;
    gboolean is_absolute; /* The time is on the run's clock, and not counted from its start. */
    uint64_t time_ns;
} PgMoment;

/*
 * Reads a WHEN, which may be NULL. A time of day, a date and a time from the end come back as
 * marks, since only the run can tell whether it has a mark of that name. The caller clears the
 * result.
 */
PgMoment pg_moment_parse(const char *text);

PgMoment pg_moment_copy(PgMoment moment);
void pg_moment_clear(PgMoment *moment);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgMoment, pg_moment_clear)

/* Returns a moment that has `is_time` as a time on the run's clock. */
uint64_t pg_moment_time_ns(const PgMoment *moment, const Pagein__RunHeader *header);

/* Tells whether a mark's name has the form of a time of day, a date or a time from the end. */
gboolean pg_mark_looks_like_time(const char *name);

/* The stretch of a run in which a time is looked for. */
typedef struct {
    const Pagein__RunHeader *header;
    uint64_t last_ns;   /* The run has reached this time. */
    gboolean may_go_on; /* A time after that is no mistake, since the reader waits for it. */
} PgRunExtent;

/*
 * Turns the moments `from` and `until` into times on the run's clock, each only if its flag is set.
 * The mark of such a moment must look like a time.
 *
 * A time of day is the latest such time in the run. But `from` lies before an `until` that is given
 * in another form, and `until` is the first such time after a `from` that is a time. It fails if a
 * text is no valid time, or if the span lies outside the run.
 */
gboolean pg_moments_place(const PgRunExtent *extent, PgMoment *from, gboolean places_from,
                          PgMoment *until, gboolean places_until, GError **error);
