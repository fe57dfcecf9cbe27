/*
 * Reads a plan ahead while a command starts. This folder uses only libc, since loading more would
 * take longer than a warm start can spare.
 */
#pragma once

#include "lib/base/plan.h"

/*
 * Starts to read the plan in another process, and becomes `command`. It returns only if the command
 * cannot be run, with the status that a shell gives then. If `command` is empty, it waits until the
 * plan's ranges are in the page cache, and returns 0, or 1 if the plan cannot be read.
 */
int cli_prefetch_start(const char *plan_path, char *const *command);

/*
 * If `words` are "PLAN", "PLAN -- COMMAND..." or "-- COMMAND...", returns the command, which may be
 * empty. Returns NULL for any other words. The first word is the plan's path, or "--" for none.
 */
char *const *cli_prefetch_plain_command(char *const *words);

/* Prints "pagein: " and one line on stderr, with one write. */
void cli_prefetch_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
