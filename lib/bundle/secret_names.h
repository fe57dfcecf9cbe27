/* Tells likely secrets by where they lie and what they are called. */
#pragma once

#include <glib.h>

/* A folder, wherever it lies, and the paths below it that are secrets. A star matches slashes. */
typedef struct {
    const char *folder; /* begins and ends with a slash; NULL in the last row */
    const char *glob;
} PgSecretPlace;

extern const PgSecretPlace PG_SECRET_PLACES[];

/* `path` begins with a slash. */
gboolean pg_path_is_secret(const char *path);

/* Whether the name marks a file that is made to be shared, as .env.example and id_rsa.pub do. */
gboolean pg_path_is_public(const char *path);

/* Whether the value of an option, given as "--NAME=VALUE", is the file of a secret. */
gboolean pg_option_names_secret(const char *option);
