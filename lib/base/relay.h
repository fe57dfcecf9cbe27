/*
 * A program of ours that runs a command stands between that command and whoever started it. A relay
 * passes signals on to the command, and the program then ends in the way that the command ended.
 */
#pragma once

#include <glib.h>
#include <signal.h>

typedef struct {
    int fd;                    /* It is readable when a signal waits. */
    int interruption;          /* This is the last signal that asked us to end, or 0. */
    gboolean was_told_to_stop; /* The last signal of job control was not SIGCONT. */
    /* If it is set, it tells whether a process other than the child is part of the command. */
    gboolean (*is_of_command)(pid_t pid, void *data);
    void *data;

    sigset_t held;
    sigset_t original;
    sighandler_t on_child;
} PgRelay;

/*
 * Holds back the signals that a command is likely to be sent, or without `has_command`, only those
 * that ask a program to end. Call it before any child or thread is started.
 */
void pg_relay_begin(PgRelay *relay, gboolean has_command);

/* Holds back one more signal, such as SIGTSTP. */
void pg_relay_hold(PgRelay *relay, int number);

/* Drops the signals that wait, and puts all back as they were. */
void pg_relay_end(PgRelay *relay);

/* Puts the signals back as they were, in a child that is about to exec. */
void pg_relay_leave(const PgRelay *relay);

/*
 * Takes the signals that wait, and passes on to `child`, unless that is 0, each one that did not
 * reach it too. Returns whether any would have ended a program that does not handle it.
 */
gboolean pg_relay_pass_on(PgRelay *relay, pid_t child);

/* Returns the exit status in a status from waitpid(), or minus the signal that ended the process.
 */
int pg_command_status(int wait_status);

/*
 * Is the last call of main(). If `status` is minus a signal, the process dies by that signal and
 * leaves no core file, because a shell stops a loop only if its child died by SIGINT. Otherwise,
 * or if the signal cannot end this process, the result is the status to exit with.
 */
int pg_command_end(int status);
