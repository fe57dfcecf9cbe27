#include "signals.h"

#include <glib.h>

CliSignals cli_signals_hold(void)
{
    CliSignals signals;
    sigemptyset(&signals.held);
    const int relayed[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < G_N_ELEMENTS(relayed); i++)
        sigaddset(&signals.held, relayed[i]);
    sigprocmask(SIG_BLOCK, &signals.held, &signals.original);
    signals.on_child = signal(SIGCHLD, SIG_DFL); /* ignored, it would leave no status */
    return signals;
}

void cli_signals_restore(const CliSignals *signals)
{
    signal(SIGCHLD, signals->on_child);
    sigprocmask(SIG_SETMASK, &signals->original, NULL);
}
