/* Lists, watches and removes a collector's runs. Every call blocks, and can be cancelled. */
#pragma once

#include "lib/recording/source.h"

typedef struct PgRunList PgRunList;

/*
 * Connects to HOST[:PORT] and asks for its `limit` newest runs, or all if that is 0. Of `options`,
 * which may be NULL, the key, `cancel`, `follow` and `on_state` count.
 */
PgRunList *pg_run_list_open(const char *host, uint64_t limit, const PgSourceOptions *options,
                            GError **error);
void pg_run_list_free(PgRunList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgRunList, pg_run_list_free)

/*
 * A new array of Pagein__RunInfo, oldest first, each with a header. With `follow`, each further
 * call waits for a change, and outlasts a restart of the collector. NULL on failure.
 */
GPtrArray *pg_run_list_next(PgRunList *list, GError **error);

/* "live", "complete" or "interrupted". */
const char *pg_run_state_name(Pagein__RunInfo__State state);

/* Removes a run, or the last if `run` is 0, and gives its number; 0 on failure. */
uint64_t pg_run_remove(const char *host, uint64_t run, const PgSourceOptions *options,
                       GError **error);
