/*
 * A program of ours that runs the user's command stands between that command and whoever started
 * it. It passes signals on to the command, and it ends in the way that the command ended.
 */
#pragma once

#include <glib.h>
#include <signal.h>

/* Returns SIGCHLD and the signals that are passed on. The caller blocks them and waits for them. */
sigset_t pg_command_signals(void);

/*
 * Tells whether a signal that we received must be passed on, given its `si_code`. That is not so
 * if a terminal sent it to the whole group, or if the command itself sent it.
 */
gboolean pg_command_missed_signal(int number, int code, gboolean is_from_command);

/* Returns the exit status in a status from waitpid(), or minus the signal that ended the process.
 */
int pg_command_status(int wait_status);

/*
 * Is the last call of main(). If `status` is minus a signal, the process dies by that signal and
 * leaves no core file, because a shell stops a loop only if its child died by SIGINT. Otherwise,
 * or if the signal cannot end this process, the result is the status to exit with.
 */
int pg_command_end(int status);
