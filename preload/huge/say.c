#include "preload/huge/say.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "preload/huge/settings.h"

/* While it redirects, a shell keeps the old descriptors from 10 up. */
#define SEARCHED_FDS 32

static struct {
    long pid; /* 0 if `pagein huge run` has not said */
    unsigned long long device;
    unsigned long long inode;
} target;

void say_start(void)
{
    char *text = getenv(HUGE_STDERR_VARIABLE);
    if (!text)
        return;
    target.pid = strtol(text, &text, 10);
    target.device = strtoull(text, &text, 10);
    target.inode = strtoull(text, &text, 10);
}

static bool is_target(const struct stat64 *file)
{
    return file->st_dev == target.device && file->st_ino == target.inode;
}

/* A reader that has gone must not end the program. */
static bool write_line(int fd, const char *line, size_t length)
{
    sigset_t pipe_signal;
    sigset_t original;
    sigset_t pending;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &original);
    sigpending(&pending);
    ssize_t written = TEMP_FAILURE_RETRY(write(fd, line, length));
    if (written < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    return written >= 0;
}

static void deliver(const char *line, size_t length)
{
    if (!target.pid) {
        write_line(STDERR_FILENO, line, length);
        return;
    }
    struct stat64 file;
    for (int fd = STDERR_FILENO; fd < SEARCHED_FDS; fd++)
        if (fstat64(fd, &file) == 0 && is_target(&file) && write_line(fd, line, length))
            return;
    char path[48];
    snprintf(path, sizeof path, "/proc/%ld/fd/2", target.pid);
    if (stat64(path, &file) != 0 || !is_target(&file))
        return;
    int fd = open64(path, O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    write_line(fd, line, length);
    close(fd);
}

void say(const char *program, const char *format, ...)
{
    int saved_errno = errno;
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[sizeof message + 256];
    int length = snprintf(line, sizeof line, "pagein: %.200s: %s\n", program, message);
    for (int i = 0; i < length - 1; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == 0x7f)
            line[i] = '?';
    /* calloc() comes here, and is no cancellation point. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    deliver(line, length);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}
