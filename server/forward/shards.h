/*
 * The ClickHouse servers that take inserts in turn, and their health. Only one thread at a time may
 * use them.
 */
#pragma once

#include "server/server.h"

typedef struct Shards Shards;

/* Returns a new set of shards. It borrows `settings` and `cancelled`, which must outlast it. */
Shards *shards_new(const ForwardSettings *settings, const atomic_bool *cancelled);
void shards_free(Shards *shards);

/*
 * Connects again to the servers whose pause is over, and applies retention. Returns a new array of
 * the servers that can be used now, beginning with the one whose turn it is. Each server is
 * borrowed, and lasts until it is passed to shards_note().
 */
GPtrArray *shards_ready(Shards *shards);

/*
 * Takes the outcome of a request to `server`; `error` is NULL for a success. A server that failed
 * is left alone for a while.
 */
void shards_note(Shards *shards, PgClickhouse *server, const GError *error);

guint shards_up_count(const Shards *shards);
uint64_t shards_failure_count(const Shards *shards);
