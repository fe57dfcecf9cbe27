/* A client's key file, which both admits it to a collector and pins that collector. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define PG_KEY_VERSION 1
#define PG_KEY_BYTES 32 /* of a secret, and of a SHA-256 digest */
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

/* $XDG_CONFIG_HOME/pagein, as a new string. */
char *pg_key_folder(void);

gboolean pg_key_load(const char *path, PgKey *key, GError **error);

/* Creates `path`, private to its owner. Replaces no file. "-" is standard output. */
gboolean pg_key_save(const char *path, const PgKey *key, GError **error);

/*
 * The PgKey entries in pg_key_folder() that pin this collector. NULL unless they have `rights`
 * between them.
 */
GArray *pg_key_find(const uint8_t pin[PG_KEY_BYTES], PgRights rights, GError **error);

/* "send", "read" or "send and read". */
const char *pg_rights_name(PgRights rights);
