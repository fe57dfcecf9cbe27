/* The one way to start a command, and to wait for it while its signals are relayed. */
#pragma once

#include <glib.h>
#include <sys/resource.h>

#include "lib/base/relay.h"

/* A plan says how to start a child. Every field but `command` may be left as zero. */
typedef struct {
    const char *const *command;
    /* If there is a relay, the child starts with the signal settings from before it began. */
    PgRelay *relay;
    const char *folder;
    /* These become the child's standard input, output and error. With 0, it inherits ours. */
    int fds[3];
    /* If this is set, the child does not exec until pg_child_release() is called. */
    gboolean waits;
    /* The child calls this just before the exec, for example to set environment variables. */
    void (*prepare)(const void *data);
    /*
     * If this is set, the child calls it in place of the exec, and exits with what it returns. The
     * command then only names the child in messages. No other thread may be running.
     */
    int (*work)(const void *data);
    const void *data;
} PgChildPlan;

/* In `fds`, this stands for /dev/null. */
#define PG_CHILD_NOTHING (-1)

typedef struct {
    pid_t pid;
    int wait_status;     /* The status from waitpid(), or -1 until the child has ended. */
    struct rusage usage; /* The resources that the child used, once it has ended. */

    const char *name;
    PgRelay *relay;
    int socket;
} PgChild;

/*
 * Starts a child, or returns FALSE if its folder cannot be entered or no process can be made. A
 * failed exec is reported later, by pg_child_finish(). This uses fork(), since a child that shared
 * our memory would inherit our peak resident size.
 */
gboolean pg_child_start(PgChild *child, const PgChildPlan *plan, GError **error);

void pg_child_release(const PgChild *child);

/* Kills and reaps a child that is not to run after all. */
void pg_child_cancel(PgChild *child);

/* Passes on any pending signals, and returns whether the child still runs. It never waits. */
gboolean pg_child_runs(PgChild *child);

/* Waits for the child to end, if it has not yet. Fails if the command could not be run at all. */
gboolean pg_child_finish(PgChild *child, GError **error);

/* Starts a child and waits for it to end. Fails if the command could not be started or run. */
gboolean pg_child_run(PgChild *child, const PgChildPlan *plan, GError **error);

/*
 * Returns 0 if the command `name` seems to exist and to be executable. Otherwise it prints the
 * reason, and returns the exit status that pg_command_refuse() gives.
 */
int pg_command_check(const char *name);

/*
 * Prints why a command cannot be run, given the errno in `cause`. Returns the exit status that a
 * shell gives in that case.
 */
int pg_command_refuse(const char *name, int cause);

/*
 * Returns the path of another part of this installation, as a new string. `relative` starts from
 * the installation's prefix, as in "bin/pagein-probe".
 */
char *pg_installed_path(const char *relative);
