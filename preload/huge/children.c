/* Says when a program is started that the library will not reach. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "preload/huge/obstacle.h"
#include "preload/huge/say.h"
#include "preload/huge/settings.h"
#include "preload/huge/start.h"
#include "preload/huge/watcher.h"

static bool has_setting(char *const *environment, const char *name, const char *part)
{
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, strlen(name)) == 0 && strstr(*environment, part))
            return true;
    return false;
}

static void check(const char *program, bool searches, char *const *environment)
{
    int saved_errno = errno;
    library_start();
    watcher_before_release();
    const char *obstacle = obstacle_of(program, searches);
    bool is_there = (searches && !strchr(program, '/')) || access(program, X_OK) == 0;
    if (!obstacle && is_there &&
        !(has_setting(environment, "LD_PRELOAD=", HUGE_LIBRARY) &&
          has_setting(environment, "GLIBC_TUNABLES=", "glibc.malloc.hugetlb=")))
        obstacle =
            "is started without pagein's LD_PRELOAD or GLIBC_TUNABLES, so huge pages may "
            "cover only a part of its heap, or none; put `pagein huge run --` right before it";
    if (obstacle)
        say(program, "%s", obstacle);
    errno = saved_errno;
}

static void check_at(int fd, const char *path, char *const *environment)
{
    library_start();
    char whole[512];
    if (fd == AT_FDCWD || *path == '/')
        check(path, false, environment);
    else if (snprintf(whole, sizeof whole, "/proc/self/fd/%d%s%s", fd, *path ? "/" : "", path) <
             (int)sizeof whole)
        check(whole, false, environment);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    check(path, false, envp);
    return next.execve(path, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    check(path, false, environ);
    return next.execve(path, argv, environ);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    check(file, true, envp);
    return next.execvpe(file, argv, envp);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    check(file, true, environ);
    return next.execvpe(file, argv, environ);
}

EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    check_at(fd, path, envp);
    return next.execveat(fd, path, argv, envp, flags);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    check_at(fd, "", envp);
    return next.fexecve(fd, argv, envp);
}

/*
 * Does the work of execl() and its kin. The arguments end with NULL. With `has_environment`, the
 * environment follows that NULL.
 */
static int exec_list(const char *program, bool searches, bool has_environment, const char *first,
                     va_list rest)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);

    char *argv[count];
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    char *const *environment = has_environment ? va_arg(rest, char *const *) : environ;
    check(program, searches, environment);
    return (searches ? next.execvpe : next.execve)(program, argv, environment);
}

EXPORTED int execl(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = exec_list(path, false, false, arg, rest);
    va_end(rest);
    return result;
}

EXPORTED int execle(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = exec_list(path, false, true, arg, rest);
    va_end(rest);
    return result;
}

EXPORTED int execlp(const char *file, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = exec_list(file, true, false, arg, rest);
    va_end(rest);
    return result;
}

EXPORTED int posix_spawn(pid_t *pid, const char *path,
                         const posix_spawn_file_actions_t *file_actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    check(path, false, envp);
    return next.posix_spawn(pid, path, file_actions, attrp, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file,
                          const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    check(file, true, envp);
    return next.posix_spawnp(pid, file, file_actions, attrp, argv, envp);
}
