/* Decides who gets in: holds the identity and the keyring, and makes both on the first start. */
#pragma once

#include <openssl/ssl.h>

#include "lib/net/key.h"

typedef struct Gate Gate;

/*
 * Returns a new gate, or NULL if the identity or the keys cannot be read or made. `key_folder` may
 * be NULL, for the default. An `insecure` gate lets anyone do anything.
 */
Gate *gate_new(const char *key_folder, gboolean insecure, GError **error);
void gate_free(Gate *gate);

/* Tells the operator what keys there are, and how to hand them out. */
void gate_announce(const Gate *gate);

SSL_CTX *gate_tls(const Gate *gate);

/* Reads the keyring again if its file has changed. */
void gate_refresh(Gate *gate);

/*
 * Returns all the rights that the secrets with these digests have between them. Each digest has
 * PG_KEY_BYTES.
 */
PgRights gate_rights(const Gate *gate, const GByteArray *digests);
