#include "cli/huge/watch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/huge/system.h"
#include "lib/base/compare.h"
#include "lib/base/error.h"
#include "preload/huge/settings.h"

/* Reading smaps holds up a process's own mapping calls, so it gets a small share of the time. */
#define LEAST_PAUSE_US 10000
#define PAUSE_PER_WORK 30

/* A program with a smaller heap than this, such as `env`, is forgotten when it starts another. */
#define LARGE_HEAP_BYTES (UINT64_C(8) << 20)

typedef struct {
    GPtrArray *peaks;
    GHashTable *living; /* CliPeak of each living process, by pid; `peaks` owns them */
    GBytes *own_image;
} Watch;

static void peak_clear(CliPeak *peak)
{
    g_free(peak->program);
    g_clear_pointer(&peak->image, g_bytes_unref);
}

static void peak_free(void *peak)
{
    peak_clear(peak);
    g_free(peak);
}

static CliPeak *new_peak(Watch *watch, pid_t pid)
{
    CliPeak *peak = g_new0(CliPeak, 1);
    peak->pid = pid;
    g_ptr_array_add(watch->peaks, peak);
    return peak;
}

/* Returns the auxiliary vector of the process in a /proc folder, or NULL if it is gone. */
static GBytes *read_image(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "auxv", NULL);
    char *vector;
    gsize size_bytes;
    return g_file_get_contents(path, &vector, &size_bytes, NULL)
               ? g_bytes_new_take(vector, size_bytes)
               : NULL;
}

/* Returns whether the heap is the process's own. Until it execs, a child has its parent's heap. */
static gboolean is_first_of_image(const Watch *watch, const CliPeak *peak)
{
    for (guint i = 0; watch->peaks->pdata[i] != peak; i++) {
        const CliPeak *earlier = watch->peaks->pdata[i];
        if (earlier->image && g_bytes_equal(earlier->image, peak->image))
            return FALSE;
    }
    return !watch->own_image || !g_bytes_equal(watch->own_image, peak->image);
}

static void begin_image(Watch *watch, CliPeak *peak, GBytes *image)
{
    if (peak->heap.resident_bytes >= LARGE_HEAP_BYTES && is_first_of_image(watch, peak))
        *new_peak(watch, peak->pid) = *peak;
    else
        peak_clear(peak);
    *peak = (CliPeak){peak->pid, .image = g_bytes_ref(image)};
}

/* Measures a process, and updates its peak. Returns TRUE if the process is gone. */
static gboolean measure(void *key G_GNUC_UNUSED, void *value, void *watch)
{
    CliPeak *peak = value;
    g_autofree char *folder = g_strdup_printf("/proc/%d", pg_procfs_living_thread(peak->pid));
    g_autoptr(GBytes) image = read_image(folder);
    g_autoptr(GArray) maps = cli_maps_read(peak->pid, NULL);
    g_autofree char *status_path = g_build_filename(folder, "status", NULL);
    g_autofree char *status = cli_read_setting(status_path);
    g_autofree char *name_path = g_strdup_printf("/proc/%d/comm", peak->pid);
    g_autofree char *name = cli_read_setting(name_path);
    if (!*name)
        return TRUE;
    if (!maps || !image)
        return FALSE;
    if (!peak->image || !g_bytes_equal(image, peak->image))
        begin_image(watch, peak, image);
    CliCoverage heap = cli_maps_heap(maps);
    if (heap.resident_bytes >= peak->heap.resident_bytes) {
        g_free(peak->program);
        peak->program = g_strchomp(g_steal_pointer(&name));
        peak->heap = heap;
        peak->code = cli_maps_code(maps);
        peak->refuses_huge_pages = strstr(status, "THP_enabled:\t0") != NULL;
    }
    CliCoverage shared = cli_maps_shared(maps);
    if (shared.resident_bytes >= peak->shared.resident_bytes)
        peak->shared = shared;
    return FALSE;
}

static CliPeak *peak_of(Watch *watch, pid_t pid)
{
    CliPeak *peak = g_hash_table_lookup(watch->living, GINT_TO_POINTER(pid));
    if (!peak) {
        peak = new_peak(watch, pid);
        g_hash_table_insert(watch->living, GINT_TO_POINTER(pid), peak);
    }
    return peak;
}

static void serve_check_in(Watch *watch, int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0)
        measure(NULL, peak_of(watch, peer.pid), watch);
    close(fd);
}

static int listen_for_check_ins(void)
{
    g_autofree char *id = g_uuid_string_random();
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "pagein-%s", id);
    g_setenv(HUGE_WATCHER_VARIABLE, address.sun_path + 1, TRUE);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t size_bytes = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    if (fd >= 0 &&
        (bind(fd, (struct sockaddr *)&address, size_bytes) != 0 || listen(fd, 128) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

static void follow(Watch *watch, PgChild *child, int listener)
{
    peak_of(watch, child->pid);
    gint64 due_us = g_get_monotonic_time() + LEAST_PAUSE_US;
    while (pg_child_runs(child)) {
        gint64 now_us = g_get_monotonic_time();
        if (now_us >= due_us) {
            g_hash_table_foreach_remove(watch->living, measure, watch);
            due_us =
                now_us + MAX((g_get_monotonic_time() - now_us) * PAUSE_PER_WORK, LEAST_PAUSE_US);
        }
        struct pollfd fds[] = {{listener, POLLIN, 0}, {child->relay->fd, POLLIN, 0}};
        poll(fds, G_N_ELEMENTS(fds), (int)((due_us - now_us) / 1000 + 1));
        if (fds[0].revents)
            serve_check_in(watch, listener);
    }
}

static int compare_peaks(const void *left, const void *right)
{
    uint64_t a = (*(CliPeak *const *)left)->heap.resident_bytes;
    uint64_t b = (*(CliPeak *const *)right)->heap.resident_bytes;
    return PG_COMPARE(b, a);
}

GPtrArray *cli_huge_watch(PgChildPlan plan, int *wait_status, GError **error)
{
    int listener = listen_for_check_ins();
    if (listener < 0) {
        pg_fail(error, PG_ERROR_IO, "cannot watch the command: %s", g_strerror(errno));
        return NULL;
    }
    PgRelay relay;
    pg_relay_begin(plan.relay = &relay, TRUE);
    PgChild child;
    Watch watch = {0};
    if (pg_child_start(&child, &plan, error)) {
        watch = (Watch){g_ptr_array_new_with_free_func(peak_free), g_hash_table_new(NULL, NULL),
                        read_image("/proc/self")};
        follow(&watch, &child, listener);
        g_autoptr(GError) failure = NULL;
        if (!pg_child_finish(&child, &failure))
            pg_say("%s", failure->message);
        *wait_status = child.wait_status;
        g_hash_table_unref(watch.living);
        g_clear_pointer(&watch.own_image, g_bytes_unref);
        g_ptr_array_sort(watch.peaks, compare_peaks);
    }
    close(listener);
    return watch.peaks;
}
