/* For a subcommand that waits for the user's command, and passes signals on to it. */
#pragma once

#include "stream/command_signals.h"

typedef struct {
    sigset_t held; /* SIGCHLD, and those to pass on */
    sigset_t original;
    sighandler_t on_child;
    int interruption; /* the last signal that asked us to end during a wait, or 0 */
} CliSignals;

/* Blocks the signals. Call it before the fork. */
CliSignals cli_signals_hold(void);

/* Puts the signals back as they were. The child calls it before its exec. */
void cli_signals_restore(const CliSignals *signals);

/* Passes signals on until the child has ended, and returns its status from waitpid(). */
int cli_signals_wait(CliSignals *signals, pid_t child);
