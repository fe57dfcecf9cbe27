/* Tries the bundle of a server with a client, and says what went wrong. */
#pragma once

#include "cli/footprint/trial.h"

/*
 * Runs the server as an engine would run the image, and prints the verdict. `command` takes the
 * place of the image's own unless it is NULL or empty. Returns 0 if the server answered the client
 * and then stopped, and 1 if it did not or the check fails. If a signal interrupts the check, it
 * returns minus that signal.
 */
int cli_footprint_check_server(const PgBundle *bundle, const PgImageSettings *settings,
                               GStrv command, CliClientPlan client, gboolean json, GError **error);
