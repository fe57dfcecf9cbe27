/* Recognises likely secrets by their content. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Tells whether the open file seems to hold a secret. Private keys are looked for in its first
 * `searched_bytes`. Its path and mode show whether it is a user's own or part of a package, whose
 * examples and tests are full of harmless passwords.
 */
gboolean pg_content_is_secret(int fd, const char *path, uint32_t mode, uint64_t searched_bytes);

/* Tells whether a short text has a password, a token or a key in it. */
gboolean pg_text_has_secret(const char *text);

/* Tells whether the words of a command have a password, a token or a key among them. */
gboolean pg_command_has_secret(char *const *words);
