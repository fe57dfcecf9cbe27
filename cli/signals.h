/* For a subcommand that waits for the user's command, and passes signals on to it. */
#pragma once

#include <signal.h>

typedef struct {
    sigset_t held; /* SIGCHLD, and those to pass on */
    sigset_t original;
    sighandler_t on_child;
} CliSignals;

/* Blocks them, before the fork. */
CliSignals cli_signals_hold(void);

/* In the child, before its exec. */
void cli_signals_restore(const CliSignals *signals);
