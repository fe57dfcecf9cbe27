/* Parses the quantities that users type, and formats those that they read. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Parses a time such as 90s, 15m, 1.5h, 30d or 2w. Fails with a usage error if the text is not a
 * time, has no unit, or comes to less than one second.
 */
gboolean pg_parse_seconds(const char *text, uint64_t *seconds, GError **error);

/* Parses a duration such as 250ms, 1.5s or 20us, which may be 0. Returns FALSE for other text. */
gboolean pg_parse_duration_ns(const char *text, uint64_t *time_ns);

/*
 * Parses a size such as 4096, 500M, 1.5GiB or 2TB. K, M, G and T are powers of 1024, however they
 * are spelled. Fails with a usage error if the text is not a size of at least one byte.
 */
gboolean pg_parse_bytes(const char *text, uint64_t *size_bytes, GError **error);

/* Returns a new string such as "1,234,567", whatever the locale. */
char *pg_format_count(uint64_t count);

/* Each of these two returns a new string, such as "1.2 KiB" or "1.2 us". */
char *pg_format_size(uint64_t size_bytes);
char *pg_format_time(uint64_t time_ns);

/* Returns a new string in the local zone. `format` is as for g_date_time_format(). */
char *pg_format_date(uint64_t since_1970_ns, const char *format);

/* An axis that is shorter than this has no room for ticks that are whole seconds apart. */
#define PG_CLOCK_AXIS_NS UINT64_C(5000000000)

/*
 * These three lay out an axis of times of day. The first returns a round step, of a second or more,
 * that is at least `least_ns`. The second returns the time from a moment to the first tick. The
 * third returns the format of the labels, for pg_format_date().
 */
uint64_t pg_clock_step_ns(uint64_t least_ns);
uint64_t pg_clock_wait_ns(uint64_t since_1970_ns, uint64_t step_ns);
const char *pg_clock_format(uint64_t step_ns, uint64_t span_ns);

/* Returns a new string such as "12%". A share between 0 and 1 is never rounded to 0% or 100%. */
char *pg_format_share(double share);
