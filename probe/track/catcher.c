#include "probe/track/catcher.h"

#include <fcntl.h>
#include <unistd.h>

#include "probe/perf/records.h"
#include "probe/perf/rings.h"
#include "probe/track/openers.h"
#include "probe/track/watcher.h"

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
    ProbeCodeListener listener;
    ProbeWatcher *watcher;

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
    g_autoptr(Elf) elf = catcher->listener.hear ? pg_elf_open_any(opener, NULL) : NULL;
    if (elf)
        catcher->listener.hear(catcher->listener.data, pid, &area, elf);
}

static void catch_all(void *data)
{
    ProbeCatcher *catcher = data;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&catcher->lock);
    probe_rings_read(catcher->rings, UINT64_MAX - 1, catch_mapping, catcher);
}

ProbeCatcher *probe_catcher_new(const ProbeRequest *request, const uint64_t *followed,
                                ProbeCodeListener listener)
{
    ProbeCatcher *catcher = g_new0(ProbeCatcher, 1);
    catcher->followed = followed;
    catcher->listener = listener;
    g_mutex_init(&catcher->lock);
    catcher->rings = probe_rings_open(request, PROBE_RINGS_OF_CODE, NULL);
    if (catcher->rings) {
        /*
         * Grow the table of descriptors now. Once there are threads, growing it waits for a grace
         * period of 10 ms.
         */
        int wake_fd = probe_rings_wake_fd(catcher->rings);
        int highest = fcntl(wake_fd, F_DUPFD_CLOEXEC, wake_fd + 2 * MAX_HELD_FILES);
        if (highest >= 0)
            close(highest);
        catcher->watcher = probe_watcher_new("catcher", wake_fd, catch_all, catcher);
    }
    if (!catcher->watcher)
        g_clear_pointer(&catcher, probe_catcher_free);
    return catcher;
}

void probe_catcher_free(ProbeCatcher *catcher)
{
    g_clear_pointer(&catcher->watcher, probe_watcher_free);
    g_clear_pointer(&catcher->rings, probe_rings_free);
    g_queue_clear_full(&catcher->held, free_held);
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
