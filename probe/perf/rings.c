/* Opens the events, and maps their rings. ring_reading.c reads them. */

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "probe/perf/ring_set.h"

#define SMALLEST_RING_BYTES (64u << 10)
#define FAULT_RING_BYTES_BESIDE_STACKS (256u << 10)
#define CODE_RING_BYTES (16u << 10)
#define MAPPINGS_SHARE 8    /* Rings that get no faults take the buffer's size divided by this. */
#define SAMPLES_PER_WAKE 16 /* This doubles with each smaller size of copy. */

#define MORE_LOCKED_MEMORY "raise ulimit -l or the setting kernel.perf_event_mlock_kb"

static void fail_to_open(int cause, GError **error)
{
    g_auto(GStrv) level = pg_read_lines("/proc/sys/kernel/perf_event_paranoid");
    uint64_t number = 0;
    if (level[0])
        pg_parse_numbers(level[0], 10, &number, 1);
    if ((cause == EACCES || cause == EPERM) && number > 2 && geteuid() != 0)
        pg_fail(error, PG_ERROR_IO,
                "the kernel refuses perf events, since kernel.perf_event_paranoid is %s; "
                "run as root, or allow them with: sysctl kernel.perf_event_paranoid=2",
                level[0]);
    else if (cause == EACCES || cause == EPERM)
        pg_fail(error, PG_ERROR_IO,
                "the kernel refuses perf events (%s; kernel.perf_event_paranoid is %s); "
                "they need CAP_PERFMON here, and in a container a seccomp profile that allows them",
                g_strerror(cause), level[0] ? level[0] : "not known");
    else
        pg_fail(error, PG_ERROR_IO, "cannot open a perf event: %s", g_strerror(cause));
}

static struct perf_event_attr attributes_for(const ProbeRings *rings, uint64_t event)
{
    gboolean is_command = probe_rings_are_inherited(&rings->request);
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = event,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
        .disabled = is_command,
        .enable_on_exec = is_command,
        .inherit = is_command,
        .sample_id_all = TRUE,
        .use_clockid = TRUE,
        .clockid = CLOCK_MONOTONIC,
    };
}

static int open_event(ProbeRings *rings, struct perf_event_attr attributes, int cpu)
{
    pid_t pid = attributes.inherit ? rings->request.pid : -1;
    for (;;) {
        struct perf_event_attr all = attributes;
        all.read_format = rings->read_format;
        all.sample_type |= rings->page_size_field;
        int fd = syscall(SYS_perf_event_open, &all, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0 || errno != EINVAL || !(rings->read_format || rings->page_size_field))
            return fd;
        /* Linux 6.0 began to count losses outside the ring, and 5.11 to tell a page's size. */
        *(rings->read_format ? &rings->read_format : &rings->page_size_field) = 0;
    }
}

static struct perf_event_attr sampling(const ProbeRings *rings, uint64_t event)
{
    struct perf_event_attr attributes = attributes_for(rings, event);
    attributes.exclude_kernel = attributes.exclude_hv = TRUE;
    if (rings->kind != PROBE_RINGS_OF_STACKS && !rings->has_spare_stacks)
        return attributes;
    attributes.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
    attributes.exclude_callchain_kernel = TRUE;
    attributes.sample_regs_user = PROBE_SAMPLED_REGISTERS;
    if (rings->has_spare_stacks)
        return attributes;
    /*
     * Many kernels, such as 6.12, build one sample for all the events that count a fault, so each
     * event gets the id and the size of those before it. A pinned event is served last.
     */
    attributes.pinned = TRUE;
    attributes.sample_type |= PERF_SAMPLE_STACK_USER;
    attributes.sample_stack_user = PROBE_COPY_BYTES(0);
    attributes.wakeup_events = SAMPLES_PER_WAKE;
    return attributes;
}

static gboolean samples_faults(const ProbeRings *rings)
{
    return rings->kind == PROBE_RINGS_OF_FAULTS || rings->kind == PROBE_RINGS_OF_STACKS;
}

static int open_first_event(ProbeRings *rings, int cpu)
{
    struct perf_event_attr first = sampling(
        rings, samples_faults(rings) ? PERF_COUNT_SW_PAGE_FAULTS_MIN : PERF_COUNT_SW_DUMMY);
    first.mmap = first.mmap2 = rings->kind != PROBE_RINGS_OF_STACKS;
    if (rings->kind == PROBE_RINGS_OF_CODE)
        first.wakeup_watermark = first.watermark = 1;
    else if (rings->kind != PROBE_RINGS_OF_STACKS)
        first.comm = first.comm_exec = first.task = TRUE;
    first.mmap_data = first.task && !rings->request.is_light;
    return open_event(rings, first, cpu);
}

static gboolean map_ring(const ProbeRings *rings, Ring *ring)
{
    void *memory = mmap(NULL, rings->ring_bytes + getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED,
                        ring->fds[0], 0);
    ring->control = memory == MAP_FAILED ? NULL : memory;
    return ring->control != NULL;
}

static void unmap_ring(const ProbeRings *rings, Ring *ring)
{
    if (ring->control)
        munmap(g_steal_pointer(&ring->control), rings->ring_bytes + getpagesize());
}

