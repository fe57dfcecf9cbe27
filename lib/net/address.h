/* Where a collector is, as users write it: HOST[:PORT] and pagein://HOST[:PORT]/RUN. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define PG_URL_SCHEME "pagein://"

typedef struct {
    char host[256]; /* a name, or an address without brackets */
    uint16_t port;
    char text[272]; /* HOST:PORT, for messages and URLs */
} PgAddress;

/* Takes a name, an IPv4 address or an IPv6 one, which needs brackets before a port. */
gboolean pg_address_parse(const char *text, PgAddress *address, GError **error);

/* The same, but the port may be 0, and a port alone means loopback. */
gboolean pg_address_parse_listener(const char *text, PgAddress *address, GError **error);

gboolean pg_is_url(const char *name);

/* `run` is 0 for `last`. */
gboolean pg_url_parse(const char *url, PgAddress *address, uint64_t *run, GError **error);
gboolean pg_run_parse(const char *text, uint64_t *run, GError **error);
char *pg_url_new(const PgAddress *address, uint64_t run);
