/* A client's TLS 1.3 session on a socket that does not block. It raises no SIGPIPE. */
#pragma once

#include "lib/net/key.h"

typedef struct PgTls PgTls;

/* Takes `fd`, even on failure. The caller decides whom to trust, from the `pin` that this gives. */
PgTls *pg_tls_connect(int fd, gint64 deadline_us, const GPollFD *cancel, uint8_t pin[PG_KEY_BYTES],
                      GError **error);
void pg_tls_free(PgTls *tls);

/* Each returns the bytes moved, or -1 on failure. After 0, wait for pg_tls_poll() and repeat. */
gssize pg_tls_read(PgTls *tls, void *data, size_t size_bytes, GError **error);
gssize pg_tls_write(PgTls *tls, const void *data, size_t size_bytes, GError **error);

/* What the latest call that moved nothing waits for. */
GPollFD pg_tls_poll(const PgTls *tls);
