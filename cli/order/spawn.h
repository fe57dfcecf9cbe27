/* Runs the programs of a relink. None writes to standard output, which is for the results. */
#pragma once

#include <glib.h>
#include <signal.h>

/*
 * Every step must run between these two calls, which span the time that the original binary is away
 * from its place. A signal that asks pagein to end fails the current step. It ends pagein only in
 * cli_spawn_end().
 */
void cli_spawn_begin(void);
void cli_spawn_end(void);

/*
 * Runs a command with its output sent to stderr. Unless the command exits with 0, it fails with an
 * error that calls the step `what`.
 */
gboolean cli_spawn_step(const char *what, GStrv words, GError **error);

/*
 * Runs a command in `folder`, or here if that is NULL, and drops its standard output. It fails only
 * if the command cannot be started or is interrupted.
 */
gboolean cli_spawn_quietly(GStrv words, const char *folder, int *wait_status, GError **error);
