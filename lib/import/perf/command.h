/* Runs `perf` on one of its files, and gives the lines that it prints. */
#pragma once

#include <glib.h>

/* These words begin the message of an error that perf itself reported. */
#define PG_PERF_FAILED "perf failed"

typedef struct PgPerfCommand PgPerfCommand;

/*
 * Starts `perf WORDS -i PATH`, where `words` ends with NULL. Returns a new command, or NULL with
 * `error` set if perf cannot be started.
 */
PgPerfCommand *pg_perf_command_start(const char *const *words, const char *path, GError **error);

/* Frees the command, and kills perf if it is still running. */
void pg_perf_command_free(PgPerfCommand *command);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgPerfCommand, pg_perf_command_free)

/*
 * Returns the next line, without its line end. The command owns the line, but the caller may change
 * it until the next call. Returns NULL at the end of the output. If perf failed, `error` is then
 * set, and quotes perf's own words.
 */
char *pg_perf_command_next(PgPerfCommand *command, GError **error);
