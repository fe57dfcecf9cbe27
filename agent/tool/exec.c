#include "agent/tool/exec.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_xarray.h>

#include <pub_tool_clientstate.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcproc.h>

#include "agent/tool/exec_check.h"
#include "agent/tool/image.h"
#include "agent/tool/options.h"
#include "agent/tool/record.h"
#include "agent/tool/socket.h"

#define MAY_EXECUTE 1 /* X_OK */
#define MAY_READ 4
#define OWN_OPTION_COUNT 2

/* Valgrind does not start under a `ulimit -v` or a `ulimit -f` that is much lower than these. */
#define LEAST_ADDRESS_SPACE_BYTES (256 << 20)
#define LEAST_FILE_BYTES 8192

static struct {
    Bool is_by_descriptor; /* the system call is execveat() */
    Addr arguments;
    Addr environment;
    PgExec kind;
    const HChar *program;
    const HChar *first_word;
    const HChar *obstacle;              /* why the exec cannot be traced as asked, or NULL */
    HChar substitute[VKI_PATH_MAX + 1]; /* the path to use in place of `program`, or empty */
} call;

void pg_exec_before_syscall(UInt number, const UWord *arguments)
{
    call.is_by_descriptor = number == __NR_execveat;
    call.arguments = arguments[1 + call.is_by_descriptor];
    call.environment = arguments[2 + call.is_by_descriptor];
}

void pg_exec_after_syscall(void)
{
    call.kind = PG_NO_EXEC;
}

PgExec pg_exec_under_way(void)
{
    return call.kind;
}

static Bool leads_to(const HChar *path, Int fd)
{
    struct vg_stat named, open;
    return !sr_isError(VG_(stat)(path, &named)) && VG_(fstat)(fd, &open) == 0 &&
           named.dev == open.dev && named.ino == open.ino;
}

/* Valgrind runs a descriptor's file by its path, which a memfd or a deleted file does not have. */
Bool PG_WRAPPER(resolve_filename)(Int fd, const HChar **path)
{
    static HChar link[32];
    Bool is_found = PG_ORIGINAL(resolve_filename)(fd, path);
    if (call.is_by_descriptor && is_found && !leads_to(*path, fd)) {
        VG_(sprintf)(link, "/proc/self/fd/%d", fd);
        *path = link;
    }
    return is_found;
}

static Bool may(const HChar *path, UWord rights)
{
    return pg_syscall(__NR_access, (UWord)path, rights, 0, 0) == 0;
}

static Bool has_tool_for(const HChar *program)
{
    HChar head[5] = {0};
    Int fd = VG_(fd_open)(program, VKI_O_RDONLY | VKI_O_NONBLOCK, 0);
    if (fd >= 0) {
        VG_(read)(fd, head, sizeof head);
        VG_(close)(fd);
    }
    static HChar tool[VKI_PATH_MAX];
    VG_(snprintf)
    (tool, sizeof tool, "%s/pagein-%s-linux", VG_(libdir),
     VG_(memcmp)(head, "\177ELF\1", sizeof head) == 0 ? "x86" : "amd64");
    return may(tool, MAY_EXECUTE);
}

static Bool is_limited(Int resource, UWord least)
{
    struct vki_rlimit limit;
    return VG_(getrlimit)(resource, &limit) == 0 && limit.rlim_cur < least;
}

/*
 * Returns why Valgrind cannot run a program, or NULL if it can. Valgrind itself would make such an
 * exec fail, or end the process.
 */
static const HChar *find_obstacle(const HChar *program)
{
    Bool is_privileged = False;
    VG_(check_executable)(&is_privileged, program, False);
    if (is_privileged)
        return "a setuid, setgid or setcap program ran unrecorded";
    if (!may(program, MAY_READ))
        return "a program that cannot be read ran unrecorded";
    if (pg_exec_is_foreign(program))
        return "a program for another kind of processor ran unrecorded";
    if (is_limited(RLIMIT_AS, LEAST_ADDRESS_SPACE_BYTES) ||
        is_limited(RLIMIT_FSIZE, LEAST_FILE_BYTES))
        return "a program ran unrecorded, since its ulimit leaves no room for Valgrind";
    if (!VG_(name_of_launcher) || !may(VG_(name_of_launcher), MAY_EXECUTE) ||
        !has_tool_for(program) || !may("/proc/self/maps", MAY_READ))
        return "a program ran unrecorded, since its root or its user had no Valgrind, no tool "
               "for it or no /proc";
    return NULL;
}

