/* The keys that a collector admits. It holds their digests, and none of their secrets. */
#pragma once

#include "lib/net/key.h"

typedef struct PgKeyring PgKeyring;

typedef struct {
    char *name;
    PgRights rights;
    gint64 created_s; /* since 1970 */
    uint8_t digest[PG_KEY_BYTES];
} PgKeyringEntry;

void pg_key_digest(const uint8_t *data, size_t size_bytes, uint8_t digest[PG_KEY_BYTES]);

/* Where the collector's own files lie within a key folder, or within pg_key_folder() if NULL. */
char *pg_keyring_folder(const char *key_folder);
char *pg_keyring_path(const char *key_folder);

/* Keeps other writers out until the descriptor that it returns is closed. -1 on failure. */
int pg_keyring_lock(const char *key_folder, GError **error);

PgKeyring *pg_keyring_new(const uint8_t pin[PG_KEY_BYTES]);
PgKeyring *pg_keyring_load(const char *key_folder, GError **error);
void pg_keyring_free(PgKeyring *keyring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgKeyring, pg_keyring_free)

/* Replaces the file in one step. */
gboolean pg_keyring_save(const PgKeyring *keyring, const char *key_folder, GError **error);

const uint8_t *pg_keyring_pin(const PgKeyring *keyring);

/* PgKeyringEntry, oldest first. */
const GPtrArray *pg_keyring_entries(const PgKeyring *keyring);

/* What the secret with this digest may do: 0 if it is not known. */
PgRights pg_keyring_rights(const PgKeyring *keyring, const uint8_t digest[PG_KEY_BYTES]);

/* Makes a new key, and writes the client's file to `path`. */
gboolean pg_keyring_add(PgKeyring *keyring, const char *name, PgRights rights, const char *path,
                        GError **error);
gboolean pg_keyring_revoke(PgKeyring *keyring, const char *name, GError **error);
