#include "stream/command_signals.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

sigset_t pg_command_signals(void)
{
    const int numbers[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,  SIGABRT, SIGTERM,
                           SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPWR};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&signals, numbers[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&signals, number);
    return signals;
}

gboolean pg_command_missed_signal(int number, int code, gboolean is_from_command)
{
    if (number == SIGCHLD)
        return FALSE;
    if (code != SI_KERNEL)
        return !is_from_command;
    /* A hang-up goes to the session's leader alone. An alarm survives exec, but not fork. */
    return number == SIGALRM || (number == SIGHUP && getsid(0) == getpid());
}

int pg_command_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? -WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int pg_command_end(int status)
{
    if (status >= 0)
        return status;
    int number = -status;
    /* Unlike RLIMIT_CORE, this also holds where core files are piped to a program. */
    prctl(PR_SET_DUMPABLE, 0L);
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    kill(getpid(), number);
    /* The first process of a pid namespace is immune to its own signals. */
    return 128 + number;
}
