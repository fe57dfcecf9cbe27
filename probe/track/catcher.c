#include "probe/track/catcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/base/thread.h"
#include "probe/perf/records.h"
#include "probe/perf/rings.h"
#include "probe/track/openers.h"

/* A process makes all the mappings of a binary within this time of mapping its code. */
#define LIFETIME_NS UINT64_C(50000000)
#define MAX_HELD_FILES 512

/* A file that a build or a test has just written is likely to be written again, in place. */
#define YOUNG_NS UINT64_C(2000000000)
#define MAX_COPY_BYTES (8u << 20)
#define MAX_HELD_BYTES (32u << 20)

typedef struct {
    ProbeCatch caught;
    pid_t pid;
    uint64_t device;
    uint64_t inode;
    uint64_t time_ns;
} Held;

struct ProbeCatcher {
    const uint64_t *followed;
    int stop_fd;
    sem_t readiness;
    GThread *thread;

    GMutex lock; /* This guards the members below. Only the main thread removes from `held`. */
    ProbeRings *rings;
    GQueue held; /* Held, oldest first */
    size_t held_bytes;
};

static GBytes *copy_if_young(const ProbeCatcher *catcher, const char *opener,
                             const struct stat *status)
{
    char *content;
    size_t size_bytes = status->st_size;
    if (pg_timespec_ns(status->st_ctim) + YOUNG_NS < (uint64_t)g_get_real_time() * 1000 ||
        size_bytes > MAX_COPY_BYTES || catcher->held_bytes + size_bytes > MAX_HELD_BYTES ||
        !g_file_get_contents(opener, &content, &size_bytes, NULL))
        return NULL;
    return g_bytes_new_take(content, size_bytes);
}

static size_t bytes_of(const Held *held)
{
    return held->caught.content ? g_bytes_get_size(held->caught.content) : 0;
}

static void free_held(void *data)
{
    Held *held = data;
    close(held->caught.fd);
    g_bytes_unref(held->caught.content);
    g_free(held);
}

static void catch_mapping(const struct perf_event_header *record, uint64_t time_ns, void *data)
{
    ProbeCatcher *catcher = data;
    PgProcArea area;
    pid_t pid = record->type == PERF_RECORD_MMAP2 ? probe_perf_read_mapping(record, &area) : 0;
    if (!pid || !area.inode || area.shared || catcher->held.length >= MAX_HELD_FILES ||
        (catcher->followed &&
         !(__atomic_load_n(&catcher->followed[pid / 64], __ATOMIC_RELAXED) >> pid % 64 & 1)))
        return;
    g_autofree char *path = probe_opener_find(&area, &pid, 1);
    int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    Held *held =
        g_memdup2(&(Held){{.fd = fd}, pid, area.device, area.inode, time_ns}, sizeof *held);
    g_autofree char *opener = g_strdup_printf("/proc/self/fd/%d", fd);
    struct stat *status = &held->caught.status;
    gboolean is_file =
        fstat(fd, status) == 0 && S_ISREG(status->st_mode) && status->st_ino == area.inode;
    held->caught.content = is_file ? copy_if_young(catcher, opener, status) : NULL;
    if (!is_file || probe_opener_has_changed(opener, &area, time_ns)) {
        free_held(held);
        return;
    }
    catcher->held_bytes += bytes_of(held);
    g_queue_push_tail(&catcher->held, held);
}

static void *watch(void *data)
{
    ProbeCatcher *catcher = data;
    /* With this priority, which needs root, the thread runs before the process can go on. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    struct pollfd waits[] = {{catcher->stop_fd, POLLIN, 0},
                             {probe_rings_wake_fd(catcher->rings), POLLIN, 0}};
    sem_post(&catcher->readiness);
    while (!waits[0].revents) {
        ppoll(waits, G_N_ELEMENTS(waits), NULL, NULL);
        g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&catcher->lock);
        probe_rings_read(catcher->rings, UINT64_MAX - 1, catch_mapping, catcher);
    }
    return NULL;
}

ProbeCatcher *probe_catcher_new(const ProbeRequest *request, const uint64_t *followed)
{
    ProbeCatcher *catcher = g_new0(ProbeCatcher, 1);
    catcher->followed = followed;
    g_mutex_init(&catcher->lock);
    sem_init(&catcher->readiness, 0, 0);
    catcher->stop_fd = eventfd(0, EFD_CLOEXEC);
    /*
     * Grow the table of descriptors now. Once there are threads, growing it waits for a grace
     * period of 10 ms.
     */
    int highest = fcntl(catcher->stop_fd, F_DUPFD_CLOEXEC, catcher->stop_fd + 2 * MAX_HELD_FILES);
    if (highest >= 0)
        close(highest);
    if (catcher->stop_fd >= 0 &&
        (catcher->rings = probe_rings_open(request, PROBE_RINGS_OF_CODE, NULL)))
        catcher->thread = pg_thread_new("catcher", watch, catcher, NULL);
    if (catcher->thread)
        TEMP_FAILURE_RETRY(sem_wait(&catcher->readiness));
    else
        g_clear_pointer(&catcher, probe_catcher_free);
    return catcher;
}

void probe_catcher_free(ProbeCatcher *catcher)
{
    if (catcher->thread) {
        eventfd_write(catcher->stop_fd, 1);
        g_thread_join(catcher->thread);
    }
    if (catcher->stop_fd >= 0)
        close(catcher->stop_fd);
    g_clear_pointer(&catcher->rings, probe_rings_free);
    g_queue_clear_full(&catcher->held, free_held);
    sem_destroy(&catcher->readiness);
    g_mutex_clear(&catcher->lock);
    g_free(catcher);
}

void probe_catcher_expire(ProbeCatcher *catcher, uint64_t time_ns)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&catcher->lock);
    for (Held *held;
         (held = g_queue_peek_head(&catcher->held)) && held->time_ns + LIFETIME_NS < time_ns;) {
        catcher->held_bytes -= bytes_of(held);
        free_held(g_queue_pop_head(&catcher->held));
    }
}

const ProbeCatch *probe_catcher_find(ProbeCatcher *catcher, pid_t pid, const PgProcArea *area,
                                     uint64_t time_ns)
{
    probe_catcher_expire(catcher, time_ns);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&catcher->lock);
    const Held *nearest = NULL;
    uint64_t nearest_ns = LIFETIME_NS;
    for (const GList *each = catcher->held.head; each; each = each->next) {
        const Held *held = each->data;
        uint64_t distance_ns = MAX(held->time_ns, time_ns) - MIN(held->time_ns, time_ns);
        if (held->pid == pid && held->inode == area->inode && held->device == area->device &&
            distance_ns < nearest_ns) {
            nearest = held;
            nearest_ns = distance_ns;
        }
    }
    return nearest ? &nearest->caught : NULL;
}
