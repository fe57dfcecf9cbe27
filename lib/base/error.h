/* The error domain of every library. A message names the thing, the cause and the way out. */
#pragma once

#include <glib.h>

#define PG_ERROR (pg_error_quark())

typedef enum {
    PG_ERROR_FAILED,
    PG_ERROR_USAGE,     /* The user's request makes no sense. The exit status is 2. */
    PG_ERROR_IO,        /* The operating system refused a request. */
    PG_ERROR_FORMAT,    /* The input is not of the expected kind at all. */
    PG_ERROR_VERSION,   /* The input comes from a newer pagein. */
    PG_ERROR_DAMAGED,   /* The input contradicts itself. */
    PG_ERROR_LIMIT,     /* The input exceeds a stated limit. */
    PG_ERROR_NETWORK,   /* The collector cannot be reached now. Trying again may help. */
    PG_ERROR_REFUSED,   /* The collector refused. Trying again will not help. */
    PG_ERROR_CANCELLED, /* The caller asked to stop. */
} PgErrorCode;

GQuark pg_error_quark(void);

/* Sets `error` and returns FALSE, so that a failure takes one statement. */
gboolean pg_fail(GError **error, PgErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Prints "PROGRAM: message" on stderr, with control characters made visible. */
void pg_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints the error's message. Returns the exit status: 2 for a usage error, and otherwise 1. */
int pg_error_exit_status(const GError *error);
