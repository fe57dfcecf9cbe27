/* Parses a collector's address as users write it: HOST[:PORT], or pagein://HOST[:PORT]/RUN. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define PG_URL_SCHEME "pagein://"

typedef struct {
    char host[256]; /* a name, or an address without brackets */
    uint16_t port;
    char text[272]; /* HOST:PORT, for messages and URLs */
} PgAddress;

/*
 * Parses HOST[:PORT], or fails with a usage error. HOST is a name, an IPv4 address or an IPv6
 * address. An IPv6 address needs brackets if a port follows it.
 */
gboolean pg_address_parse(const char *text, PgAddress *address, GError **error);

/*
 * Parses HOST[:PORT] as an address to listen on, or fails with a usage error. The port may be 0. A
 * port without a host means the loopback address.
 */
gboolean pg_address_parse_listener(const char *text, PgAddress *address, GError **error);

gboolean pg_is_url(const char *name);

/*
 * These two parse a whole URL, and its RUN part alone. They set `*run` to 0 for `last`. They fail
 * with a usage error if the text is malformed.
 */
gboolean pg_url_parse(const char *url, PgAddress *address, uint64_t *run, GError **error);
gboolean pg_run_parse(const char *text, uint64_t *run, GError **error);

/* Returns the URL of a run, as a new string. A `run` of 0 is spelled `last`. */
char *pg_url_new(const PgAddress *address, uint64_t run);
