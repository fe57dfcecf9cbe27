/* Where this installation keeps the Valgrind tool. */
#pragma once

#include <glib.h>

/* The folder, as a new string; NULL if the tool is not installed. */
char *cli_find_valgrind_lib(GError **error);

/* The Valgrind that the tool in `folder` was built for, as a new string. */
char *cli_find_valgrind(const char *folder);
