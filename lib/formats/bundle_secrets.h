/* Guesses which files a bundle should not carry around. docs/bundles.md lists the rules. */
#pragma once

#include <glib.h>

gboolean pg_path_is_secret(const char *path);

/* Whether the file is a private key in DER, or text whose first 64 KiB hold one. */
gboolean pg_content_is_secret(int fd);
