/* Runs the programs of a relink. None writes to standard output, which is for the results. */
#pragma once

#include <glib.h>
#include <signal.h>

/* Comes first. Holds back the signals that would end pagein; a step that meets one fails. */
void cli_spawn_hold_signals(sigset_t *before);

/* Fails, naming `what` it was, unless the command exits with 0. Its output goes to stderr. */
gboolean cli_spawn_step(const char *what, GStrv words, GError **error);

/* Fails only if it cannot be started, or is interrupted. Its output is dropped. `folder` may be
 * NULL. */
gboolean cli_spawn_quietly(GStrv words, const char *folder, int *wait_status, GError **error);
