#include "cli/coldstart/run.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/coldstart/readers.h"
#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "lib/producer/producer.h"

#define QUOTED_BYTES 400
#define BLOCK_BYTES 512

/* A command that has no input, whose output is dropped, and whose messages are kept in memory. */
typedef struct {
    PgChild child;
    int messages_fd;
} Run;

static void clear_run(Run *run)
{
    close(run->messages_fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, clear_run)

/* The child waits to be released, so that the fork is neither timed nor traced. */
static gboolean start(Run *run, GStrv command, GError **error)
{
    run->messages_fd = memfd_create("stderr", MFD_CLOEXEC);
    if (run->messages_fd < 0)
        return pg_fail(error, PG_ERROR_IO, "cannot start %s: %s", command[0], g_strerror(errno));
    signal(SIGCHLD, SIG_DFL); /* If SIGCHLD stayed ignored, the child would leave no status. */
    PgChildPlan plan = {(const char *const *)command,
                        .fds = {PG_CHILD_NOTHING, PG_CHILD_NOTHING, run->messages_fd},
                        .waits = TRUE};
    return pg_child_start(&run->child, &plan, error);
}

static gboolean check_end(const Run *run, GStrv command, GError **error)
{
    int status = run->child.wait_status;
    if (status == 0)
        return TRUE;
    char said[QUOTED_BYTES + 1] = "";
    off_t end = lseek(run->messages_fd, 0, SEEK_END);
    if (pread(run->messages_fd, said, QUOTED_BYTES, MAX(end - QUOTED_BYTES, 0)) > 0)
        g_strstrip(g_strdelimit(said, "\n", ' '));
    g_autofree char *shown = pg_printable_command((const char *const *)command);
    gboolean killed = WIFSIGNALED(status);
    return pg_fail(error, PG_ERROR_FAILED, "%s %s %d, and only runs that succeed are measured%s%s",
                   shown, killed ? "was killed by signal" : "exited with",
                   killed ? WTERMSIG(status) : WEXITSTATUS(status), *said ? "; it said: " : "",
                   said);
}

/* Waits for an adopted process to end. Returns how much it read if it is a reader, or else 0. */
static uint64_t reap_orphan(pid_t pid, GStrv command)
{
    gboolean is_reader = cli_is_reader(pid, command);
    struct rusage used = {0};
    TEMP_FAILURE_RETRY(wait4(pid, NULL, 0, &used));
    return is_reader ? used.ru_inblock * BLOCK_BYTES : 0;
}

/* An orphan is reaped as soon as it ends, as init would do, since the command may wait for that. */
static uint64_t reap_orphans_until_end(const Run *run, GStrv command)
{
    uint64_t read_bytes = 0;
    siginfo_t ended;
    while (TEMP_FAILURE_RETRY(waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT)) == 0 &&
           ended.si_pid != run->child.pid)
        read_bytes += reap_orphan(ended.si_pid, command);
    return read_bytes;
}

static uint64_t reap_readers(GStrv command)
{
    uint64_t read_bytes = 0;
    g_autoptr(GHashTable) readers = cli_list_readers(command);
    GHashTableIter all;
    g_hash_table_iter_init(&all, readers);
    for (void *pid; g_hash_table_iter_next(&all, &pid, NULL);)
        read_bytes += reap_orphan(GPOINTER_TO_INT(pid), command);
    return read_bytes;
}

gboolean cli_run_timed(GStrv command, CliUsage *usage, GPtrArray *warnings, GError **error)
{
    g_auto(Run) run = {0};
    if (!start(&run, command, error))
        return FALSE;
    uint64_t start_ns = pg_clock_now_ns();
    pg_child_release(&run.child);
    uint64_t prefetched_bytes = reap_orphans_until_end(&run, command);
    if (!pg_child_finish(&run.child, error))
        return FALSE;
    struct rusage used = run.child.usage;
    *usage = (CliUsage){.time_ns = pg_clock_now_ns() - start_ns,
                        .major_faults = used.ru_majflt,
                        .minor_faults = used.ru_minflt,
                        .read_bytes = used.ru_inblock * BLOCK_BYTES,
                        .resident_bytes = used.ru_maxrss * 1024};
    usage->prefetched_bytes = prefetched_bytes + reap_readers(command);
    usage->read_bytes += usage->prefetched_bytes;
    return check_end(&run, command, error) && cli_hear_readers(run.messages_fd, warnings, error);
}

gboolean cli_run_traced(GStrv command, CliTraced *traced, const char **gap, GError **error)
{
    g_auto(Run) run = {0};
    if (!start(&run, command, error))
        return FALSE;
    int cause = cli_trace_files(&run.child, command, traced);
    if (cause)
        return pg_fail(error, PG_ERROR_IO,
                       "cannot trace %s to learn its files: %s; allow ptrace of one's own "
                       "children (kernel.yama.ptrace_scope below 2, and no other tracer)",
                       command[0], g_strerror(cause));
    if (!pg_child_finish(&run.child, error))
        return FALSE;
    /* A command that fails by itself will do so again in the first timed run, which reports it. */
    if (run.child.wait_status != 0)
        *gap = "it failed while it was traced, as leak checks, debuggers and set-id programs do";
    else if (traced->was_shut_out)
        *gap = "one of its processes was closed to tracers";
    return TRUE;
}
