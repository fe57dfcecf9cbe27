#include "preload/common/exec.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "preload/common/symbols.h"

static struct {
    int (*execve)(const char *, char *const *, char *const *);
    int (*execvpe)(const char *, char *const *, char *const *);
    int (*execveat)(int, const char *, char *const *, char *const *, int);
    int (*fexecve)(int, char *const *, char *const *);
} next;

/* The loader may not be asked after a fork. But another library's constructor may exec earlier. */
__attribute__((constructor)) static void find_next(void)
{
    if (next.fexecve)
        return;
    FIND_NEXT(execve);
    FIND_NEXT(execvpe);
    FIND_NEXT(execveat);
    FIND_NEXT(fexecve);
}

static void prepare(const char *program, bool searches, char *const *environment)
{
    find_next();
    exec_prepare(program, searches, environment);
}

static void prepare_at(int fd, const char *path, char *const *environment)
{
    find_next();
    char whole[512];
    if (fd == AT_FDCWD || *path == '/')
        prepare(path, false, environment);
    else if (snprintf(whole, sizeof whole, "/proc/self/fd/%d%s%s", fd, *path ? "/" : "", path) <
             (int)sizeof whole)
        prepare(whole, false, environment);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    prepare(path, false, envp);
    return next.execve(path, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    prepare(path, false, environ);
    return next.execve(path, argv, environ);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    prepare(file, true, envp);
    return next.execvpe(file, argv, envp);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    prepare(file, true, environ);
    return next.execvpe(file, argv, environ);
}

EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    prepare_at(fd, path, envp);
    return next.execveat(fd, path, argv, envp, flags);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    prepare_at(fd, "", envp);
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
    prepare(program, searches, environment);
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
