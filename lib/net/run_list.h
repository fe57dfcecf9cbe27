/* Lists, watches and removes a collector's runs. Every call blocks, and can be cancelled. */
#pragma once

#include "lib/recording/source.h"

typedef struct PgRunList PgRunList;

/*
 * Connects to HOST[:PORT] and asks for its `limit` newest runs, or for all if `limit` is 0. Returns
 * a new list, or NULL on failure. `options` may be NULL. Only its `key_file`, `insecure`, `cancel`,
 * `follow` and `on_state` are used.
 */
PgRunList *pg_run_list_open(const char *host, uint64_t limit, const PgSourceOptions *options,
                            GError **error);
void pg_run_list_free(PgRunList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgRunList, pg_run_list_free)

/*
 * Returns a new array of Pagein__RunInfo, oldest first, or NULL on failure. Each run has a header.
 * With the option `follow`, each further call waits for a change, even through a restart of the
 * collector.
 */
GPtrArray *pg_run_list_next(PgRunList *list, GError **error);

/* Returns "live", "complete" or "interrupted", or "unknown" for any other state. */
const char *pg_run_state_name(Pagein__RunInfo__State state);

/* Removes a run, or the last one if `run` is 0. Returns the run's number, or 0 on failure. */
uint64_t pg_run_remove(const char *host, uint64_t run, const PgSourceOptions *options,
                       GError **error);
