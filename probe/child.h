/* The command that the probe runs: forked early, so that it inherits nothing of the probe's. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    int socket; /* to the child, until it has exec'd */
    const char *name;
} ProbeChild;

/* What a shell exits with for a command that it cannot run, having said why; 0 if it seems fine. */
int probe_child_check(const char *name);

/*
 * The child waits for one of the two functions below. With `keeps_off_stdout`, its standard output
 * is our standard error.
 */
gboolean probe_child_fork(ProbeChild *child, const char *const *command, gboolean keeps_off_stdout,
                          GError **error);

/* Lets it exec. If that fails, says why; the child then exits with 126 or 127. */
void probe_child_release(ProbeChild *child);

/* Ends and reaps a child that was not released. */
void probe_child_cancel(ProbeChild *child);
