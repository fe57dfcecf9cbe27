/* Recognises likely secrets by where they lie and what they are called. */
#pragma once

#include <glib.h>

/* A folder, wherever it lies, and the paths below it that are secrets. A star matches slashes. */
typedef struct {
    const char *folder; /* It begins and ends with a slash. It is NULL in the last row. */
    const char *glob;
} PgSecretPlace;

extern const PgSecretPlace PG_SECRET_PLACES[];

/* Tells whether a path's name or place marks it as a secret. `path` must begin with a slash. */
gboolean pg_path_is_secret(const char *path);

/*
 * Tells whether a name marks a file that is made to be shared, as .env.example and id_rsa.pub do.
 */
gboolean pg_path_is_public(const char *path);

/* Tells whether an option, given as "--NAME=VALUE", has the path of a secret as its value. */
gboolean pg_option_names_secret(const char *option);
