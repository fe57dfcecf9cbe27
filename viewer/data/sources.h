/* What users open: the meaning of what they type, and a list of what they opened lately. */
#pragma once

#include <glib.h>

/* The SOURCE for a file, a URL or a HOST[:PORT], as a new string. An existing file comes first. */
char *source_of_argument(const char *argument, GError **error);

/* The HOST:PORT of a URL, as a new string; NULL for anything else. */
char *source_host(const char *source);

typedef struct {
    char *source;   /* an absolute path, or the URL of a collector's last run */
    char *key_file; /* or NULL */
} Recent;

/* Recent, newest first. Empty if the list is missing or unreadable. */
GArray *recents_load(void);

/* Puts a source first. The list is a convenience, so a failure to save it is not reported. */
void recents_add(const char *source, const char *key_file);
