#include "lib/clickhouse/schema.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/clickhouse/settings.h"

typedef struct {
    const char *name;
    const char *definition;
} Table;

#define EVENT_COLUMNS                                                                              \
    "day Date, insert_id UInt64, copy UInt64, number UInt64, time_ns UInt64, site UInt64,"         \
    " address UInt64, ip UInt64, latency_ns UInt64, pid UInt32, tid UInt32, pages UInt16,"         \
    " kind UInt8, access UInt8"
#define EVENT_ENGINE " ENGINE = MergeTree PARTITION BY toYYYYMMDD(day) ORDER BY (copy, number)"

/* server/forward/rows.c and server/forward/counts.c write the columns in this order. */
static const Table tables[] = {
    {"voided", "(insert_id UInt64) ENGINE = ReplacingMergeTree ORDER BY insert_id"},
    {"runs", "(day Date, copy UInt64, id FixedString(16), store UInt64, sequence UInt64,"
             " batch_count UInt64, event_count UInt64, started DateTime, source String,"
             " host String, label String, command String)"
             " ENGINE = ReplacingMergeTree(sequence) PARTITION BY toYYYYMMDD(day) ORDER BY copy"},
    {"counts", "(day Date, insert_id UInt64, copy UInt64, minute DateTime, site UInt64,"
               " host String, label String, program String, file String, function String,"
               " object String, touches UInt64, minor_faults UInt64, major_faults UInt64,"
               " latency_ns UInt64, swap_ins UInt64, swap_outs UInt64, lost UInt64)"
               " ENGINE = MergeTree PARTITION BY toYYYYMMDD(day) ORDER BY (label, minute)"},
    {"events", "(" EVENT_COLUMNS ")" EVENT_ENGINE},
    /* A query of `events` takes each row for one event, so counted runs have a table apart. */
    {"light_events", "(" EVENT_COLUMNS ", count UInt32)" EVENT_ENGINE},
};

static gboolean has(const GPtrArray *rows, const char *name)
{
    for (guint i = 0; i < rows->len; i++)
        if (g_str_equal(pg_clickhouse_text(rows, i, 0), name))
            return TRUE;
    return FALSE;
}

static GPtrArray *list_tables(PgClickhouse *server, GError **error)
{
    return pg_clickhouse_select(server, "SELECT name FROM system.tables WHERE database = '{db}'", 1,
                                error);
}

static gboolean check_version(PgClickhouse *server, GError **error)
{
    const PgClickhouseAccess *access = pg_clickhouse_access(server);
    g_autoptr(GPtrArray) rows =
        pg_clickhouse_select(server, "SELECT version FROM {db}.version", 1, error);
    if (!rows)
        return FALSE;
    if (rows->len != 1)
        return pg_fail(error, PG_ERROR_FORMAT,
                       "%s gives no version for the tables in '%s'; check that the URL is "
                       "ClickHouse's, and the database pagein's",
                       access->url, access->database);
    uint64_t version = pg_clickhouse_number(rows, 0, 0);
    return version == PG_CLICKHOUSE_SCHEMA_VERSION ||
           pg_fail(error, PG_ERROR_VERSION,
                   "the tables in '%s' at %s have version %" PRIu64 ", and this pagein knows "
                   "version %d; use the pagein that made them, or add ?database=NAME to the URL",
                   access->database, access->url, version, PG_CLICKHOUSE_SCHEMA_VERSION);
}

/*
 * The version is created before any table. It is a view, so that it cannot exist without its value.
 */
static gboolean claim_database(PgClickhouse *server, const GPtrArray *present, GError **error)
{
    const PgClickhouseAccess *access = pg_clickhouse_access(server);
    if (has(present, "version"))
        return TRUE;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        if (has(present, tables[i].name))
            return pg_fail(error, PG_ERROR_FORMAT,
                           "the table %s.%s at %s is not pagein's; add ?database=NAME to the URL",
                           access->database, tables[i].name, access->url);
    g_autofree char *sql =
        g_strdup_printf("CREATE VIEW IF NOT EXISTS {db}.version AS SELECT toUInt32(%d) AS version",
                        PG_CLICKHOUSE_SCHEMA_VERSION);
    return pg_clickhouse_execute(server, "CREATE DATABASE IF NOT EXISTS {db}", error) &&
           pg_clickhouse_execute(server, sql, error);
}

