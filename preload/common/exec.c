#include "preload/common/exec.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "preload/common/symbols.h"

#define PRELOADS "LD_PRELOAD="

char exec_first_preload[PATH_MAX];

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

/* Returns the number of variables. If LD_PRELOAD must be mended, `*preloads` is set to that one. */
static size_t survey(char *const *environment, const char **preloads)
{
    size_t count = 0;
    size_t length = strlen(exec_first_preload);
    for (; length && environment && environment[count]; count++) {
        const char *variable = environment[count];
        if (strncmp(variable, PRELOADS, strlen(PRELOADS)) == 0 && variable[strlen(PRELOADS)] &&
            strncmp(variable + strlen(PRELOADS), exec_first_preload, length) != 0)
            *preloads = variable;
    }
    return count;
}

typedef struct {
    enum {
        BY_PATH,
        BY_SEARCH,
        BY_FOLDER,
        BY_DESCRIPTOR
    } way;
    const char *path;
    char *const *argv;
    int fd;
    int flags;
} Call;

/* The new environment lies on the stack, since this may be a child of vfork(). */
static int carry_out(Call call, char *const *environment)
{
    const char *preloads = NULL;
    size_t count = survey(environment, &preloads);
    char *variables[preloads ? count + 1 : 1];
    char mended[preloads ? strlen(preloads) + strlen(exec_first_preload) + 2 : 1];
    if (preloads) {
        char *end = stpcpy(stpcpy(stpcpy(mended, PRELOADS), exec_first_preload), ":");
        stpcpy(end, preloads + strlen(PRELOADS));
        for (size_t i = 0; i <= count; i++)
            variables[i] = environment[i] == preloads ? mended : environment[i];
        environment = variables;
    }
    if (call.way == BY_FOLDER)
        return next.execveat(call.fd, call.path, call.argv, environment, call.flags);
    if (call.way == BY_DESCRIPTOR)
        return next.fexecve(call.fd, call.argv, environment);
    return (call.way == BY_SEARCH ? next.execvpe : next.execve)(call.path, call.argv, environment);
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
    return carry_out((Call){.way = BY_PATH, .path = path, .argv = argv}, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    prepare(path, false, environ);
    return carry_out((Call){.way = BY_PATH, .path = path, .argv = argv}, environ);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    prepare(file, true, envp);
    return carry_out((Call){.way = BY_SEARCH, .path = file, .argv = argv}, envp);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    prepare(file, true, environ);
    return carry_out((Call){.way = BY_SEARCH, .path = file, .argv = argv}, environ);
}

EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    prepare_at(fd, path, envp);
    return carry_out((Call){BY_FOLDER, path, argv, fd, flags}, envp);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    prepare_at(fd, "", envp);
    return carry_out((Call){.way = BY_DESCRIPTOR, .argv = argv, .fd = fd}, envp);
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
    return carry_out((Call){.way = searches ? BY_SEARCH : BY_PATH, .path = program, .argv = argv},
                     environment);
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
