#include "lib/base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/error.h"

static int status_for(int cause)
{
    return cause == ENOENT ? 127 : 126;
}

static gboolean fail_to_run(const char *name, int cause, GError **error)
{
    return pg_fail(error, PG_ERROR_FAILED, "cannot run %s: %s", name,
                   cause == ENOENT && !strchr(name, '/') ? "command not found" : g_strerror(cause));
}

int pg_command_refuse(const char *name, int cause)
{
    g_autoptr(GError) error = NULL;
    fail_to_run(name, cause, &error);
    pg_say("%s", error->message);
    return status_for(cause);
}

static int check_path(const char *path)
{
    if (access(path, X_OK) != 0)
        return errno;
    return g_file_test(path, G_FILE_TEST_IS_DIR) ? EISDIR : 0;
}

int pg_command_check(const char *name)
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
    return cause ? pg_command_refuse(name, cause) : 0;
}

/* If the exec fails, its errno goes to the parent through `socket`, which an exec closes. */
G_GNUC_NORETURN static void become(const PgChildPlan *plan, int socket)
{
    if (plan->relay)
        pg_relay_leave(plan->relay);
    int nothing = -1;
    for (int fd = STDERR_FILENO; fd >= 0; fd--) {
        if (plan->fds[fd] == PG_CHILD_NOTHING && nothing < 0)
            nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
        if (plan->fds[fd])
            dup2(plan->fds[fd] == PG_CHILD_NOTHING ? nothing : plan->fds[fd], fd);
    }
    char go;
    if (plan->waits && TEMP_FAILURE_RETRY(read(socket, &go, 1)) != 1)
        _exit(1);
    if (plan->prepare)
        plan->prepare(plan->data);
    if (!plan->folder || chdir(plan->folder) == 0) {
        if (plan->work)
            _exit(plan->work(plan->data));
        execvp(plan->command[0], (char *const *)plan->command);
    }
    int cause = errno;
    send(socket, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(status_for(cause));
}

gboolean pg_child_start(PgChild *child, const PgChildPlan *plan, GError **error)
{
    const char *name = plan->command[0];
    if (plan->folder && access(plan->folder, X_OK) != 0)
        return pg_fail(error, PG_ERROR_IO, "cannot start %s in %s: %s", name, plan->folder,
                       g_strerror(errno));
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid == 0) {
        close(ends[0]);
        become(plan, ends[1]);
    }
    int cause = errno;
    close(ends[1]);
    *child = (PgChild){.pid = MAX(pid, 0),
                       .wait_status = -1,
                       .name = name,
                       .relay = plan->relay,
                       .socket = ends[0]};
    if (pid > 0)
        return TRUE;
    close(ends[0]);
    return pg_fail(error, PG_ERROR_IO, "cannot start %s: %s", name, g_strerror(cause));
}

void pg_child_release(const PgChild *child)
{
    send(child->socket, "", 1, MSG_NOSIGNAL);
}

void pg_child_cancel(PgChild *child)
{
    kill(child->pid, SIGKILL);
    pg_child_finish(child, NULL);
}

static void reap(PgChild *child, int options)
{
    int status;
    pid_t reaped = TEMP_FAILURE_RETRY(wait4(child->pid, &status, options, &child->usage));
    if (reaped < 0)
        child->wait_status = W_EXITCODE(1, 0);
    else if (reaped && !WIFSTOPPED(status))
        child->wait_status = status;
}

gboolean pg_child_runs(PgChild *child)
{
    if (child->relay)
        pg_relay_pass_on(child->relay, child->wait_status < 0 ? child->pid : 0);
    if (child->wait_status < 0)
        reap(child, WNOHANG);
    return child->wait_status < 0;
}

gboolean pg_child_finish(PgChild *child, GError **error)
{
    while (child->relay && pg_child_runs(child))
        poll(&(struct pollfd){child->relay->fd, POLLIN, 0}, 1, -1);
    while (child->wait_status < 0)
        reap(child, 0);
    /* A terminal's signal may have ended the child before we have seen our own copy of it. */
    if (child->relay)
        pg_relay_pass_on(child->relay, 0);
    int cause;
    gboolean has_failed = recv(child->socket, &cause, sizeof cause, MSG_DONTWAIT) == sizeof cause;
    close(child->socket);
    return !has_failed || fail_to_run(child->name, cause, error);
}

gboolean pg_child_run(PgChild *child, const PgChildPlan *plan, GError **error)
{
    return pg_child_start(child, plan, error) && pg_child_finish(child, error);
}

char *pg_installed_path(const char *relative)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "/usr/bin/pagein");
    if (g_str_has_suffix(folder, "/" PAGEIN_LIBEXEC))
        *strrchr(folder, '/') = '\0';
    g_autofree char *prefix = g_path_get_dirname(folder);
    return g_build_filename(prefix, relative, NULL);
}
