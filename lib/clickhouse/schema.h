/*
 * A fleet's tables, which docs/guides/fleet.md describes. Each server has its own part of each
 * table, and in a cluster also NAME_all, which reads the parts of all shards.
 */
#pragma once

#include "lib/clickhouse/client.h"

#define PG_CLICKHOUSE_SCHEMA_VERSION 1

/* A connection begins with one of the next two, which also apply settings.h. */

/* Creates what is missing. Fails on tables of another version, which it leaves alone. */
gboolean pg_clickhouse_create_tables(PgClickhouse *server, gboolean needs_cluster, GError **error);

/* Checks their version, and gives the suffix of those to read: "_all" or "". NULL on failure. */
const char *pg_clickhouse_find_tables(PgClickhouse *server, GError **error);

/* Drops this server's rows of the days, in UTC, that ended over `max_age_s` ago. */
gboolean pg_clickhouse_expire(PgClickhouse *server, uint64_t max_age_s, GError **error);