static void close_ring(const ProbeRings *rings, Ring *ring)
{
    unmap_ring(rings, ring);
    for (int i = 0; i < EVENTS_OF_A_CPU; i++)
        if (ring->fds[i] >= 0)
            close(ring->fds[i]);
}

static void close_rings(ProbeRings *rings)
{
    for (guint i = 0; i < rings->rings->len; i++)
        close_ring(rings, &g_array_index(rings->rings, Ring, i));
    g_array_set_size(rings->rings, 0);
}

static void shrink_rings(ProbeRings *rings, size_t size_bytes)
{
    for (guint i = 0; i < rings->rings->len; i++)
        unmap_ring(rings, &g_array_index(rings->rings, Ring, i));
    rings->ring_bytes = MAX(size_bytes, (size_t)getpagesize());
    rings->is_capped = TRUE;
}

/* Without root, the rings together must fit the limit on locked memory. */
static gboolean map_rings(ProbeRings *rings, GError **error)
{
    Ring *all = (Ring *)rings->rings->data;
    for (guint i = 0; i < rings->rings->len;) {
        if (map_ring(rings, &all[i++]))
            continue;
        if (rings->ring_bytes <= MAX(SMALLEST_RING_BYTES, (size_t)getpagesize()))
            return pg_fail(error, PG_ERROR_IO, "cannot map a perf ring: %s; " MORE_LOCKED_MEMORY,
                           g_strerror(errno));
        shrink_rings(rings, rings->ring_bytes / 2);
        i = 0;
    }
    return TRUE;
}

static gboolean attach_programs(ProbeRings *rings, Ring *ring)
{
    for (int is_major = 0; is_major < 2; is_major++) {
        if (!rings->programs[is_major] || ring->fds[1 + is_major] >= 0)
            continue;
        struct perf_event_attr attributes = attributes_for(
            rings, is_major ? PERF_COUNT_SW_PAGE_FAULTS_MAJ : PERF_COUNT_SW_PAGE_FAULTS_MIN);
        /* Ask for little, since the kernel prepares even the samples that it does not write. */
        attributes.sample_type = PERF_SAMPLE_ADDR;
        int fd = ring->fds[1 + is_major] = open_event(rings, attributes, ring->cpu);
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, rings->programs[is_major]) != 0)
            return FALSE;
    }
    return TRUE;
}

/* Returns the event for minor faults that copies this size of stack. Major faults have only one. */
static int *copying_event(Ring *ring, int size)
{
    return &ring->fds[size ? 1 + size : 0];
}

static gboolean add_smaller_copies(ProbeRings *rings, Ring *ring)
{
    for (int size = 1; size < PROBE_COPY_SIZE_COUNT; size++) {
        struct perf_event_attr attributes = sampling(rings, PERF_COUNT_SW_PAGE_FAULTS_MIN);
        attributes.enable_on_exec = FALSE;
        attributes.sample_stack_user = PROBE_COPY_BYTES(size);
        attributes.wakeup_events <<= size;
        int fd = *copying_event(ring, size) = open_event(rings, attributes, ring->cpu);
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fds[0]) != 0)
            return FALSE;
    }
    return TRUE;
}

void probe_rings_set_copy_size(ProbeRings *rings, int size)
{
    /* The new event comes on first, so that no fault passes between the two. */
    for (guint i = 0; size != rings->copy_size && i < rings->rings->len; i++) {
        Ring *ring = &g_array_index(rings->rings, Ring, i);
        ioctl(*copying_event(ring, size), PERF_EVENT_IOC_ENABLE, 0);
        ioctl(*copying_event(ring, rings->copy_size), PERF_EVENT_IOC_DISABLE, 0);
    }
    rings->copy_size = size;
}

/* Adds a mapped ring's other events. Sets errno if it fails. */
static gboolean complete_ring(ProbeRings *rings, Ring *ring)
{
    epoll_ctl(rings->wake_fd, EPOLL_CTL_ADD, ring->fds[0],
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    if (!samples_faults(rings))
        return attach_programs(rings, ring);
    uint64_t id;
    int fd = ring->fds[1] =
        open_event(rings, sampling(rings, PERF_COUNT_SW_PAGE_FAULTS_MAJ), ring->cpu);
    return fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fds[0]) == 0 &&
           ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0 &&
           g_hash_table_add(rings->major_ids, GSIZE_TO_POINTER(id)) &&
           (rings->kind != PROBE_RINGS_OF_STACKS || add_smaller_copies(rings, ring));
}

static gboolean do_for_each_ring(ProbeRings *rings, gboolean (*step)(ProbeRings *, Ring *),
                                 GError **error)
{
    for (guint i = 0; i < rings->rings->len; i++)
        if (!step(rings, &g_array_index(rings->rings, Ring, i))) {
            fail_to_open(errno, error);
            return FALSE;
        }
    return TRUE;
}

