#include "child.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stream/error.h"

static int status_for(int cause)
{
    return cause == ENOENT ? 127 : 126;
}

static int report(const char *name, int cause)
{
    pg_say("cannot run %s: %s", name,
           cause == ENOENT && !strchr(name, '/') ? "command not found" : g_strerror(cause));
    return status_for(cause);
}

static int check_path(const char *path)
{
    if (access(path, X_OK) != 0)
        return errno;
    return g_file_test(path, G_FILE_TEST_IS_DIR) ? EISDIR : 0;
}

int probe_child_check(const char *name)
{
    int cause = strchr(name, '/') ? check_path(name) : ENOENT;
    if (*name && !strchr(name, '/')) {
        const char *search = g_getenv("PATH");
        g_auto(GStrv) folders = g_strsplit(search ? search : "/bin:/usr/bin", ":", -1);
        for (GStrv folder = folders; cause && *folder; folder++) {
            g_autofree char *path = g_build_filename(**folder ? *folder : ".", name, NULL);
            if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
                cause = check_path(path);
        }
    }
    return cause ? report(name, cause) : 0;
}

G_GNUC_NORETURN static void run(int socket, const char *const *command)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(socket, &go, 1)) != 1)
        _exit(1);
    execvp(command[0], (char *const *)command);
    int cause = errno;
    send(socket, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(status_for(cause));
}

gboolean probe_child_fork(ProbeChild *child, const char *const *command, gboolean keeps_off_stdout,
                          GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return pg_fail(error, PG_ERROR_IO, "cannot start %s: %s", command[0], g_strerror(errno));
    *child = (ProbeChild){fork(), ends[0], command[0]};
    if (child->pid == 0) {
        close(ends[0]);
        if (keeps_off_stdout)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        run(ends[1], command);
    }
    int cause = errno;
    close(ends[1]);
    /* If whoever started us ignores this, the child's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    if (child->pid > 0)
        return TRUE;
    close(ends[0]);
    return pg_fail(error, PG_ERROR_IO, "cannot start %s: %s", command[0], g_strerror(cause));
}

void probe_child_release(ProbeChild *child)
{
    int cause;
    send(child->socket, "", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(child->socket, &cause, sizeof cause)) == sizeof cause)
        report(child->name, cause);
    close(child->socket);
}

void probe_child_cancel(ProbeChild *child)
{
    close(child->socket);
    waitpid(child->pid, NULL, 0);
}
