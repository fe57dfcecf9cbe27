/* Where this installation keeps the Valgrind tool. */
#pragma once

#include <glib.h>

/* Returns the tool's folder as a new string, or NULL if the tool is not installed. */
char *cli_find_valgrind_lib(GError **error);

/* Returns the path of the Valgrind that the tool in `folder` was built for, as a new string. */
char *cli_find_valgrind(const char *folder);
