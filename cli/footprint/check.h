/* Tries a bundle: runs a command in it alone, with bubblewrap, and then outside it. */
#pragma once

#include "lib/bundle/bundle.h"

/*
 * Both runs start in `directory`, and have no input. Prints the verdict and the files that the
 * bundle lacks. Returns 0 if output and status are the same, and otherwise 1.
 */
int cli_footprint_check(const PgBundle *bundle, const char *directory, GStrv command, gboolean json,
                        GError **error);
