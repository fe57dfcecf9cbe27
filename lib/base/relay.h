/*
 * A program of ours that runs a command stands between that command and whoever started it. A relay
 * passes signals on to the command, and the program then ends in the way that the command ended.
 */
#pragma once

#include <glib.h>
#include <signal.h>

typedef struct {
    int fd;                    /* This descriptor is readable while a signal is pending. */
    int interruption;          /* This is the last signal that asked us to end, or 0. */
    gboolean was_told_to_stop; /* This is set if the last job-control signal was not SIGCONT. */
    /*
     * This optional callback tells whether a process other than the child is part of the command.
     */
    gboolean (*is_of_command)(pid_t pid, void *data);
    void *data;

    sigset_t held;
    sigset_t original;
    sighandler_t on_child;
} PgRelay;

/*
 * Starts to hold back signals. With `has_command`, the relay holds those that a command is likely
 * to be sent. Without it, the relay holds only those that ask a program to end. Call this before
 * any child or thread is started.
 */
void pg_relay_begin(PgRelay *relay, gboolean has_command);

/* Holds back one more signal, such as SIGTSTP. */
void pg_relay_hold(PgRelay *relay, int number);

/* Drops the pending signals, and restores the signal settings from before the relay began. */
void pg_relay_end(PgRelay *relay);

/* Restores the signal settings from before the relay began, in a child that is about to exec. */
void pg_relay_leave(const PgRelay *relay);

/*
 * Takes the pending signals, and sends `child` each one that it did not receive itself. Nothing is
 * sent if `child` is 0. Returns whether any of the signals would have ended a program that does not
 * handle it.
 */
gboolean pg_relay_pass_on(PgRelay *relay, pid_t child);

/* Decodes a status from waitpid(). Returns the exit status, or minus the fatal signal. */
int pg_command_status(int wait_status);

/*
 * This is the last call that main() makes. If `status` is minus a signal, the process dies by that
 * signal, because a shell stops a loop only if its child died by SIGINT. It leaves no core file.
 * For any other status, or if the signal cannot end this process, this returns the status to exit
 * with.
 */
int pg_command_end(int status);
