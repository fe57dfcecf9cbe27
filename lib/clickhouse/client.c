#include "lib/clickhouse/client.h"

#include <curl/curl.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/base/library.h"

#define CONNECT_TIMEOUT_S 5L
#define MAX_ANSWER_BYTES (256u << 20)
#define MAX_QUOTED_BYTES 400
#define ADVICE_ON_PORT "the URL must name its HTTP port, usually 8123, or 8443 with https://"

// clang-format off
#define FUNCTIONS(X) \
    X(easy_cleanup) \
    X(easy_getinfo) \
    X(easy_init) \
    X(easy_perform) \
    X(easy_setopt) \
    X(easy_strerror) \
    X(slist_append) \
    X(slist_free_all)
// clang-format on
#define DECLARE(name) __typeof__(curl_##name) *(name);
#define IMPORT(name) {"curl_" #name, &libcurl.name},

static struct {
    FUNCTIONS(DECLARE)
} libcurl;

static const PgImport imports[] = {FUNCTIONS(IMPORT){0}};
static PgLibrary library = {.soname = "libcurl.so.4", .package = "libcurl4", .imports = imports};

struct PgClickhouse {
    PgClickhouseAccess access;
    CURL *curl;
    struct curl_slist *headers;
    const atomic_bool *cancelled;
    GString *request_url; /* This URL includes the settings. */
    GString *clause;      /* This is a SETTINGS clause with those settings, to end a SELECT. */
    GString *answer;
    char failure[CURL_ERROR_SIZE];
};

static size_t receive(char *bytes, size_t size G_GNUC_UNUSED, size_t count, void *data)
{
    GString *answer = data;
    if (answer->len + count > MAX_ANSWER_BYTES)
        return 0;
    g_string_append_len(answer, bytes, count);
    return count;
}

static int is_cancelled(void *data, curl_off_t to_receive G_GNUC_UNUSED,
                        curl_off_t received G_GNUC_UNUSED, curl_off_t to_send G_GNUC_UNUSED,
                        curl_off_t sent G_GNUC_UNUSED)
{
    const PgClickhouse *server = data;
    return server->cancelled && *server->cancelled;
}

PgClickhouse *pg_clickhouse_new(const char *url, const PgClickhouseOptions *options, GError **error)
{
    if (!pg_library_load(&library, error))
        return NULL;
    g_autoptr(PgClickhouse) server = g_new0(PgClickhouse, 1);
    server->request_url = g_string_new(NULL);
    server->clause = g_string_new(NULL);
    server->answer = g_string_new(NULL);
    server->cancelled = options->cancelled;
    if (!pg_clickhouse_access_read(&server->access, url, options->credentials_path, error))
        return NULL;
    /* Without wait_end_of_query, the server can send the status 200 and then fail. */
    g_string_printf(server->request_url, "%s?wait_end_of_query=1", server->access.url);
    CURL *curl = server->curl = libcurl.easy_init();
    if (!curl) {
        pg_fail(error, PG_ERROR_IO, "cannot start libcurl");
        return NULL;
    }
    server->headers = libcurl.slist_append(NULL, "Content-Type: application/octet-stream");
    server->headers = libcurl.slist_append(server->headers, "Expect:");
    libcurl.easy_setopt(curl, CURLOPT_HTTPHEADER, server->headers);
    libcurl.easy_setopt(curl, CURLOPT_USERAGENT, "pagein/" PAGEIN_VERSION);
    libcurl.easy_setopt(curl, CURLOPT_PROXY, "");
    libcurl.easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    /* On a connection that it has used before, libcurl repeats a request that gets no answer. */
    libcurl.easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    libcurl.easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    libcurl.easy_setopt(curl, CURLOPT_TIMEOUT, (long)options->timeout_s);
    libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, server->failure);
    libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, server->answer);
    libcurl.easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    libcurl.easy_setopt(curl, CURLOPT_XFERINFODATA, server);
    libcurl.easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (options->ca_path) {
        libcurl.easy_setopt(curl, CURLOPT_CAINFO, options->ca_path);
        libcurl.easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    if (server->access.user) {
        libcurl.easy_setopt(curl, CURLOPT_USERNAME, server->access.user);
        libcurl.easy_setopt(curl, CURLOPT_PASSWORD, server->access.password);
    }
    return g_steal_pointer(&server);
}

void pg_clickhouse_free(PgClickhouse *server)
{
    libcurl.easy_cleanup(server->curl);
    libcurl.slist_free_all(server->headers);
    g_string_free(server->request_url, TRUE);
    g_string_free(server->clause, TRUE);
    g_string_free(server->answer, TRUE);
    pg_clickhouse_access_clear(&server->access);
    g_free(server);
}

const PgClickhouseAccess *pg_clickhouse_access(const PgClickhouse *server)
{
    return &server->access;
}

void pg_clickhouse_set(PgClickhouse *server, const char *name, const char *value)
{
    g_string_append_uri_escaped(g_string_append_c(server->request_url, '&'), name, NULL, FALSE);
    g_string_append_uri_escaped(g_string_append_c(server->request_url, '='), value, NULL, FALSE);
    /*
     * A server passes a setting from the URL on to other shards only if it differs from the
     * server's own value. So each SELECT also names the settings in a clause.
     */
    g_string_append_printf(server->clause, g_ascii_isdigit(*value) ? "%s %s = %s" : "%s %s = '%s'",
                           server->clause->len ? "," : " SETTINGS", name, value);
}

