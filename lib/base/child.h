/* The one way to start a command, and to wait for it while its signals are relayed. */
#pragma once

#include <glib.h>
#include <sys/resource.h>

#include "lib/base/relay.h"

/* All but `command` may be left out. */
typedef struct {
    const char *const *command;
    PgRelay *relay; /* The child starts with the signals that were there before the relay. */
    const char *folder;
    /* These become its standard input, output and error. 0 leaves one as ours. */
    int fds[3];
    gboolean waits; /* It does not exec until pg_child_release(). */
    /* It is called in the child just before the exec, as to set its variables. */
    void (*prepare)(const void *data);
    const void *data;
} PgChildPlan;

/* In `fds`, this stands for /dev/null. */
#define PG_CHILD_NOTHING (-1)

typedef struct {
    pid_t pid;
    int wait_status;     /* It is as from waitpid(), and -1 until the child has ended. */
    struct rusage usage; /* This is what it used, once it has ended. */

    const char *name;
    PgRelay *relay;
    int socket;
} PgChild;

/* It uses fork(), since a child that shared our memory would inherit our peak resident size. */
gboolean pg_child_start(PgChild *child, const PgChildPlan *plan, GError **error);

void pg_child_release(const PgChild *child);

/* Kills and reaps a child that is not to run after all. */
void pg_child_cancel(PgChild *child);

/* Passes on the signals that wait, and tells whether the child still runs. It never waits. */
gboolean pg_child_runs(PgChild *child);

/* Waits for the end, unless that has come. Fails if the command could not be run at all. */
gboolean pg_child_finish(PgChild *child, GError **error);

/* Starts a child, and finishes it. */
gboolean pg_child_run(PgChild *child, const PgChildPlan *plan, GError **error);

/* Returns 0 if a command seems to be there, and otherwise does as pg_command_refuse(). */
int pg_command_check(const char *name);

/* Says why a command cannot be run, given the errno, and returns a shell's exit status for that. */
int pg_command_refuse(const char *name, int cause);
