/* Quantities as users type and read them. A typed one must be more than 0. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* 90s, 15m, 1.5h, 30d or 2w. The unit cannot be left out. */
gboolean pg_parse_seconds(const char *text, uint64_t *seconds, GError **error);

/* 250ms, 1.5s, 20us and the like, which alone may be 0. FALSE for any other text. */
gboolean pg_parse_duration_ns(const char *text, uint64_t *time_ns);

/* 4096, 500M, 1.5GiB or 2TB: K, M, G and T are powers of 1024, however they are spelled. */
gboolean pg_parse_bytes(const char *text, uint64_t *size_bytes, GError **error);

/* 1,234,567, whatever the locale. A new string. */
char *pg_format_count(uint64_t count);

/* These return new strings too: "1.2 KiB", "1.2 us" and "12%". */
char *pg_format_size(uint64_t size_bytes);
char *pg_format_time(uint64_t time_ns);
char *pg_format_share(double share); /* Rounding never makes a little none, or most all. */
