/* A client's TLS 1.3 session on a socket that does not block. It raises no SIGPIPE. */
#pragma once

#include "lib/net/key.h"

typedef struct PgTls PgTls;

/*
 * Shakes hands over `fd`, and returns a new session, or NULL on failure. This takes ownership of
 * `fd`, even on failure. It sets `pin` to the digest of the server's certificate, from which the
 * caller must decide whether to trust the server.
 */
PgTls *pg_tls_connect(int fd, gint64 deadline_us, const GPollFD *cancel, uint8_t pin[PG_KEY_BYTES],
                      GError **error);
void pg_tls_free(PgTls *tls);

/*
 * Each of these two returns the number of bytes that it moved, or -1 on failure. After a result of
 * 0, wait for what pg_tls_poll() gives, and repeat the call.
 */
gssize pg_tls_read(PgTls *tls, void *data, size_t size_bytes, GError **error);
gssize pg_tls_write(PgTls *tls, const void *data, size_t size_bytes, GError **error);

/* Returns the descriptor and event to wait for, after a read or a write has moved nothing. */
GPollFD pg_tls_poll(const PgTls *tls);
