#include "lib/base/relay.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* A signal that is held back arrives even if it is ignored, as SIGHUP is under nohup. */
static gboolean is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void pg_relay_begin(PgRelay *relay, gboolean has_command)
{
    const int numbers[] = {SIGCHLD, SIGHUP,  SIGQUIT,  SIGABRT, SIGUSR1,
                           SIGUSR2, SIGALRM, SIGWINCH, SIGPWR};
    /* If SIGCHLD stayed ignored, a child would leave no status. */
    *relay = (PgRelay){.fd = -1, .on_child = signal(SIGCHLD, SIG_DFL)};
    sigprocmask(SIG_BLOCK, NULL, &relay->original);
    sigemptyset(&relay->held);
    for (size_t i = 0; has_command && i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&relay->held, numbers[i]);
    for (int number = SIGRTMIN; has_command && number <= SIGRTMAX; number++)
        sigaddset(&relay->held, number);
    if (!is_ignored(SIGHUP))
        sigaddset(&relay->held, SIGHUP);
    sigaddset(&relay->held, SIGINT);
    pg_relay_hold(relay, SIGTERM);
}

void pg_relay_hold(PgRelay *relay, int number)
{
    sigaddset(&relay->held, number);
    sigprocmask(SIG_BLOCK, &relay->held, NULL);
    relay->fd = signalfd(relay->fd, &relay->held, SFD_NONBLOCK | SFD_CLOEXEC);
}

void pg_relay_leave(const PgRelay *relay)
{
    signal(SIGCHLD, relay->on_child);
    sigprocmask(SIG_SETMASK, &relay->original, NULL);
}

void pg_relay_end(PgRelay *relay)
{
    relay->is_of_command = NULL;
    pg_relay_pass_on(relay, 0);
    close(relay->fd);
    pg_relay_leave(relay);
}

/* A terminal sends a signal to the whole group, and the command knows of one that it sent itself.
 */
static gboolean reached_only_us(const PgRelay *relay, const struct signalfd_siginfo *info,
                                pid_t child)
{
    pid_t sender = (pid_t)info->ssi_pid;
    if (info->ssi_code != SI_KERNEL)
        return sender != child &&
               !(relay->is_of_command && relay->is_of_command(sender, relay->data));
    /* A hang-up goes to the session's leader alone. An alarm survives exec, but not fork. */
    return info->ssi_signo == SIGALRM || (info->ssi_signo == SIGHUP && getsid(0) == getpid());
}

gboolean pg_relay_pass_on(PgRelay *relay, pid_t child)
{
    gboolean would_end = FALSE;
    for (struct signalfd_siginfo info; read(relay->fd, &info, sizeof info) > 0;) {
        int number = (int)info.ssi_signo;
        if (number == SIGCHLD || number == SIGPIPE)
            continue;
        if (number == SIGCONT || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
            relay->was_told_to_stop = number != SIGCONT;
        else
            would_end |= number != SIGWINCH;
        if ((number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
            !is_ignored(number))
            relay->interruption = number;
        if (child && reached_only_us(relay, &info, child))
            kill(child, number);
    }
    return would_end;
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
