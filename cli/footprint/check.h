/* Tries a bundle: runs a command in it alone, with bubblewrap, and then outside it. */
#pragma once

#include "lib/bundle/bundle.h"

/*
 * Runs the command in the bundle and outside it, both times in `directory` and with no input. It
 * prints the verdict and the files that the bundle lacks. Returns 0 if the two runs have the same
 * output and status, and 1 if they differ or the check fails. If a signal interrupts the check, it
 * returns minus that signal.
 */
int cli_footprint_check(const PgBundle *bundle, const char *directory, GStrv command, gboolean json,
                        GError **error);

/* ---- Shared with the check of a server ---- */

/* Makes a private temporary folder, and returns its absolute path as a new string, or NULL. */
char *cli_check_make_scratch(GError **error);

/* Writes the bundle as the new folder `root`. */
gboolean cli_check_write_copy(const PgBundle *bundle, const char *root, GError **error);

/* Returns the new footprint of a recording, or NULL if that cannot be read. */
PgFootprint *cli_check_read_uses(const char *recording, GError **error);
