#include "cli/order/spawn.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/error.h"

static PgRelay relay;

void cli_spawn_begin(void)
{
    pg_relay_begin(&relay, TRUE);
    pg_relay_hold(&relay, SIGPIPE);
    prctl(PR_SET_CHILD_SUBREAPER, 1L);
}

void cli_spawn_end(void)
{
    pg_relay_end(&relay);
    if (relay.interruption)
        raise(relay.interruption);
}

static gboolean spawn(GStrv words, const char *folder, int output_fd, int *wait_status,
                      GError **error)
{
    PgChild child = {0};
    pg_relay_pass_on(&relay, 0);
    if (!relay.interruption &&
        !pg_child_run(&child,
                      &(PgChildPlan){(const char *const *)words, &relay, folder,
                                     .fds[STDOUT_FILENO] = output_fd},
                      error))
        return FALSE;
    *wait_status = child.wait_status;
    if (!relay.interruption)
        return TRUE;
    /*
     * make outlives the shell that started it, and then deletes its target. We wait for it, or it
     * would delete the original once that is back in its place. A daemon has another process group,
     * and is not waited for.
     */
    while (TEMP_FAILURE_RETRY(waitpid(0, NULL, 0)) > 0)
        continue;
    return pg_fail(error, PG_ERROR_FAILED, "it was interrupted");
}

gboolean cli_spawn_step(const char *what, GStrv words, GError **error)
{
    g_autoptr(GError) cause = NULL;
    int status = 0;
    if (spawn(words, NULL, STDERR_FILENO, &status, &cause) &&
        g_spawn_check_wait_status(status, &cause))
        return TRUE;
    return pg_fail(error, PG_ERROR_FAILED, "%s failed: %s", what, cause->message);
}

gboolean cli_spawn_quietly(GStrv words, const char *folder, int *wait_status, GError **error)
{
    return spawn(words, folder, PG_CHILD_NOTHING, wait_status, error);
}