static gboolean open_rings(ProbeRings *rings, GError **error)
{
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        Ring ring = {cpu, {open_first_event(rings, cpu), -1, -1, -1}, NULL, NO_RECORD, 0};
        if (ring.fds[0] >= 0) {
            g_array_append_val(rings->rings, ring);
        } else if (errno != ENODEV) { /* ENODEV means that the CPU is offline. */
            fail_to_open(errno, error);
            return FALSE;
        }
    }
    size_t share_bytes = rings->request.buffer_bytes / MAX(rings->rings->len, 1) /
                         (samples_faults(rings) ? 1 : MAPPINGS_SHARE);
    rings->ring_bytes =
        rings->kind == PROBE_RINGS_OF_CODE
            ? MAX(CODE_RING_BYTES, (size_t)getpagesize())
            : MAX(SMALLEST_RING_BYTES, (size_t)1 << (g_bit_storage(share_bytes) - 1));
    if (!map_rings(rings, error))
        return FALSE;
    if (rings->is_capped && rings->has_spare_stacks) {
        close_rings(rings);
        rings->has_spare_stacks = FALSE;
        return open_rings(rings, error);
    }
    /* The rings of stacks come next, and need nearly all that this user may lock. */
    if (rings->is_capped && rings->kind == PROBE_RINGS_OF_FAULTS && rings->request.stack_depth) {
        shrink_rings(rings, MIN(rings->ring_bytes / 2, FAULT_RING_BYTES_BESIDE_STACKS));
        if (!map_rings(rings, error))
            return FALSE;
    }
    if (rings->is_capped && rings->request.is_buffer_chosen && rings->kind != PROBE_RINGS_OF_STACKS)
        pg_say("the perf rings have only %zu KiB, and not the %zu MiB of --buffer; for "
               "more, " MORE_LOCKED_MEMORY,
               rings->ring_bytes * rings->rings->len >> 10, rings->request.buffer_bytes >> 20);
    return do_for_each_ring(rings, complete_ring, error);
}

ProbeRings *probe_rings_open(const ProbeRequest *request, ProbeRingsKind kind, GError **error)
{
    /* A large machine needs more events than the usual 1024 descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    ProbeRings *rings = g_new0(ProbeRings, 1);
    rings->request = *request;
    rings->kind = kind;
    rings->rings = g_array_new(FALSE, FALSE, sizeof(Ring));
    rings->major_ids = g_hash_table_new(NULL, NULL);
    rings->wake_fd = epoll_create1(EPOLL_CLOEXEC);
    rings->read_format = PERF_FORMAT_LOST;
    rings->page_size_field = kind == PROBE_RINGS_OF_FAULTS ? PERF_SAMPLE_DATA_PAGE_SIZE : 0;
    rings->has_spare_stacks = kind == PROBE_RINGS_OF_FAULTS && request->stack_depth;
    rings->clock_offset_ns = pg_procfs_clock_offset_ns();
    if (!open_rings(rings, error))
        g_clear_pointer(&rings, probe_rings_free);
    return rings;
}

void probe_rings_free(ProbeRings *rings)
{
    close_rings(rings);
    close(rings->wake_fd);
    g_hash_table_unref(rings->major_ids);
    g_array_unref(rings->rings);
    g_free(rings);
}

gboolean probe_rings_renew_cpu(ProbeRings *rings, int cpu)
{
    for (guint i = rings->rings->len; i-- > 0;)
        if (g_array_index(rings->rings, Ring, i).cpu == cpu) {
            close_ring(rings, &g_array_index(rings->rings, Ring, i));
            g_array_remove_index(rings->rings, i);
        }
    Ring ring = {cpu, {open_first_event(rings, cpu), -1, -1, -1}, NULL, NO_RECORD, 0};
    gboolean is_open = ring.fds[0] >= 0 && map_ring(rings, &ring) && complete_ring(rings, &ring);
    if (is_open)
        g_array_append_val(rings->rings, ring);
    else
        close_ring(rings, &ring);
    return is_open;
}

gboolean probe_rings_run_on_faults(ProbeRings *rings, int minor_program, int major_program,
                                   GError **error)
{
    rings->programs[0] = minor_program;
    rings->programs[1] = major_program;
    return do_for_each_ring(rings, attach_programs, error);
}

void probe_rings_run_on_minor_faults(ProbeRings *rings, int program)
{
    rings->programs[0] = program;
    for (guint i = 0; i < rings->rings->len; i++) {
        Ring *ring = &g_array_index(rings->rings, Ring, i);
        if (ring->fds[1] >= 0)
            close(ring->fds[1]);
        ring->fds[1] = -1;
        attach_programs(rings, ring);
    }
}

int probe_rings_wake_fd(const ProbeRings *rings)
{
    return rings->wake_fd;
}

void probe_rings_disable(ProbeRings *rings)
{
    for (guint i = 0; i < rings->rings->len * EVENTS_OF_A_CPU; i++)
        if (event_at(rings, i) >= 0)
            ioctl(event_at(rings, i), PERF_EVENT_IOC_DISABLE, 0);
}

const char *probe_rings_advice(const ProbeRings *rings)
{
    return rings->is_capped ? "it is as large as this user may have; " MORE_LOCKED_MEMORY
                            : "a larger --buffer may help";
}
