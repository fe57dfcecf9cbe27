/* The ClickHouse servers that take inserts in turn, and their health. One thread at a time. */
#pragma once

#include "server/server.h"

typedef struct Shards Shards;

/* Borrows the settings. */
Shards *shards_new(const ForwardSettings *settings, const atomic_bool *cancelled);
void shards_free(Shards *shards);

/*
 * Tries again those that are due for it, and applies retention. Gives the servers that can be used
 * now, the one whose turn it is first. Each lasts until its shards_note().
 */
GPtrArray *shards_ready(Shards *shards);

/* Takes the outcome of a request. A server that failed is left alone for a while. */
void shards_note(Shards *shards, PgClickhouse *server, const GError *error);

guint shards_up_count(const Shards *shards);
uint64_t shards_failure_count(const Shards *shards);
