#include "probe/samples/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define LOCK_LOOKS 128
#define LOOKS_BETWEEN_SLEEPS 4
#define LOCK_SLEEP_US 50

void probe_handle_note_failure(ProbeHandle *handle, int cause)
{
    if (cause == EPERM || cause == EACCES || cause == ENOSYS)
        handle->refusal = cause;
}

gboolean probe_handle_open(ProbeHandle *handle, const ProbeTables *tables, pid_t pid)
{
    *handle = (ProbeHandle){tables, pid, pg_procfs_open_pagemap(pid), -1, 0};
    if (handle->pagemap < 0) {
        probe_handle_note_failure(handle, errno);
        return FALSE;
    }
    handle->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    return handle->pidfd >= 0 && probe_tables_read_state(tables, handle->pagemap);
}

void probe_handle_close(ProbeHandle *handle)
{
    if (handle->pagemap >= 0)
        close(handle->pagemap);
    if (handle->pidfd >= 0)
        close(handle->pidfd);
    handle->pagemap = handle->pidfd = -1;
}

gboolean probe_begin_urgency(int priority)
{
    return sched_getscheduler(0) == SCHED_OTHER &&
           sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority}) == 0;
}

void probe_end_urgency(gboolean has_begun)
{
    if (has_begun)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
}

gboolean probe_handle_await_lock(const ProbeHandle *handle, gboolean writes)
{
    const ProbeMemoryState *memory = &handle->tables->slice->memory;
    uint64_t obstacles = writes ? UINT64_MAX : PROBE_LOCK_HAS_WRITER | PROBE_LOCK_HAS_WAITERS;
    uint64_t first_writer = 0;
    for (guint look = 1; look <= LOCK_LOOKS; look++) {
        if (!probe_tables_read_state(handle->tables, handle->pagemap))
            return FALSE;
        if (!(memory->lock_count & obstacles))
            return TRUE;
        /* Threads that take turns may never leave the lock free, but none of them keeps it long. */
        if (memory->lock_count & PROBE_LOCK_HAS_WRITER) {
            first_writer = first_writer ?: memory->lock_owner;
            if (memory->lock_owner != first_writer)
                return TRUE;
        }
        if (look % LOOKS_BETWEEN_SLEEPS == 0)
            g_usleep(LOCK_SLEEP_US);
    }
    return FALSE;
}

static uint64_t thread_time_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

uint64_t probe_handle_clear_half(ProbeHandle *handle, ProbeHalf half)
{
    static const char orders[] = {
        [PROBE_HALF_ANONYMOUS] = '2', [PROBE_HALF_FILES] = '3', [PROBE_HALF_COUNT] = '1'};
    g_autofree char *path =
        g_strdup_printf("/proc/%d/clear_refs", pg_procfs_living_thread(handle->pid));
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0) {
        probe_handle_note_failure(handle, errno);
        return 0;
    }
    uint64_t spent_ns = 0;
    gboolean is_urgent = probe_begin_urgency(1);
    if (probe_handle_await_lock(handle, TRUE)) {
        uint64_t start_ns = thread_time_ns();
        if (write(fd, &orders[half], 1) == 1)
            spent_ns = thread_time_ns() - start_ns + 1;
    }
    probe_end_urgency(is_urgent);
    close(fd);
    return spent_ns;
}

static int advise(const ProbeHandle *handle, const struct iovec *ranges, guint count)
{
    return syscall(SYS_process_madvise, handle->pidfd, ranges, count, MADV_COLD, 0) < 0 ? errno : 0;
}

gboolean probe_handle_clear_range(ProbeHandle *handle, uint64_t start, uint64_t end)
{
    gboolean is_urgent = probe_begin_urgency(1);
    int cause = probe_handle_await_lock(handle, FALSE)
                    ? advise(handle, &(struct iovec){(void *)start, end - start}, 1)
                    : EBUSY;
    probe_end_urgency(is_urgent);
    probe_handle_note_failure(handle, cause);
    /* The kernel tells of a hole in the range only after it has done all the rest. */
    return cause == 0 || cause == ENOMEM;
}

int probe_handle_repeat_advice(const ProbeHandle *handle, uint64_t address, guint count)
{
    g_assert(count <= PROBE_MAX_REPEATS);
    struct iovec ranges[PROBE_MAX_REPEATS];
    for (guint i = 0; i < count; i++)
        ranges[i] = (struct iovec){(void *)address, getpagesize()};
    return advise(handle, ranges, count);
}
