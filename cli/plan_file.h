/* Tells a prefetch plan from other files. */
#pragma once

#include <glib.h>

/* Tells whether `path` is a regular file that begins as a plan does. */
gboolean cli_is_plan_file(const char *path);
