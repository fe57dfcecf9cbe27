/* A connection to ClickHouse's HTTP interface, for one thread at a time. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "lib/clickhouse/access.h"

typedef struct PgClickhouse PgClickhouse;

typedef struct {
    char *credentials_path;       /* NULL: the default */
    char *ca_path;                /* NULL: the system's certificates */
    unsigned timeout_s;           /* for each request; 0: none */
    const atomic_bool *cancelled; /* may be NULL; once set, a request fails within a second */
} PgClickhouseOptions;

/* Two entries for a program's options. The caller frees the paths. */
#define PG_CLICKHOUSE_OPTION(name, field, help)                                                    \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_FILENAME, field, help, "FILE"                                     \
    }
#define PG_CLICKHOUSE_OPTIONS(options)                                                             \
    PG_CLICKHOUSE_OPTION("clickhouse-credentials", &(options)->credentials_path,                   \
                         "Holds USER:PASSWORD (default: $XDG_CONFIG_HOME/pagein/clickhouse)"),     \
        PG_CLICKHOUSE_OPTION("clickhouse-ca", &(options)->ca_path,                                 \
                             "Trust these certificates for HTTPS, not the system's")

/* Reads the URL and the credentials, and sends nothing. */
PgClickhouse *pg_clickhouse_new(const char *url, const PgClickhouseOptions *options,
                                GError **error);
void pg_clickhouse_free(PgClickhouse *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgClickhouse, pg_clickhouse_free)

const PgClickhouseAccess *pg_clickhouse_access(const PgClickhouse *server);

/* Sends a setting with each later request. The value must need no escapes in SQL. */
void pg_clickhouse_set(PgClickhouse *server, const char *name, const char *value);

/*
 * In all SQL, {db} stands for the database. Text from users or runs gets in only through
 * lib/clickhouse/literal.h, which writes no brace.
 */

/* The rows, each a GStrv of `column_count` fields. */
GPtrArray *pg_clickhouse_select(PgClickhouse *server, const char *sql, guint column_count,
                                GError **error);

/* A statement that gives no rows. */
gboolean pg_clickhouse_execute(PgClickhouse *server, const char *sql, GError **error);

/* After a failure, any part of the rows may be stored, even later. */
gboolean pg_clickhouse_insert(PgClickhouse *server, const char *table, const char *format,
                              const GString *rows, GError **error);

static inline const char *pg_clickhouse_text(const GPtrArray *rows, guint row, guint column)
{
    return ((char **)rows->pdata[row])[column];
}

static inline uint64_t pg_clickhouse_number(const GPtrArray *rows, guint row, guint column)
{
    return g_ascii_strtoull(pg_clickhouse_text(rows, row, column), NULL, 10);
}
