#include "probe/ptrace/obstacles.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* These are the kernel's limits. */
#define MAX_INTERPRETERS 5
#define SCRIPT_LINE_BYTES 256
#define MAX_PID_NAMESPACES 33

static gboolean may_trace_anyone(void)
{
    return (probe_status_bits(getpid(), "CapEff:") >> CAP_SYS_PTRACE & 1) != 0;
}

/* Returns a new path by which we reach the file that the thread calls `name`. */
static char *reach(pid_t tid, int folder_fd, const char *name)
{
    if (*name == '/')
        return g_strdup_printf("/proc/%d/root%s", tid, name);
    if (folder_fd == AT_FDCWD)
        return g_strdup_printf("/proc/%d/cwd/%s", tid, name);
    return g_strdup_printf("/proc/%d/fd/%d%s%s", tid, folder_fd, *name ? "/" : "", name);
}

/* Returns the program in a script's first line as a new string, or NULL if it is no script. */
static char *read_interpreter(const char *path)
{
    char line[SCRIPT_LINE_BYTES + 1] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    gboolean is_script = read(fd, line, SCRIPT_LINE_BYTES) > 2 && g_str_has_prefix(line, "#!");
    close(fd);
    const char *name = line + 2 + strspn(line + 2, " \t");
    return is_script ? g_strndup(name, strcspn(name, " \t\n")) : NULL;
}

static gboolean grants_rights(pid_t tid, const char *path, const struct stat *file)
{
    struct statvfs mount;
    if (pg_procfs_status(tid, "NoNewPrivs:") || statvfs(path, &mount) != 0 ||
        mount.f_flag & ST_NOSUID || access(path, X_OK) != 0)
        return FALSE;
    uint64_t user = pg_procfs_status(tid, "Uid:");
    return (file->st_mode & S_ISUID && file->st_uid != user) ||
           (file->st_mode & S_ISGID && file->st_gid != pg_procfs_status(tid, "Gid:")) ||
           (user != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

/* The kernel withholds a program's own rights if its tracer could not trace it with them. */
static gboolean would_lose_rights(const ProbeTracee *tracee, int folder_fd, uint64_t name_address)
{
    char name[PATH_MAX + 1] = "";
    if (may_trace_anyone() || pread64(tracee->memory_fd, name, PATH_MAX, name_address) <= 0)
        return FALSE;
    g_autofree char *path = reach(tracee->tid, folder_fd, name);
    struct stat file;
    for (int i = 0; i <= MAX_INTERPRETERS && stat(path, &file) == 0 && S_ISREG(file.st_mode); i++) {
        g_autofree char *interpreter = read_interpreter(path);
        if (!interpreter)
            return grants_rights(tracee->tid, path, &file);
        g_free(path);
        path = reach(tracee->tid, AT_FDCWD, interpreter);
    }
    return FALSE;
}

/* Root without CAP_SYS_PTRACE, as in most containers, cannot look into other users' processes. */
static gboolean leaves_root(const uint64_t *ids, int count)
{
    for (int i = 0; i < count; i++)
        if ((int32_t)ids[i] != -1 && (int32_t)ids[i] != 0)
            return geteuid() == 0 && !may_trace_anyone();
    return FALSE;
}

static gboolean shuts_us_out(const ProbeCall *call)
{
    const uint64_t *arguments = call->entry.args;
    switch (probe_call_number(call)) {
    case SYS_prctl:
        return (int)arguments[0] == PR_SET_DUMPABLE && arguments[1] == 0 &&
               (geteuid() != 0 || !may_trace_anyone());
    case SYS_setuid:
    case SYS_setgid:
    case SYS_setfsuid:
    case SYS_setfsgid:
        return leaves_root(arguments, 1);
    case SYS_setreuid:
    case SYS_setregid:
        return leaves_root(arguments, 2);
    case SYS_setresuid:
    case SYS_setresgid:
        return leaves_root(arguments, 3);
    default:
        return FALSE;
    }
}

ProbeObstacle probe_obstacle_of(const ProbeTracee *tracee, const ProbeCall *call)
{
    const uint64_t *arguments = call->entry.args;
    long number = probe_call_number(call);
    const char *debugged = "a process was handed over to a debugger";
    if (number == SYS_ptrace && arguments[0] == PTRACE_TRACEME)
        return (ProbeObstacle){PROBE_OBSTACLE_SELF, debugged};
    if (number == SYS_ptrace && (arguments[0] == PTRACE_ATTACH || arguments[0] == PTRACE_SEIZE))
        return (ProbeObstacle){PROBE_OBSTACLE_TARGET, debugged};
    /* Such a child would die of our breakpoints, and its usual job is to trace its parent. */
    if (probe_call_clone_flags(call, tracee->memory_fd) & CLONE_UNTRACED)
        return (ProbeObstacle){PROBE_OBSTACLE_SELF,
                               "a process started an untraceable child, as a leak check does"};
    if ((number == SYS_execve && would_lose_rights(tracee, AT_FDCWD, arguments[0])) ||
        (number == SYS_execveat && would_lose_rights(tracee, (int)arguments[0], arguments[1])))
        return (ProbeObstacle){PROBE_OBSTACLE_SELF,
                               "a process ran a program with set-id bits or capabilities, which "
                               "only root with CAP_SYS_PTRACE can follow"};
    if (shuts_us_out(call))
        return (ProbeObstacle){PROBE_OBSTACLE_SHUT_OUT,
                               "a process shut out debuggers or changed its user, which only root "
                               "with CAP_SYS_PTRACE can follow"};
    return (ProbeObstacle){0};
}

/* Reads a thread's id in each pid namespace from ours down to its own, and returns their count. */
static size_t read_ids(pid_t tid, uint64_t *ids)
{
    g_auto(GStrv) lines = pg_read_lines("/proc/%d/status", tid);
    for (GStrv line = lines; *line; line++)
        if (g_str_has_prefix(*line, "NSpid:"))
            return pg_parse_numbers(*line, 10, ids, MAX_PID_NAMESPACES);
    return 0;
}

gboolean probe_obstacle_aims_at(pid_t caller, const ProbeCall *call, pid_t tid)
{
    uint64_t ids[MAX_PID_NAMESPACES];
    uint32_t named = call->entry.args[1];
    size_t depth = read_ids(caller, ids);
    if (depth <= 1)
        return named == (uint32_t)tid;
    return read_ids(tid, ids) >= depth && ids[depth - 1] == named;
}
