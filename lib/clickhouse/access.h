/* Where a ClickHouse server is, and how to get in, as users write it. */
#pragma once

#include <glib.h>

typedef struct {
    char *url;      /* without the options, and with no password: fit for messages */
    char *database; /* both are identifiers that need no quoting */
    char *cluster;
    gboolean cluster_named; /* by the user, so the server must know it */
    char *user;             /* NULL: the server's default */
    char *password;
    char *credentials_path; /* the file that was read, or NULL */
} PgClickhouseAccess;

/*
 * `url` is http[s]://HOST[:PORT][/PATH][?database=NAME&cluster=NAME]. The file holds USER:PASSWORD;
 * if it is NULL, $XDG_CONFIG_HOME/pagein/clickhouse is read if it exists. Clear even on failure.
 */
gboolean pg_clickhouse_access_read(PgClickhouseAccess *access, const char *url,
                                   const char *credentials_path, GError **error);
void pg_clickhouse_access_clear(PgClickhouseAccess *access);
