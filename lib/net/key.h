/* A client's key file, which both admits it to a collector and pins that collector. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define PG_KEY_VERSION 1
#define PG_KEY_BYTES 32 /* the size of a secret, and of a SHA-256 digest */
#define PG_MAX_SECRETS 16

typedef enum {
    PG_MAY_SEND = 1,
    PG_MAY_READ = 2,
    PG_MAY_REMOVE = PG_MAY_SEND | PG_MAY_READ,
} PgRights;

typedef struct {
    PgRights rights;
    uint8_t pin[PG_KEY_BYTES]; /* the digest of the collector's certificate */
    uint8_t secret[PG_KEY_BYTES];
} PgKey;

/* Returns the path $XDG_CONFIG_HOME/pagein, as a new string. */
char *pg_key_folder(void);

gboolean pg_key_load(const char *path, PgKey *key, GError **error);

/*
 * Writes a key to a new file that is private to its owner. Fails if `path` exists already. A `path`
 * of "-" means standard output.
 */
gboolean pg_key_save(const char *path, const PgKey *key, GError **error);

/*
 * Returns a new array of the PgKey entries in pg_key_folder() that hold this `pin` and have any of
 * `rights`. Returns NULL and sets `error` unless those keys have all of `rights` between them.
 */
GArray *pg_key_find(const uint8_t pin[PG_KEY_BYTES], PgRights rights, GError **error);

/* Returns the rights in words: "send", "read", "send and read" or "do nothing". */
const char *pg_rights_name(PgRights rights);
