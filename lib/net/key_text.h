/* The syntax that a client's key file and a collector's keyring share. Both are GLib key files. */
#pragma once

#include "lib/net/key.h"

/*
 * Reads a key file, and checks the version in its `group`. It tolerates any line ends and a byte
 * order mark, as an editor may leave them. Returns a new GKeyFile, or NULL if the file is
 * unreadable, too long, damaged or too new. The error does not name the file.
 */
GKeyFile *pg_key_text_load(const char *path, const char *group, size_t limit_bytes, GError **error);

gboolean pg_key_text_get_bytes(GKeyFile *file, const char *group, const char *name,
                               uint8_t bytes[PG_KEY_BYTES], GError **error);
void pg_key_text_set_bytes(GKeyFile *file, const char *group, const char *name,
                           const uint8_t bytes[PG_KEY_BYTES]);

PgRights pg_key_text_get_rights(GKeyFile *file, const char *group);
void pg_key_text_set_rights(GKeyFile *file, const char *group, PgRights rights);
