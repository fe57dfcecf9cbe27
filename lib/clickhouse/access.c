#include "lib/clickhouse/access.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/error.h"

#define DEFAULT_NAME "pagein"
#define MAX_CREDENTIALS_BYTES 4096
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static gboolean read_url_options(PgClickhouseAccess *access, const char *query, GError **error)
{
    g_auto(GStrv) options = g_strsplit(query ? query : "", "&", -1);
    for (char **option = options; *option; option++) {
        char **name = g_str_has_prefix(*option, "database=")  ? &access->database
                      : g_str_has_prefix(*option, "cluster=") ? &access->cluster
                                                              : NULL;
        if (!name)
            return pg_fail(
                error, PG_ERROR_USAGE,
                "a ClickHouse URL takes only the options database=NAME and cluster=NAME; "
                "credentials belong in --clickhouse-credentials FILE");
        const char *value = strchr(*option, '=') + 1;
        if (!g_regex_match_simple("\\A[A-Za-z_][A-Za-z0-9_]*\\z", value, G_REGEX_RAW, 0))
            return pg_fail(error, PG_ERROR_USAGE,
                           "'%s' cannot name a database or a cluster; use letters, digits and _",
                           value);
        g_free(*name);
        *name = g_strdup(value);
        access->cluster_named |= name == &access->cluster;
    }
    return TRUE;
}

static gboolean read_url(PgClickhouseAccess *access, const char *url, GError **error)
{
    if (strchr(url, '@'))
        return pg_fail(error, PG_ERROR_USAGE,
                       "a password in ClickHouse's URL would show in `ps`; put USER:PASSWORD in a "
                       "file, and name that with --clickhouse-credentials");
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    if (!uri || !g_uri_get_host(uri) || !*g_uri_get_host(uri) ||
        !g_strv_contains((const char *const[]){"http", "https", NULL}, g_uri_get_scheme(uri)))
        return pg_fail(error, PG_ERROR_USAGE,
                       "'%.*s' is not a ClickHouse URL, such as http://HOST:8123 or "
                       "https://HOST:8443",
                       (int)strcspn(url, "?"), url);
    access->url = g_uri_to_string_partial(uri, G_URI_HIDE_QUERY | G_URI_HIDE_FRAGMENT);
    access->database = g_strdup(DEFAULT_NAME);
    access->cluster = g_strdup(DEFAULT_NAME);
    return read_url_options(access, g_uri_get_query(uri), error);
}

static gboolean read_credentials(PgClickhouseAccess *access, const char *path, GError **error)
{
    char bytes[MAX_CREDENTIALS_BYTES + 1] = {0};
    FILE *file = fopen(path, "re");
    size_t size_bytes = file ? fread(bytes, 1, MAX_CREDENTIALS_BYTES, file) : 0;
    int cause = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (cause)
        return pg_fail(error, PG_ERROR_IO, "cannot read ClickHouse's credentials from %s: %s", path,
                       g_strerror(cause));

    char *line = bytes;
    line += g_str_has_prefix(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    line += strspn(line, " \t\r\n");
    size_t length = strcspn(line, "\r\n");
    size_t user_length = strcspn(line, ":");
    if (size_bytes == MAX_CREDENTIALS_BYTES || !user_length || user_length >= length ||
        *g_strchug(line + length))
        return pg_fail(error, PG_ERROR_FORMAT, "%s must hold one line, USER:PASSWORD, in UTF-8",
                       path);
    access->user = g_strndup(line, user_length);
    access->password = g_strchomp(g_strndup(line + user_length + 1, length - user_length - 1));
    access->credentials_path = g_strdup(path);
    return TRUE;
}

gboolean pg_clickhouse_access_read(PgClickhouseAccess *access, const char *url,
                                   const char *credentials_path, GError **error)
{
    g_autofree char *usual = g_build_filename(g_get_user_config_dir(), "pagein/clickhouse", NULL);
    if (!credentials_path && g_file_test(usual, G_FILE_TEST_EXISTS))
        credentials_path = usual;
    return read_url(access, url, error) &&
           (!credentials_path || read_credentials(access, credentials_path, error));
}

void pg_clickhouse_access_clear(PgClickhouseAccess *access)
{
    g_free(access->url);
    g_free(access->database);
    g_free(access->cluster);
    g_free(access->user);
    g_free(access->password);
    g_free(access->credentials_path);
}
