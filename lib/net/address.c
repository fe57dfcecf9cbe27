#include "lib/net/address.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/recording/bounds.h"

static gboolean is_host(const char *host)
{
    if (strchr(host, ':')) {
        g_autofree char *without_zone = g_strndup(host, strcspn(host, "%"));
        return g_hostname_is_ip_address(without_zone);
    }
    for (const char *at = host; *at; at++)
        if (!g_ascii_isalnum(*at) && !strchr(".-_", *at))
            return FALSE;
    return *host != '\0';
}

static gboolean parse(const char *text, guint64 min_port, PgAddress *address, GError **error)
{
    g_autofree char *copy = g_strstrip(g_strdup(text));
    char *host = pg_is_url(copy) ? copy + strlen(PG_URL_SCHEME) : copy;
    if (g_str_has_suffix(host, "/"))
        host[strlen(host) - 1] = '\0';

    char *colon = strchr(host, ':');
    char *bracket = strchr(host, ']');
    if (*host == '[' && bracket && (bracket[1] == ':' || !bracket[1])) {
        host++;
        *bracket = '\0';
        colon = bracket[1] ? bracket + 1 : NULL;
    } else if (colon != strrchr(host, ':')) {
        colon = NULL;
    }
    if (colon)
        *colon = '\0';

    if (!is_host(host) || strlen(host) >= sizeof address->host)
        return pg_fail(error, PG_ERROR_USAGE,
                       "'%s' is not HOST[:PORT]; write a name, an IPv4 address or [IPv6]", text);
    guint64 port = PG_DEFAULT_PORT;
    if (colon && !g_ascii_string_to_unsigned(colon + 1, 10, min_port, UINT16_MAX, &port, NULL))
        return pg_fail(error, PG_ERROR_USAGE, "the port in '%s' is not a number from %d to %d",
                       text, (int)min_port, UINT16_MAX);
    g_strlcpy(address->host, host, sizeof address->host);
    address->port = port;
    g_snprintf(address->text, sizeof address->text, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host,
               address->port);
    return TRUE;
}

gboolean pg_address_parse(const char *text, PgAddress *address, GError **error)
{
    return parse(text, 1, address, error);
}

gboolean pg_address_parse_listener(const char *text, PgAddress *address, GError **error)
{
    const char *digits = text + (*text == ':');
    if (!*digits || digits[strspn(digits, "0123456789")])
        return parse(text, 0, address, error);
    g_autofree char *loopback = g_strconcat("127.0.0.1:", digits, NULL);
    return parse(loopback, 0, address, error);
}

gboolean pg_is_url(const char *name)
{
    return g_ascii_strncasecmp(name, PG_URL_SCHEME, strlen(PG_URL_SCHEME)) == 0;
}

gboolean pg_run_parse(const char *text, uint64_t *run, GError **error)
{
    guint64 number = 0;
    if (g_ascii_strcasecmp(text, "last") != 0 &&
        !g_ascii_string_to_unsigned(text, 10, 1, INT64_MAX, &number, NULL))
        return pg_fail(error, PG_ERROR_USAGE,
                       "'%s' is not a run; write a number from `pagein runs`, or `last`", text);
    *run = number;
    return TRUE;
}

gboolean pg_url_parse(const char *url, PgAddress *address, uint64_t *run, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(pg_is_url(url) ? url + strlen(PG_URL_SCHEME) : "", "/", 3);
    if (!parts[0] || !parts[1] || !*parts[1] || (parts[2] && *parts[2]))
        return pg_fail(error, PG_ERROR_USAGE,
                       "'%s' is not pagein://HOST[:PORT]/RUN, where RUN is a number or `last`",
                       url);
    return pg_address_parse(parts[0], address, error) && pg_run_parse(parts[1], run, error);
}

char *pg_url_new(const PgAddress *address, uint64_t run)
{
    return run ? g_strdup_printf(PG_URL_SCHEME "%s/%" PRIu64, address->text, run)
               : g_strdup_printf(PG_URL_SCHEME "%s/last", address->text);
}
