#include "order_spawn.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stream/error.h"

#define FLAGS (G_SPAWN_SEARCH_PATH | G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_LEAVE_DESCRIPTORS_OPEN)

static const int HELD_SIGNALS[] = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};

static sigset_t held;

void cli_spawn_hold_signals(sigset_t *before)
{
    sigemptyset(&held);
    for (size_t i = 0; i < G_N_ELEMENTS(HELD_SIGNALS); i++) {
        /* One that is ignored, as under nohup, would be pending if it were blocked. */
        struct sigaction action;
        if (sigaction(HELD_SIGNALS[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, HELD_SIGNALS[i]);
    }
    sigprocmask(SIG_BLOCK, &held, before);
    prctl(PR_SET_CHILD_SUBREAPER, 1L);
}

static gboolean is_interrupted(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < G_N_ELEMENTS(HELD_SIGNALS); i++)
        if (sigismember(&pending, HELD_SIGNALS[i]))
            return TRUE;
    return FALSE;
}

/* Signals are held back while the original binary is away from its place, but not for a child. */
static void prepare_child(void *to_stderr)
{
    /* GLib has just reset those that were ignored. */
    for (size_t i = 0; i < G_N_ELEMENTS(HELD_SIGNALS); i++)
        if (HELD_SIGNALS[i] != SIGPIPE && !sigismember(&held, HELD_SIGNALS[i]))
            signal(HELD_SIGNALS[i], SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
}

static gboolean spawn(GStrv words, const char *folder, gboolean is_quiet, int *wait_status,
                      GError **error)
{
    if (!is_interrupted() &&
        !g_spawn_sync(folder, words, NULL, FLAGS | (is_quiet ? G_SPAWN_STDOUT_TO_DEV_NULL : 0),
                      prepare_child, is_quiet ? NULL : words, NULL, NULL, wait_status, error))
        return FALSE;
    if (!is_interrupted())
        return TRUE;
    /* make outlives the shell that started it, and then deletes its target. That must not be the
     * original, back in its place. A daemon has another process group, and is not waited for. */
    while (TEMP_FAILURE_RETRY(waitpid(0, NULL, 0)) > 0)
        continue;
    return pg_fail(error, PG_ERROR_FAILED, "it was interrupted");
}

gboolean cli_spawn_step(const char *what, GStrv words, GError **error)
{
    g_autoptr(GError) cause = NULL;
    int status = 0;
    if (spawn(words, NULL, FALSE, &status, &cause) && g_spawn_check_wait_status(status, &cause))
        return TRUE;
    return pg_fail(error, PG_ERROR_FAILED, "%s failed: %s", what, cause->message);
}

gboolean cli_spawn_quietly(GStrv words, const char *folder, int *wait_status, GError **error)
{
    return spawn(words, folder, TRUE, wait_status, error);
}
