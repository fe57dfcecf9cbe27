/*
 * A long run is one that lasts more than an hour. Readers may read only a part of it, and they show
 * its moments as times of day, since nobody can place an offset such as 412,345 s.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "pagein.pb-c.h"

#define PG_MINUTE_NS UINT64_C(60000000000)
#define PG_LONG_RUN_NS (60 * PG_MINUTE_NS)

/* A part is read from at least this long before its span, for the causes of what happens in it. */
#define PG_LEAD_IN_NS (10 * PG_MINUTE_NS)
/* A part is read for this long after its span, since limits and losses are noted late. */
#define PG_LEAD_OUT_NS PG_MINUTE_NS
/* A reader goes on to the end of the run, unless that lies more than this after its span. */
#define PG_LEAST_UNREAD_NS (10 * PG_MINUTE_NS)

/* Tells whether a run that has reached `last_ns` is long. */
gboolean pg_run_is_long(const Pagein__RunHeader *header, uint64_t last_ns);

/* Returns the time from which to read for a span that begins at `from_ns`, or 0 for the start. */
uint64_t pg_run_lead_in_ns(const Pagein__RunHeader *header, uint64_t from_ns);

/* Turns a time on the run's clock into one since 1970. Returns 0 if the run does not give dates. */
uint64_t pg_run_wall_ns(const Pagein__RunHeader *header, uint64_t time_ns);

/*
 * Returns a new string for a time on the run's clock, such as "2030-05-17 09:30:00". If the run
 * does not give dates, the string is the time since its start.
 */
char *pg_run_format_date(const Pagein__RunHeader *header, uint64_t time_ns);
