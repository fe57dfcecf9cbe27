/*
 * The sender is the child of a keeper, which the tool clones with no exit signal, so that the
 * program's wait() never sees it. The keeper cannot itself become the sender, because an exec would
 * restore SIGCHLD. The keeper stays alive so that the sender is not handed to a program that is a
 * subreaper or PID 1.
 */
#include "agent/tool/spawn.h"

#include <pub_tool_libcfile.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_options.h>

#include "agent/ring.h"
#include "agent/tool/options.h"
#include "agent/tool/socket.h"

#define NR_CLOSE_RANGE 436

static XArray *new_strings(void)
{
    return VG_(newXA)(VG_(malloc), "pagein.spawn", VG_(free), sizeof(HChar *));
}

static void add(XArray *strings, const HChar *first, const HChar *second)
{
    HChar *joined = VG_(malloc)("pagein.spawn", VG_(strlen)(first) + VG_(strlen)(second) + 1);
    VG_(strcat)(VG_(strcpy)(joined, first), second);
    VG_(addToXA)(strings, &joined);
}

static void add_descriptor(XArray *arguments, const HChar *option, Int fd)
{
    HChar number[16];
    VG_(sprintf)(number, "%d", fd);
    add(arguments, option, number);
    pg_keep_across_exec(fd);
}

static UWord terminated(XArray *strings)
{
    const HChar *end = NULL;
    VG_(addToXA)(strings, &end);
    return (UWord)VG_(indexXA)(strings, 0);
}

/* The loader's variables are meant for the program, and name Valgrind's preload too. */
static XArray *sender_environment(void)
{
    XArray *environment = new_strings();
    for (HChar **entry = VG_(client_envp); *entry; entry++)
        if (VG_(strncmp)(*entry, "LD_", 3) != 0 ||
            VG_(strncmp)(*entry, "LD_LIBRARY_PATH=", 16) == 0)
            VG_(addToXA)(environment, entry);
    return environment;
}

__attribute__((noreturn)) static void quit(Int status)
{
    for (;;)
        pg_syscall(__NR_exit_group, status, 0, 0, 0);
}

__attribute__((noreturn)) static void exec_sender(Int socket, Int ring_fd, const HChar *out)
{
    static HChar self[VKI_PATH_MAX + 1];
    Bool found = VG_(readlink)("/proc/self/exe", self, VKI_PATH_MAX) > 0;
    XArray *arguments = new_strings();
    add(arguments, found ? VG_(dirname)(self) : VG_(libdir), "/pagein-sender");
    add_descriptor(arguments, "--socket=", socket);
    add_descriptor(arguments, "--ring=", ring_fd);
    if (VG_(log_output_sink).fd >= 0)
        add_descriptor(arguments, "--log=", VG_(log_output_sink).fd);
    if (pg_options.notify_fd >= 0)
        add_descriptor(arguments, "--notify=", pg_options.notify_fd);
    if (out)
        add(arguments, "--pagein-out=", out);
    for (Word i = 0; i < VG_(sizeXA)(pg_options.for_sender); i++)
        VG_(addToXA)(arguments, VG_(indexXA)(pg_options.for_sender, i));

    const HChar *path = *(HChar **)VG_(indexXA)(arguments, 0);
    Word error = pg_syscall(__NR_execve, (UWord)path, terminated(arguments),
                            terminated(sender_environment()), 0);
    VG_(fmsg)
    ("cannot run %s: %s; it belongs beside the tool, so install pagein again\n", path,
     VG_(strerror)(-error));
    pg_socket_send(socket, RING_REFUSED, NULL, 0);
    quit(1);
}

static void close_everything(void)
{
    if (pg_syscall(NR_CLOSE_RANGE, 0, ~0U, 0, 0) == 0)
        return;
    struct vki_rlimit limit = {0};
    VG_(getrlimit)(VKI_RLIMIT_NOFILE, &limit);
    for (UWord fd = 0; fd < limit.rlim_cur; fd++)
        VG_(close)(fd);
}

static Bool is_stdout(const HChar *path)
{
    static const HChar *const names[] = {"-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"};
    for (SizeT i = 0; path && i < sizeof names / sizeof *names; i++)
        if (VG_(strcmp)(path, names[i]) == 0)
            return True;
    return False;
}

Word pg_spawn_sender(Int socket, Int ring_fd)
{
    const HChar *out = pg_options.out;
    if (out && !is_stdout(out))
        out = VG_(expand_file_name)("--pagein-out", out);
    Word keeper = pg_syscall(__NR_clone, 0, 0, 0, 0);
    /* The program's own output would damage a recording that goes the same way. */
    if (keeper > 0 && is_stdout(out))
        VG_(dup2)(2, 1);
    if (keeper != 0)
        return keeper;

    pg_syscall(__NR_setsid, 0, 0, 0, 0);
    VG_(prctl)(VKI_PR_SET_NAME, (Addr) "pagein-keeper", 0, 0, 0);
    Word sender = pg_syscall(__NR_fork, 0, 0, 0, 0);
    if (sender == 0)
        exec_sender(socket, ring_fd, out);
    close_everything();
    if (sender > 0)
        pg_spawn_reap(sender);
    quit(0);
}

void pg_spawn_reap(Int keeper)
{
    while (pg_syscall(__NR_wait4, keeper, 0, __VKI_WALL, 0) == -VKI_EINTR)
        continue;
}
