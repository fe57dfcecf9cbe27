#include "preload/huge/watcher.h"

#include <errno.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "preload/huge/settings.h"

/* A process is measured again once its peak has grown by a 64th and by 1 MiB. */
#define GROWTH_DIVISOR 64
#define LEAST_GROWTH_KIB 1024

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_bytes;
static long measured_peak_kib;

static void check_in(void)
{
    if (!address_bytes)
        return;
    int saved_errno = errno;
    /* free() comes here, and is no cancellation point. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        const struct timeval patience = {.tv_sec = 1};
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        char none;
        if (connect(fd, (const struct sockaddr *)&address, address_bytes) == 0)
            recv(fd, &none, 1, 0);
        close(fd);
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

void watcher_before_release(void)
{
    struct rusage usage;
    if (!address_bytes || getrusage(RUSAGE_SELF, &usage) != 0)
        return;
    long seen_kib = __atomic_load_n(&measured_peak_kib, __ATOMIC_RELAXED);
    if (usage.ru_maxrss <= seen_kib + seen_kib / GROWTH_DIVISOR + LEAST_GROWTH_KIB)
        return;
    __atomic_store_n(&measured_peak_kib, usage.ru_maxrss, __ATOMIC_RELAXED);
    check_in();
}

static void in_child(void)
{
    measured_peak_kib = 0;
    check_in();
}

void watcher_start(void)
{
    const char *name = getenv(HUGE_WATCHER_VARIABLE);
    size_t length = name ? strlen(name) : 0;
    if (length == 0 || length >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path + 1, name, length); /* NOLINT(bugprone-not-null-terminated-result) */
    address_bytes = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    pthread_atfork(NULL, NULL, in_child);
    check_in();
}

__attribute__((destructor)) static void on_exit_of_process(void)
{
    check_in();
}
