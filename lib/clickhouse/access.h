/* Reads a ClickHouse server's URL and credentials, in the form in which users write them. */
#pragma once

#include <glib.h>

typedef struct {
    char *url;      /* It has no options and no password, so messages may show it. */
    char *database; /* This and `cluster` are identifiers that need no quoting. */
    char *cluster;
    gboolean cluster_named; /* The user named the cluster, so the server must know it. */
    char *user;             /* It is NULL for the server's default user. */
    char *password;
    char *credentials_path; /* This is the file that was read, or NULL if none was. */
} PgClickhouseAccess;

/*
 * Fills in `access`, which the caller must clear even after a failure. `url` has the form
 * http[s]://HOST[:PORT][/PATH][?database=NAME&cluster=NAME]. The file at `credentials_path` holds
 * USER:PASSWORD. If that path is NULL, $XDG_CONFIG_HOME/pagein/clickhouse is read if it exists. The
 * function fails if the URL or the file is malformed, or if the file cannot be read.
 */
gboolean pg_clickhouse_access_read(PgClickhouseAccess *access, const char *url,
                                   const char *credentials_path, GError **error);
void pg_clickhouse_access_clear(PgClickhouseAccess *access);
