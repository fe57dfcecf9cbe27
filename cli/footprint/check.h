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
