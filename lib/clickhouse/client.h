/* A connection to ClickHouse's HTTP interface, for one thread at a time. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "lib/clickhouse/access.h"

typedef struct PgClickhouse PgClickhouse;

typedef struct {
    char *credentials_path; /* If it is NULL, the default file is read. */
    char *ca_path;          /* If it is NULL, the system's certificates are trusted. */
    unsigned timeout_s;     /* This limits each request. 0 means no limit. */
    /* Once `*cancelled` is set, a request fails within a second. The pointer may be NULL. */
    const atomic_bool *cancelled;
} PgClickhouseOptions;

/*
 * PG_CLICKHOUSE_OPTIONS() makes two entries for a program's table of command-line options. The
 * caller frees the paths that they set.
 */
#define PG_CLICKHOUSE_OPTION(name, field, help)                                                    \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_FILENAME, field, help, "FILE"                                     \
    }
#define PG_CLICKHOUSE_OPTIONS(options)                                                             \
    PG_CLICKHOUSE_OPTION("clickhouse-credentials", &(options)->credentials_path,                   \
                         "Holds USER:PASSWORD (default: $XDG_CONFIG_HOME/pagein/clickhouse)"),     \
        PG_CLICKHOUSE_OPTION("clickhouse-ca", &(options)->ca_path,                                 \
                             "Trust these certificates for HTTPS, not the system's")

/*
 * Returns a new connection, without sending anything yet. Returns NULL and sets `error` if libcurl
 * cannot be loaded, or if the URL or the credentials cannot be read.
 */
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

/*
 * Runs a SELECT, and returns a new array of its rows, each a GStrv of `column_count` fields.
 * Returns NULL and sets `error` if the request fails, or if the answer has another shape.
 */
GPtrArray *pg_clickhouse_select(PgClickhouse *server, const char *sql, guint column_count,
                                GError **error);

/* Runs a statement that gives no rows. It fails if the server answers with any text. */
gboolean pg_clickhouse_execute(PgClickhouse *server, const char *sql, GError **error);

/*
 * Inserts `rows`, which are encoded in `format`, into a table. After a failure, the server may have
 * stored any part of the rows, or may still do so later.
 */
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
