/* Runs the programs of a relink. None writes to standard output, which is for the results. */
#pragma once

#include <glib.h>
#include <signal.h>

/*
 * The steps lie between these two, while the original binary is away from its place. A signal that
 * asks pagein to end fails the step that it meets, and ends pagein only in cli_spawn_end().
 */
void cli_spawn_begin(void);
void cli_spawn_end(void);

/* Fails, naming `what` it was, unless the command exits with 0. Its output goes to stderr. */
gboolean cli_spawn_step(const char *what, GStrv words, GError **error);

/* Fails only if it cannot be started, or is interrupted. Its output is dropped. `folder` may be
 * NULL. */
gboolean cli_spawn_quietly(GStrv words, const char *folder, int *wait_status, GError **error);
