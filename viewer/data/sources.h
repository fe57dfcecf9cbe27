/* What users open: the meaning of what they type, and a list of what they opened lately. */
#pragma once

#include <glib.h>

/*
 * Returns the SOURCE for a file, a URL or a HOST[:PORT] as a new string, or NULL if the argument is
 * malformed. An argument that names an existing file is taken as a file, and not as a host.
 */
char *source_of_argument(const char *argument, GError **error);

/* Returns the HOST:PORT of a URL as a new string, or NULL if `source` is not a valid URL. */
char *source_host(const char *source);

typedef struct {
    char *source;   /* This is an absolute path, or the URL of a collector's last run. */
    char *key_file; /* This is NULL if no key file was named. */
} Recent;

/* Returns a new array of Recent, newest first. It is empty if the list cannot be read. */
GArray *recents_load(void);

/* Puts a source first in the list. That is a convenience, so a failure to save is not reported. */
void recents_add(const char *source, const char *key_file);