Bool PG_WRAPPER(should_we_trace_this_child)(const HChar *program, const HChar **arguments)
{
    Bool is_wanted = PG_ORIGINAL(should_we_trace_this_child)(program, arguments);
    call.program = program;
    call.first_word = arguments && VG_(am_is_valid_for_client)((Addr)arguments[0], 1, VKI_PROT_READ)
                          ? arguments[0]
                          : program;
    call.obstacle = is_wanted ? find_obstacle(program) : NULL;
    call.kind = is_wanted && !call.obstacle ? PG_TRACED_EXEC : PG_UNTRACED_EXEC;
    return call.kind == PG_TRACED_EXEC;
}

/* Valgrind reads a program to check it, even one that the kernel will run without it. */
SysRes PG_WRAPPER(pre_exec_check)(const HChar *path, Int *fd, Bool allow_setuid)
{
    SysRes result = PG_ORIGINAL(pre_exec_check)(path, fd, allow_setuid);
    Int error = call.kind == PG_NO_EXEC || sr_isError(result)
                    ? 0
                    : pg_exec_check(path, call.arguments, call.environment);
    if (error)
        return VG_(mk_SysRes_Error)(error);
    struct vg_stat status;
    if (call.kind != PG_UNTRACED_EXEC || sr_Err(result) != VKI_EACCES || may(path, MAY_READ) ||
        !may(path, MAY_EXECUTE))
        return result;
    SysRes found = VG_(stat)(path, &status);
    return !sr_isError(found) && VKI_S_ISREG(status.mode) ? found : result;
}

static Bool is_own_program(const HChar *path)
{
    HChar by_pid[32];
    VG_(sprintf)(by_pid, "/proc/%d/exe", VG_(getpid)());
    return VG_(strcmp)(path, "/proc/self/exe") == 0 || VG_(strcmp)(path, by_pid) == 0;
}

/*
 * /proc/self/exe leads to Valgrind, and /proc/self/fd/N may be closed before the next Valgrind can
 * open it. This sets a path that will do. Returns the descriptor that the path needs, or -1.
 */
static Int choose_substitute(void)
{
    call.substitute[0] = '\0';
    /* The next Valgrind would take such a name for an option. */
    if (call.kind == PG_TRACED_EXEC && call.program[0] == '-')
        VG_(snprintf)(call.substitute, sizeof call.substitute, "./%s", call.program);
    Bool is_by_link = VG_(strncmp)(call.program, "/proc/", 6) == 0 ||
                      VG_(strncmp)(call.program, "/dev/fd/", 8) == 0;
    Int fd = is_own_program(call.program) ? pg_syscall(__NR_dup, VG_(cl_exec_fd), 0, 0, 0)
             : is_by_link && call.kind == PG_TRACED_EXEC && !pg_image_is_script(call.program)
                 ? VG_(fd_open)(call.program, VKI_O_RDONLY, 0)
                 : -1;
    if (fd < 0)
        return -1;
    const HChar *path;
    if (PG_ORIGINAL(resolve_filename)(fd, &path) && leads_to(path, fd)) {
        VG_(strncpy)(call.substitute, path, VKI_PATH_MAX);
        VG_(close)(fd);
        return -1;
    }
    fd = fd < VG_(fd_hard_limit) ? VG_(safe_fd)(fd) : fd;
    VG_(sprintf)(call.substitute, "/proc/self/fd/%d", fd);
    return fd;
}

void pg_exec_commit(void)
{
    Int fd = choose_substitute();
    if (call.obstacle)
        pg_channel_write_loss("%s: %s", call.obstacle, call.program);
    if (call.kind != PG_TRACED_EXEC)
        return;
    if (fd >= 0)
        pg_keep_across_exec(fd);
    HChar *options[OWN_OPTION_COUNT] = {
        VG_(malloc)("pagein.exec", sizeof PG_EXEC_OPTION + 16 + VG_(strlen)(call.first_word)),
        pg_channel_before_traced_exec()};
    VG_(sprintf)(options[0], PG_EXEC_OPTION "%d,%s", fd, call.first_word);
    /* The image before this one put its own options at the end. */
    if (pg_options.channel)
        VG_(dropTailXA)(VG_(args_for_valgrind), OWN_OPTION_COUNT);
    for (Int i = 0; i < OWN_OPTION_COUNT; i++)
        VG_(addToXA)(VG_(args_for_valgrind), &options[i]);
}

void pg_exec_correct(const HChar **path, const HChar **arguments)
{
    if (call.kind == PG_NO_EXEC || !call.substitute[0])
        return;
    while (call.kind == PG_TRACED_EXEC && *arguments && *arguments != call.program)
        arguments++;
    *(call.kind == PG_TRACED_EXEC ? arguments : path) = call.substitute;
}
