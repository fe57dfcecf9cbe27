#include "cold_run.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cold_trace.h"
#include "stream/bytes.h"
#include "stream/error.h"
#include "stream/producer.h"

#define QUOTED_BYTES 400
#define BLOCK_BYTES 512

/* Shared with the child until it execs. */
typedef struct {
    GStrv command;
    int messages_fd;
    pid_t pid;
    uint64_t start_ns; /* taken in the child, so that fork is not counted */
    int exec_errno;
    int status;
} Child;

static void free_child(Child *child)
{
    close(child->messages_fd);
    munmap(child, sizeof *child);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Child, free_child)

/* Not posix_spawn(): a child that shares our memory inherits our peak resident size. */
static Child *start(GStrv command, gboolean stopped, GError **error)
{
    g_autoptr(Child) child = NULL;
    void *shared =
        mmap(NULL, sizeof *child, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t pid = -1;
    if (shared != MAP_FAILED) {
        child = shared;
        *child = (Child){.command = command, .messages_fd = memfd_create("stderr", MFD_CLOEXEC)};
        signal(SIGCHLD, SIG_DFL); /* ignored, it would leave no status */
        pid = child->messages_fd < 0 ? -1 : fork();
    }
    if (pid < 0) {
        pg_fail(error, PG_ERROR_IO, "cannot start %s: %s", command[0], g_strerror(errno));
        return NULL;
    }
    if (pid == 0) {
        dup2(child->messages_fd, STDERR_FILENO);
        int null = open("/dev/null", O_RDWR);
        dup2(null, STDIN_FILENO);
        dup2(null, STDOUT_FILENO);
        if (null > STDERR_FILENO)
            close(null);
        if (stopped)
            raise(SIGSTOP);
        child->start_ns = pg_clock_now_ns();
        execvp(command[0], command);
        child->exec_errno = errno;
        _exit(127);
    }
    child->pid = pid;
    return g_steal_pointer(&child);
}

static gboolean check_end(const Child *child, GError **error)
{
    const char *name = child->command[0];
    if (child->exec_errno)
        return pg_fail(error, PG_ERROR_FAILED, "cannot run %s: %s", name,
                       child->exec_errno == ENOENT && !strchr(name, '/')
                           ? "command not found"
                           : g_strerror(child->exec_errno));
    if (child->status == 0)
        return TRUE;
    char said[QUOTED_BYTES + 1] = "";
    off_t end = lseek(child->messages_fd, 0, SEEK_END);
    if (pread(child->messages_fd, said, QUOTED_BYTES, MAX(end - QUOTED_BYTES, 0)) > 0)
        g_strstrip(g_strdelimit(said, "\n", ' '));
    g_autofree char *shown = pg_printable_command((const char *const *)child->command);
    gboolean killed = WIFSIGNALED(child->status);
    return pg_fail(error, PG_ERROR_FAILED, "%s %s %d, and only runs that succeed are measured%s%s",
                   shown, killed ? "was killed by signal" : "exited with",
                   killed ? WTERMSIG(child->status) : WEXITSTATUS(child->status),
                   *said ? "; it said: " : "", said);
}

gboolean cli_run_timed(GStrv command, CliUsage *usage, GError **error)
{
    g_autoptr(Child) child = start(command, FALSE, error);
    if (!child)
        return FALSE;
    struct rusage used = {0};
    TEMP_FAILURE_RETRY(wait4(child->pid, &child->status, 0, &used));
    *usage = (CliUsage){.time_ns = pg_clock_now_ns() - child->start_ns,
                        .major_faults = used.ru_majflt,
                        .minor_faults = used.ru_minflt,
                        .read_bytes = used.ru_inblock * BLOCK_BYTES,
                        .resident_bytes = used.ru_maxrss * 1024};
    return check_end(child, error);
}

gboolean cli_run_traced(GStrv command, GHashTable *paths, const char **gap, GError **error)
{
    g_autoptr(Child) child = start(command, TRUE, error);
    if (!child)
        return FALSE;
    gboolean was_shut_out;
    int cause = cli_trace_files(child->pid, paths, &child->status, &was_shut_out);
    if (cause)
        return pg_fail(error, PG_ERROR_IO,
                       "cannot trace %s to learn its files: %s; allow ptrace of one's own "
                       "children (kernel.yama.ptrace_scope below 2, and no other tracer)",
                       command[0], g_strerror(cause));
    if (child->exec_errno)
        return check_end(child, error);
    /* A command that fails by itself will do so again in the first timed run, which reports it. */
    if (child->status != 0)
        *gap = "it failed while it was traced, as leak checks, debuggers and set-id programs do";
    else if (was_shut_out)
        *gap = "one of its processes was closed to tracers";
    return TRUE;
}
