/* Makes any bytes safe to show to people. */
#pragma once

#include <glib.h>

/* Returns a new UTF-8 string in which control characters and invalid bytes are spelled \xNN. */
char *pg_printable(const char *text);

/* Returns a new printable string that spells the command as one would type it into a shell. */
char *pg_printable_command(const char *const *words);

/* Returns a new, printable string with the last part of a path, or all of a name such as [heap]. */
char *pg_printable_basename(const char *path);
