/* The keys that a collector admits. It holds their digests, and none of their secrets. */
#pragma once

#include "lib/net/key.h"

typedef struct PgKeyring PgKeyring;

typedef struct {
    char *name;
    PgRights rights;
    gint64 created_s; /* seconds since 1970 */
    uint8_t digest[PG_KEY_BYTES];
} PgKeyringEntry;

void pg_key_digest(const uint8_t *data, size_t size_bytes, uint8_t digest[PG_KEY_BYTES]);

/*
 * These two return new strings: the paths of the collector's own folder within `key_folder`, and of
 * the keyring in it. A `key_folder` of NULL means pg_key_folder().
 */
char *pg_keyring_folder(const char *key_folder);
char *pg_keyring_path(const char *key_folder);

/* Returns a descriptor that keeps other writers out until it is closed, or -1 on failure. */
int pg_keyring_lock(const char *key_folder, GError **error);

PgKeyring *pg_keyring_new(const uint8_t pin[PG_KEY_BYTES]);
PgKeyring *pg_keyring_load(const char *key_folder, GError **error);
void pg_keyring_free(PgKeyring *keyring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgKeyring, pg_keyring_free)

/* Replaces the keyring's file in one step. Fails if the file belongs to another user. */
gboolean pg_keyring_save(const PgKeyring *keyring, const char *key_folder, GError **error);

const uint8_t *pg_keyring_pin(const PgKeyring *keyring);

/* Returns the keyring's own array of PgKeyringEntry, oldest first. */
const GPtrArray *pg_keyring_entries(const PgKeyring *keyring);

/* Returns the rights of the secret that has this digest, or 0 if the keyring does not know it. */
PgRights pg_keyring_rights(const PgKeyring *keyring, const uint8_t digest[PG_KEY_BYTES]);

/*
 * Adds a new key to the keyring in memory, and writes the client's key file to `path`. Fails if
 * `name` is malformed or taken, or if the file cannot be created.
 */
gboolean pg_keyring_add(PgKeyring *keyring, const char *name, PgRights rights, const char *path,
                        GError **error);
gboolean pg_keyring_revoke(PgKeyring *keyring, const char *name, GError **error);
