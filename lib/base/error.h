/* The error domain of every library. A message names the thing, the cause and the way out. */
#pragma once

#include <glib.h>

#define PG_ERROR (pg_error_quark())

typedef enum {
    PG_ERROR_FAILED,
    PG_ERROR_USAGE,     /* the user asked for something that makes no sense: exit status 2 */
    PG_ERROR_IO,        /* the system refused */
    PG_ERROR_FORMAT,    /* the input is not of the expected kind at all */
    PG_ERROR_VERSION,   /* the input comes from a newer pagein */
    PG_ERROR_DAMAGED,   /* the input contradicts itself */
    PG_ERROR_LIMIT,     /* the input passes a stated limit */
    PG_ERROR_NETWORK,   /* the collector cannot be reached now; trying again may help */
    PG_ERROR_REFUSED,   /* the collector said no; trying again will not help */
    PG_ERROR_CANCELLED, /* the caller asked to stop */
} PgErrorCode;

GQuark pg_error_quark(void);

/* Sets `error` and returns FALSE, so that a failure takes one statement. */
gboolean pg_fail(GError **error, PgErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Prints "PROGRAM: message" on stderr, with control characters made visible. */
void pg_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Says what went wrong, and returns the exit status that goes with it. */
int pg_error_exit_status(const GError *error);
