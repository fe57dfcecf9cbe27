/*
 * Manages a fleet's tables, which docs/guides/fleet.md describes. Each server has its own part of
 * each table. In a cluster, each server also has a table NAME_all, which reads the parts of all
 * shards.
 */
#pragma once

#include "lib/clickhouse/client.h"

#define PG_CLICKHOUSE_SCHEMA_VERSION 1

/*
 * A new connection must first call pg_clickhouse_create_tables() or pg_clickhouse_find_tables().
 * Both of them also call pg_clickhouse_overrule_settings().
 */

/*
 * Creates the database and the tables that are missing. It fails on tables of another version,
 * which it leaves alone, and on a cluster that has replicas. If `needs_cluster` is set, or the URL
 * names a cluster, it also fails unless the server knows the cluster.
 */
gboolean pg_clickhouse_create_tables(PgClickhouse *server, gboolean needs_cluster, GError **error);

/*
 * Returns the suffix of the names of the tables to read, which is "_all" or "". Returns NULL and
 * sets `error` if the tables cannot be found, or have another version.
 */
const char *pg_clickhouse_find_tables(PgClickhouse *server, GError **error);

/* Drops this server's rows of the days, in UTC, that ended over `max_age_s` ago. */
gboolean pg_clickhouse_expire(PgClickhouse *server, uint64_t max_age_s, GError **error);
