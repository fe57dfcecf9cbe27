#include "cli/coldstart/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/procfs.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define OPTIONS                                                                                    \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |       \
     PTRACE_O_TRACECLONE)

typedef struct {
    PgChild *child;
    GHashTable *paths;
    GHashTable *opening; /* These are the threads that are inside an open(). */
    gboolean was_shut_out;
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
    if (path)
        g_hash_table_add(trace->paths, path);
    trace->was_shut_out |= g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_ACCES);
}

/* Adds the files that an exec has mapped. The kernel opens the program and its loader itself. */
static void note_program(Trace *trace, pid_t tid)
{
    g_autoptr(GArray) areas = pg_procfs_areas(tid, "maps");
    for (guint i = 0; i < areas->len; i++)
        if (*g_array_index(areas, PgProcArea, i).name == '/')
            g_hash_table_add(trace->paths, g_strdup(g_array_index(areas, PgProcArea, i).name));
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
    for (pid_t tid; (tid = TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL))) > 0;) {
        if (WIFSTOPPED(status))
            handle_stop(trace, tid, status);
        else if (tid == trace->child->pid)
            break;
    }
    trace->child->wait_status = status;
    return NULL;
}

int cli_trace_files(PgChild *child, GHashTable *paths, gboolean *was_shut_out)
{
    g_autoptr(GHashTable) opening = g_hash_table_new(NULL, NULL);
    Trace trace = {.child = child, .paths = paths, .opening = opening};

    /*
     * The tracer is a thread of its own, because the end of a thread releases all that it still
     * traces, such as a daemon that the command left behind.
     */
    g_thread_join(g_thread_new("tracer", follow, &trace));

    *was_shut_out = trace.was_shut_out;
    return trace.cause;
}
