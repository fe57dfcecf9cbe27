/* The collector's certificate and private key, which its clients' key files pin. */
#pragma once

#include <openssl/ssl.h>

#include "lib/net/key.h"

/* Makes a new identity, and writes it to `path`. */
gboolean identity_create(const char *path, GError **error);

/*
 * Returns a new context for TLS 1.3 servers with the identity in `path`, and puts the certificate's
 * SHA-256 digest in `pin`. Returns NULL if the identity cannot be read.
 */
SSL_CTX *identity_load(const char *path, uint8_t pin[PG_KEY_BYTES], GError **error);
