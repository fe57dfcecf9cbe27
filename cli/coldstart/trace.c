#include "cli/coldstart/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/coldstart/readers.h"
#include "cli/plan_file.h"
#include "lib/base/procfs.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define OPTIONS                                                                                    \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |       \
     PTRACE_O_TRACECLONE)

typedef struct {
    PgChild *child;
    GStrv command;
    CliTraced *found;
    GHashTable *opening; /* These are the threads that are inside an open(). */
    int cause;
} Trace;

static gboolean is_open(const struct __ptrace_syscall_info *call)
{
    uint64_t number = call->entry.nr;
    if (call->arch == AUDIT_ARCH_I386)
        return number == 5 || number == 295 || number == SYS_openat2;
#ifdef SYS_open
    if (number == SYS_open)
        return TRUE;
#endif
    return number == SYS_openat || number == SYS_openat2;
}

static char *read_proc(pid_t tid, const char *file)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, file);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static void note_descriptor(Trace *trace, pid_t tid, int fd)
{
    g_autofree char *name = g_strdup_printf("fdinfo/%d", fd);
    g_autofree char *info = read_proc(tid, name);
    const char *field = strstr(info, "flags:");
    guint64 flags = field ? g_ascii_strtoull(field + strlen("flags:"), NULL, 8) : 0;
    if ((flags & O_ACCMODE) == O_WRONLY || flags & O_PATH)
        return;
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", tid, fd);
    g_autoptr(GError) error = NULL;
    char *path = g_file_read_link(link, &error);
    /* The files of /proc have no size, and some of them block when they are read. */
    struct stat status;
    if (path && cli_is_reader(tid, trace->command) && stat(path, &status) == 0 && status.st_size &&
        cli_is_plan_file(path))
        g_hash_table_add(trace->found->plans, g_strdup(path));
    if (path)
        g_hash_table_add(trace->found->paths, path);
    trace->found->was_shut_out |= g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_ACCES);
}

/* Adds the files that an exec has mapped. The kernel opens the program and its loader itself. */
static void note_program(Trace *trace, pid_t tid)
{
    g_autoptr(GArray) areas = pg_procfs_areas(tid, "maps");
    for (guint i = 0; i < areas->len; i++)
        if (*g_array_index(areas, PgProcArea, i).name == '/')
            g_hash_table_add(trace->found->paths,
                             g_strdup(g_array_index(areas, PgProcArea, i).name));
}

static void note_call(Trace *trace, pid_t tid)
{
    struct __ptrace_syscall_info call = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof call, &call) <= 0)
        return;
    gboolean was_opening = g_hash_table_remove(trace->opening, GINT_TO_POINTER(tid));
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY && is_open(&call))
        g_hash_table_add(trace->opening, GINT_TO_POINTER(tid));
    else if (call.op == PTRACE_SYSCALL_INFO_EXIT && was_opening && !call.exit.is_error)
        note_descriptor(trace, tid, (int)call.exit.rval);
}

static void handle_stop(Trace *trace, pid_t tid, int status)
{
    int number = WSTOPSIG(status);
    int event = status >> 16;
    if (number == SYSCALL_STOP)
        note_call(trace, tid);
    else if (event == PTRACE_EVENT_EXEC)
        note_program(trace, tid);
    if (event == PTRACE_EVENT_STOP && number != SIGTRAP)
        ptrace(PTRACE_LISTEN, tid, 0L, 0L);
    else
        ptrace(PTRACE_SYSCALL, tid, 0L, event || number == SYSCALL_STOP ? 0L : (long)number);
}

static void *follow(void *data)
{
    Trace *trace = data;
    if (ptrace(PTRACE_SEIZE, trace->child->pid, 0L, (long)OPTIONS) != 0) {
        trace->cause = errno;
        pg_child_cancel(trace->child);
        return NULL;
    }
    pg_child_release(trace->child);
    int status = 0;
    g_autoptr(GHashTable) readers = NULL; /* They are listed once the child has ended. */
    for (pid_t tid; (tid = TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL))) > 0;) {
        if (WIFSTOPPED(status)) {
            handle_stop(trace, tid, status);
        } else if (readers) {
            g_hash_table_remove(readers, GINT_TO_POINTER(tid));
        } else if (tid == trace->child->pid) {
            trace->child->wait_status = status;
            readers = cli_list_readers(trace->command);
        }
        if (readers && !g_hash_table_size(readers))
            break;
    }
    return NULL;
}

int cli_trace_files(PgChild *child, GStrv command, CliTraced *traced)
{
    g_autoptr(GHashTable) opening = g_hash_table_new(NULL, NULL);
    Trace trace = {.child = child, .command = command, .found = traced, .opening = opening};

    /*
     * The tracer is a thread of its own, because the end of a thread releases all that it still
     * traces, such as a daemon that the command left behind.
     */
    g_thread_join(g_thread_new("tracer", follow, &trace));

    return trace.cause;
}
