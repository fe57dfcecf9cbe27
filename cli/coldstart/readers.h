/*
 * `pagein prefetch run` reads its plan in an orphaned process, the reader. A run's figures must
 * include that process, and it must have ended before the next run. So this process adopts the
 * orphans of its commands, and tells the readers among them from daemons, which it never waits for.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* From now on, each orphan of a command becomes a child of this process. */
gboolean cli_adopt_orphans(GError **error);

/* Tells whether a process, which may be a zombie, is a reader that `command` has started. */
gboolean cli_is_reader(pid_t pid, GStrv command);

/* Returns a new set of the pids of the adopted readers that have not yet been reaped. */
GHashTable *cli_list_readers(GStrv command);

/* Returns once the reads that a reader has asked for are done, since it does not wait for them. */
void cli_await_plan(const char *path);

/*
 * Looks for a reader's words in a command's standard error. It fails if a plan could not be used.
 * Otherwise it adds a warning to `warnings`, an array of strings, unless that has one of its kind.
 */
gboolean cli_hear_readers(int messages_fd, GPtrArray *warnings, GError **error);