static gboolean create(PgClickhouse *server, const Table *table, const GPtrArray *present,
                       const char *cluster, GError **error)
{
    const char *name = table->name;
    g_autofree char *all = g_strconcat(name, "_all", NULL);
    g_autofree char *local =
        g_strdup_printf("CREATE TABLE IF NOT EXISTS {db}.%s %s", name, table->definition);
    g_autofree char *distributed = g_strdup_printf(
        "CREATE TABLE IF NOT EXISTS {db}.%s AS {db}.%s ENGINE = Distributed('%s', '{db}', '%s')",
        all, name, cluster ? cluster : "", name);
    return (has(present, name) || pg_clickhouse_execute(server, local, error)) &&
           (!cluster || has(present, all) || pg_clickhouse_execute(server, distributed, error));
}

/* The tables are not replicated, so a query that reads one replica would lack the others' rows. */
static gboolean refuse_replicas(PgClickhouse *server, GError **error)
{
    const PgClickhouseAccess *access = pg_clickhouse_access(server);
    g_autoptr(GPtrArray) clusters = pg_clickhouse_select(
        server, "SELECT DISTINCT cluster FROM system.clusters WHERE replica_num > 1", 1, error);
    return clusters &&
           (!has(clusters, access->cluster) ||
            pg_fail(error, PG_ERROR_FAILED,
                    "the cluster '%s' at %s has replicas, and answers would lack the rows of all "
                    "but one; define a cluster in which each server is a shard, and add "
                    "?cluster=NAME to the URL",
                    access->cluster, access->url));
}

gboolean pg_clickhouse_create_tables(PgClickhouse *server, gboolean needs_cluster, GError **error)
{
    const PgClickhouseAccess *access = pg_clickhouse_access(server);
    if (!pg_clickhouse_overrule_settings(server, TRUE, error) || !refuse_replicas(server, error))
        return FALSE;
    g_autoptr(GPtrArray) present = list_tables(server, error);
    if (!present || !claim_database(server, present, error) || !check_version(server, error))
        return FALSE;
    g_autoptr(GPtrArray) clusters =
        pg_clickhouse_select(server, "SELECT DISTINCT cluster FROM system.clusters", 1, error);
    if (!clusters)
        return FALSE;
    const char *cluster = has(clusters, access->cluster) ? access->cluster : NULL;
    if (!cluster && (needs_cluster || access->cluster_named))
        return pg_fail(error, PG_ERROR_FAILED,
                       "ClickHouse at %s has no cluster '%s', so answers would lack the other "
                       "shards; define it in remote_servers, or add ?cluster=NAME to the URL",
                       access->url, access->cluster);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        if (!create(server, &tables[i], present, cluster, error))
            return FALSE;
    return TRUE;
}

const char *pg_clickhouse_find_tables(PgClickhouse *server, GError **error)
{
    const PgClickhouseAccess *access = pg_clickhouse_access(server);
    if (!pg_clickhouse_overrule_settings(server, FALSE, error))
        return NULL;
    g_autoptr(GPtrArray) present = list_tables(server, error);
    if (present && !has(present, "version"))
        pg_fail(error, PG_ERROR_FAILED,
                "%s has no fleet in the database '%s'; a collector that is started with "
                "--clickhouse and this URL makes one",
                access->url, access->database);
    else if (present && check_version(server, error))
        return has(present, "voided_all") ? "_all" : "";
    return NULL;
}

/*
 * Rows are dropped by whole partitions, since old servers have no TTL. The table `voided` never
 * expires, because the rows of a void insert may be on any shard.
 */
gboolean pg_clickhouse_expire(PgClickhouse *server, uint64_t max_age_s, GError **error)
{
    uint64_t now_s = g_get_real_time() / G_USEC_PER_SEC;
    g_autoptr(GDateTime) oldest = g_date_time_new_from_unix_utc(now_s - MIN(max_age_s, now_s));
    g_autofree char *day = g_date_time_format(oldest, "%Y%m%d");
    g_autofree char *sql = g_strdup_printf(
        "SELECT DISTINCT table, partition FROM system.parts WHERE database = '{db}' AND active"
        " AND table IN ('counts', 'events', 'light_events', 'runs')"
        " AND partition < '%s' ORDER BY table",
        day);
    g_autoptr(GPtrArray) old = pg_clickhouse_select(server, sql, 2, error);
    for (guint i = 0; old && i < old->len; i++) {
        g_autofree char *drop =
            g_strdup_printf("ALTER TABLE {db}.%s DROP PARTITION %" PRIu64,
                            pg_clickhouse_text(old, i, 0), pg_clickhouse_number(old, i, 1));
        if (!pg_clickhouse_execute(server, drop, error))
            return FALSE;
    }
    return old != NULL;
}