static gboolean fail_to_reach(const PgClickhouse *server, CURLcode code, GError **error)
{
    const char *url = server->access.url;
    long cause = 0;
    libcurl.easy_getinfo(server->curl, CURLINFO_OS_ERRNO, &cause);
    switch (code) {
    case CURLE_ABORTED_BY_CALLBACK:
        return pg_fail(error, PG_ERROR_CANCELLED, "the request to %s was cancelled", url);
    case CURLE_WRITE_ERROR:
        return pg_fail(error, PG_ERROR_LIMIT, "the answer from %s is over %u MiB; ask for less",
                       url, MAX_ANSWER_BYTES >> 20);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return pg_fail(error, PG_ERROR_REFUSED,
                       "cannot trust ClickHouse at %s: %s; name the certificate of its authority "
                       "with --clickhouse-ca",
                       url, server->failure);
    default:
        return pg_fail(error, PG_ERROR_NETWORK,
                       "cannot reach ClickHouse at %s: %s; it must be running, and " ADVICE_ON_PORT,
                       url, cause ? g_strerror(cause) : libcurl.easy_strerror(code));
    }
}

static gboolean fail_as_stranger(const PgClickhouse *server, long status, GError **error)
{
    return pg_fail(error, PG_ERROR_FORMAT,
                   "%s does not answer as ClickHouse does (HTTP status %ld); " ADVICE_ON_PORT,
                   server->access.url, status);
}

static gboolean fail_with_answer(const PgClickhouse *server, long status, GError **error)
{
    const PgClickhouseAccess *access = &server->access;
    char *text = server->answer->str;
    /* 516 is AUTHENTICATION_FAILED, whose HTTP status differs between versions. */
    gboolean is_unknown = status == 401 || g_str_has_prefix(text, "Code: 516");
    if (is_unknown && access->user)
        return pg_fail(error, PG_ERROR_REFUSED,
                       "ClickHouse at %s refused the user '%s' or the password; correct %s",
                       access->url, access->user, access->credentials_path);
    if (is_unknown)
        return pg_fail(error, PG_ERROR_REFUSED,
                       "ClickHouse at %s wants a password; put USER:PASSWORD in a file, and name "
                       "that with --clickhouse-credentials",
                       access->url);
    if (!g_str_has_prefix(text, "Code: "))
        return fail_as_stranger(server, status, error);
    char *trace = strstr(text, "Stack trace");
    if (trace)
        *trace = 0;
    return pg_fail(error, PG_ERROR_REFUSED, "ClickHouse at %s says: %.*s", access->url,
                   MAX_QUOTED_BYTES, g_strchomp(g_strdelimit(text, "\n", ' ')));
}

/*
 * Sends one request. If there are `rows`, they are its body, and the statement goes into the URL.
 * Otherwise the statement is the body.
 */
static gboolean post(PgClickhouse *server, const char *sql, const GString *rows, GError **error)
{
    g_autoptr(GString) statement = g_string_new(sql);
    g_string_replace(statement, "{db}", server->access.database, 0);
    g_autoptr(GString) url = g_string_new(server->request_url->str);
    if (rows)
        g_string_append_uri_escaped(g_string_append(url, "&query="), statement->str, NULL, FALSE);
    const GString *body = rows ? rows : statement;
    libcurl.easy_setopt(server->curl, CURLOPT_URL, url->str);
    libcurl.easy_setopt(server->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
    libcurl.easy_setopt(server->curl, CURLOPT_POSTFIELDS, body->str);
    g_string_truncate(server->answer, 0);
    CURLcode code = libcurl.easy_perform(server->curl);
    if (code != CURLE_OK)
        return fail_to_reach(server, code, error);
    long status = 0;
    libcurl.easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &status);
    return status == 200 || fail_with_answer(server, status, error);
}

GPtrArray *pg_clickhouse_select(PgClickhouse *server, const char *sql, guint column_count,
                                GError **error)
{
    g_autofree char *statement =
        g_strconcat(sql, server->clause->str, " FORMAT TabSeparated", NULL);
    if (!post(server, statement, NULL, error))
        return NULL;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (char *rest = server->answer->str; rest && *rest;) {
        char *line = strsep(&rest, "\n");
        GStrv fields = g_new0(char *, column_count + 1);
        g_ptr_array_add(rows, fields);
        for (guint i = 0; i < column_count && line; i++)
            fields[i] = g_strcompress(strsep(&line, "\t"));
        if (line || !rest || !fields[column_count - 1]) {
            fail_as_stranger(server, 200, error);
            return NULL;
        }
    }
    return g_steal_pointer(&rows);
}

gboolean pg_clickhouse_execute(PgClickhouse *server, const char *sql, GError **error)
{
    return post(server, sql, NULL, error) &&
           (!server->answer->len || fail_with_answer(server, 200, error));
}

gboolean pg_clickhouse_insert(PgClickhouse *server, const char *table, const char *format,
                              const GString *rows, GError **error)
{
    g_autofree char *sql = g_strdup_printf("INSERT INTO {db}.%s FORMAT %s", table, format);
    return !rows->len || (post(server, sql, rows, error) &&
                          (!server->answer->len || fail_with_answer(server, 200, error)));
}
