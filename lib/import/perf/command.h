/* Runs `perf` on one of its files, and gives the lines that it prints. */
#pragma once

#include <glib.h>

/* These words begin the message of an error that perf itself reported. */
#define PG_PERF_FAILED "perf failed"

typedef struct PgPerfCommand PgPerfCommand;

/* `words` follow "perf", and "-i PATH" follows them. */
PgPerfCommand *pg_perf_command_start(const char *const *words, const char *path, GError **error);

/* Ends perf if it still runs. */
void pg_perf_command_free(PgPerfCommand *command);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgPerfCommand, pg_perf_command_free)

/*
 * The next line, without its end, which the caller may change until the next call. NULL at the
 * end; and with `error` set to perf's own words if it failed.
 */
char *pg_perf_command_next(PgPerfCommand *command, GError **error);
