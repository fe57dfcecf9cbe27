#include "signals.h"

#include <sys/wait.h>

CliSignals cli_signals_hold(void)
{
    CliSignals signals = {.held = pg_command_signals()};
    sigprocmask(SIG_BLOCK, &signals.held, &signals.original);
    signals.on_child = signal(SIGCHLD, SIG_DFL); /* ignored, it would leave no status */
    return signals;
}

void cli_signals_restore(const CliSignals *signals)
{
    signal(SIGCHLD, signals->on_child);
    sigprocmask(SIG_SETMASK, &signals->original, NULL);
}

/* A blocked signal arrives even if it is ignored, as SIGHUP is under nohup. */
static gboolean asks_to_end(int number)
{
    struct sigaction action;
    return (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
           sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
}

int cli_signals_wait(CliSignals *signals, pid_t child)
{
    int status = 0;
    for (gboolean is_running = TRUE;;) {
        is_running = is_running && waitpid(child, &status, WNOHANG) == 0;
        /* A terminal's signal may have ended the child before we have seen our own copy of it. */
        siginfo_t info;
        int number = sigtimedwait(&signals->held, &info, is_running ? NULL : &(struct timespec){0});
        if (number < 0 && !is_running)
            return status;
        if (asks_to_end(number))
            signals->interruption = number;
        if (number > 0 && is_running &&
            pg_command_missed_signal(number, info.si_code, info.si_pid == child))
            kill(child, number);
    }
}
