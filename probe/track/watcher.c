#include "probe/track/watcher.h"

#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/thread.h"

#define SHORTEST_SLICE_NS 100000

struct ProbeWatcher {
    void (*answer)(void *data);
    void *data;
    int stop_fd;
    int epoll_fd;
    sem_t readiness;
    GThread *thread;
};

/*
 * With a real-time priority, which needs root, the thread runs before a process can go on. From
 * Linux 6.12 on, any thread that asks for short turns gets its turn sooner.
 */
static void hurry(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {sizeof attributes, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
                    .runtime_ns = SHORTEST_SLICE_NS};
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) != 0)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *watch(void *data)
{
    ProbeWatcher *watcher = data;
    hurry();
    sem_post(&watcher->readiness);
    for (struct epoll_event event = {0}; !event.data.u32;)
        if (epoll_wait(watcher->epoll_fd, &event, 1, -1) == 1)
            watcher->answer(watcher->data);
    return NULL;
}

ProbeWatcher *probe_watcher_new(const char *name, int fd, void (*answer)(void *data), void *data)
{
    ProbeWatcher *watcher = g_new(ProbeWatcher, 1);
    *watcher = (ProbeWatcher){answer, data, eventfd(0, EFD_CLOEXEC), epoll_create1(EPOLL_CLOEXEC),
                              .thread = NULL};
    sem_init(&watcher->readiness, 0, 0);
    struct epoll_event stop = {.events = EPOLLIN, .data.u32 = TRUE};
    struct epoll_event wake = {.events = EPOLLIN | EPOLLET};
    if (epoll_ctl(watcher->epoll_fd, EPOLL_CTL_ADD, watcher->stop_fd, &stop) == 0 &&
        epoll_ctl(watcher->epoll_fd, EPOLL_CTL_ADD, fd, &wake) == 0)
        watcher->thread = pg_thread_new(name, watch, watcher, NULL);
    if (watcher->thread)
        TEMP_FAILURE_RETRY(sem_wait(&watcher->readiness));
    else
        g_clear_pointer(&watcher, probe_watcher_free);
    return watcher;
}

void probe_watcher_free(ProbeWatcher *watcher)
{
    if (watcher->thread) {
        eventfd_write(watcher->stop_fd, 1);
        g_thread_join(watcher->thread);
    }
    if (watcher->stop_fd >= 0)
        close(watcher->stop_fd);
    if (watcher->epoll_fd >= 0)
        close(watcher->epoll_fd);
    sem_destroy(&watcher->readiness);
    g_free(watcher);
}
