#include "perf_rings.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stream/error.h"

#define SMALLEST_RING_BYTES (64u << 10)
#define MAPPINGS_SHARE 8 /* of the buffer, for rings that get no faults */
#define NO_RECORD UINT64_MAX

static const char LOSS_CAUSE[] = "a perf ring was full; a larger --buffer may help";

typedef struct {
    int cpu;
    int fd;
    uint64_t minor_id;
    struct perf_event_mmap_page *control;
    uint64_t next_time_ns; /* of the record at the tail */
} Ring;

struct ProbeRings {
    ProbeRequest request;
    GArray *rings; /* Ring */
    GArray *fds;   /* every event */
    size_t ring_bytes;
    int wake_fd;
    uint64_t read_format;
    uint64_t lost_count;
    int64_t clock_offset_ns;
    uint64_t looked_ns;   /* every record up to then has been seen */
    uint64_t earliest_ns; /* of the records that were left */
    uint64_t joined[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* for a record that wraps around */
};

static void fail_to_open(int cause, GError **error)
{
    g_auto(GStrv) level = probe_read_lines("/proc/sys/kernel/perf_event_paranoid");
    uint64_t number = 0;
    if (level[0])
        probe_parse_numbers(level[0], 10, &number, 1);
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
    else if (cause == EOVERFLOW)
        pg_fail(error, PG_ERROR_IO,
                "the stacks are deeper than the setting kernel.perf_event_max_stack allows");
    else
        pg_fail(error, PG_ERROR_IO, "cannot open a perf event: %s", g_strerror(cause));
}

static struct perf_event_attr attributes_for(const ProbeRings *rings, uint64_t event)
{
    gboolean is_command = rings->request.target == PROBE_TARGET_COMMAND;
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

static int open_event(ProbeRings *rings, struct perf_event_attr *attributes, int cpu)
{
    pid_t pid = attributes->inherit ? rings->request.pid : -1;
    attributes->read_format = rings->read_format;
    int fd = syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && errno == EINVAL && rings->read_format) {
        rings->read_format = 0; /* Linux 6.0 began to count losses outside the ring */
        return open_event(rings, attributes, cpu);
    }
    if (fd >= 0)
        g_array_append_val(rings->fds, fd);
    return fd;
}

static void unmap_rings(ProbeRings *rings)
{
    for (guint i = 0; i < rings->rings->len; i++) {
        Ring *ring = &g_array_index(rings->rings, Ring, i);
        if (ring->control)
            munmap(g_steal_pointer(&ring->control), rings->ring_bytes + getpagesize());
    }
}

/* Without root, the rings together must fit the limit on locked memory. */
static gboolean map_rings(ProbeRings *rings, GError **error)
{
    for (guint i = 0; i < rings->rings->len; i++) {
        Ring *ring = &g_array_index(rings->rings, Ring, i);
        void *memory = mmap(NULL, rings->ring_bytes + getpagesize(), PROT_READ | PROT_WRITE,
                            MAP_SHARED, ring->fd, 0);
        if (memory != MAP_FAILED) {
            ring->control = memory;
            continue;
        }
        if (rings->ring_bytes <= MAX(SMALLEST_RING_BYTES, (size_t)getpagesize()))
            return pg_fail(error, PG_ERROR_IO,
                           "cannot map a perf ring: %s; raise ulimit -l or the setting "
                           "kernel.perf_event_mlock_kb",
                           g_strerror(errno));
        unmap_rings(rings);
        rings->ring_bytes /= 2;
        return map_rings(rings, error);
    }
    return TRUE;
}

static struct perf_event_attr sampling(const ProbeRings *rings, uint64_t event)
{
    struct perf_event_attr attributes = attributes_for(rings, event);
    attributes.exclude_kernel = attributes.exclude_hv = TRUE;
    if (rings->request.stack_depth && event != PERF_COUNT_SW_DUMMY) {
        attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
        attributes.exclude_callchain_kernel = TRUE;
        attributes.sample_max_stack = rings->request.stack_depth;
    }
    return attributes;
}

static gboolean open_rings(ProbeRings *rings, gboolean sample_faults, GError **error)
{
    struct perf_event_attr first =
        sampling(rings, sample_faults ? PERF_COUNT_SW_PAGE_FAULTS_MIN : PERF_COUNT_SW_DUMMY);
    first.mmap = first.mmap2 = first.mmap_data = first.comm = first.comm_exec = first.task = TRUE;
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        Ring ring = {.cpu = cpu, .fd = open_event(rings, &first, cpu)};
        if (ring.fd < 0 && errno == ENODEV)
            continue; /* the CPU is offline */
        if (ring.fd < 0 || ioctl(ring.fd, PERF_EVENT_IOC_ID, &ring.minor_id) != 0) {
            fail_to_open(errno, error);
            return FALSE;
        }
        g_array_append_val(rings->rings, ring);
    }

    size_t share_bytes = rings->request.buffer_bytes / MAX(rings->rings->len, 1) /
                         (sample_faults ? 1 : MAPPINGS_SHARE);
    rings->ring_bytes = MAX(SMALLEST_RING_BYTES, (size_t)1 << (g_bit_storage(share_bytes) - 1));
    if (!map_rings(rings, error))
        return FALSE;

    struct perf_event_attr major = sampling(rings, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    for (guint i = 0; i < rings->rings->len; i++) {
        const Ring *ring = &g_array_index(rings->rings, Ring, i);
        epoll_ctl(rings->wake_fd, EPOLL_CTL_ADD, ring->fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
        if (!sample_faults)
            continue;
        int fd = open_event(rings, &major, ring->cpu);
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0) {
            fail_to_open(errno, error);
            return FALSE;
        }
    }
    return TRUE;
}

ProbeRings *probe_rings_open(const ProbeRequest *request, gboolean sample_faults, GError **error)
{
    /* A large machine needs more events than the usual 1024 descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    ProbeRings *rings = g_new0(ProbeRings, 1);
    rings->request = *request;
    rings->rings = g_array_new(FALSE, FALSE, sizeof(Ring));
    rings->fds = g_array_new(FALSE, FALSE, sizeof(int));
    rings->wake_fd = epoll_create1(EPOLL_CLOEXEC);
    rings->read_format = PERF_FORMAT_LOST;
    rings->clock_offset_ns = probe_procfs_clock_offset_ns();
    if (!open_rings(rings, sample_faults, error))
        g_clear_pointer(&rings, probe_rings_free);
    return rings;
}

void probe_rings_free(ProbeRings *rings)
{
    unmap_rings(rings);
    for (guint i = 0; i < rings->fds->len; i++)
        close(g_array_index(rings->fds, int, i));
    close(rings->wake_fd);
    g_array_unref(rings->fds);
    g_array_unref(rings->rings);
    g_free(rings);
}

gboolean probe_rings_run_on_faults(ProbeRings *rings, int minor_program, int major_program,
                                   GError **error)
{
    for (guint i = 0; i < rings->rings->len * 2; i++) {
        struct perf_event_attr attributes = attributes_for(
            rings, i % 2 ? PERF_COUNT_SW_PAGE_FAULTS_MAJ : PERF_COUNT_SW_PAGE_FAULTS_MIN);
        attributes.sample_type = PERF_SAMPLE_ADDR; /* the kernel prepares even unwritten samples */
        int fd = open_event(rings, &attributes, g_array_index(rings->rings, Ring, i / 2).cpu);
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, i % 2 ? major_program : minor_program)) {
            fail_to_open(errno, error);
            return FALSE;
        }
    }
    return TRUE;
}

int probe_rings_wake_fd(const ProbeRings *rings)
{
    return rings->wake_fd;
}

uint64_t probe_rings_our_time_ns(const ProbeRings *rings, uint64_t kernel_time_ns)
{
    return kernel_time_ns + rings->clock_offset_ns;
}

static const char *at(const ProbeRings *rings, const Ring *ring, uint64_t position)
{
    return (const char *)ring->control + ring->control->data_offset +
           (position & (rings->ring_bytes - 1));
}

static void look_at_tail(const ProbeRings *rings, Ring *ring)
{
    uint64_t tail = ring->control->data_tail;
    ring->next_time_ns = NO_RECORD;
    if (tail == __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE))
        return;
    /* Other records end with their time and their event's id. */
    const struct perf_event_header *header = (const void *)at(rings, ring, tail);
    size_t offset = header->type == PERF_RECORD_SAMPLE ? offsetof(ProbeSample, time_ns)
                                                       : header->size - 2 * sizeof(uint64_t);
    memcpy(&ring->next_time_ns, at(rings, ring, tail + offset), sizeof ring->next_time_ns);
    ring->next_time_ns = probe_rings_our_time_ns(rings, ring->next_time_ns);
}

static void read_record(ProbeRings *rings, Ring *ring, ProbeOutput *output,
                        const ProbeRingReader *reader)
{
    uint64_t tail = ring->control->data_tail;
    const struct perf_event_header *record = (const void *)at(rings, ring, tail);
    size_t room_bytes = rings->ring_bytes - (tail & (rings->ring_bytes - 1));
    if (record->size > room_bytes) {
        memcpy(rings->joined, record, room_bytes);
        memcpy((char *)rings->joined + room_bytes, at(rings, ring, 0), record->size - room_bytes);
        record = (const void *)rings->joined;
    }

    output->time_ns = ring->next_time_ns;
    if (record->type == PERF_RECORD_SAMPLE) {
        if (reader->sample)
            reader->sample(record, ((const ProbeSample *)record)->id != ring->minor_id,
                           reader->data);
    } else if (record->type == PERF_RECORD_LOST) {
        uint64_t count = ((const uint64_t *)record)[2];
        rings->lost_count += count;
        probe_output_loss(output, count, LOSS_CAUSE);
    } else {
        reader->other(record, reader->data);
    }
    __atomic_store_n(&ring->control->data_tail, tail + record->size, __ATOMIC_RELEASE);
    look_at_tail(rings, ring);
}

/*
 * A record that is still being written when the rings are looked at may be passed over. But all
 * that follows from it is later than the time of looking, so causes stay before their effects.
 */
void probe_rings_read(ProbeRings *rings, uint64_t until_ns, ProbeOutput *output,
                      const ProbeRingReader *reader)
{
    if (until_ns > rings->looked_ns) {
        struct epoll_event woken[16];
        epoll_wait(rings->wake_fd, woken, G_N_ELEMENTS(woken), 0);
        rings->looked_ns = pg_clock_now_ns();
        for (guint i = 0; i < rings->rings->len; i++)
            look_at_tail(rings, &g_array_index(rings->rings, Ring, i));
    } else if (until_ns < rings->earliest_ns) {
        return;
    }
    for (;;) {
        Ring *first = NULL;
        uint64_t second_ns = rings->earliest_ns = NO_RECORD;
        for (guint i = 0; i < rings->rings->len; i++) {
            Ring *ring = &g_array_index(rings->rings, Ring, i);
            second_ns = MIN(second_ns, MAX(ring->next_time_ns, rings->earliest_ns));
            if (ring->next_time_ns < rings->earliest_ns) {
                rings->earliest_ns = ring->next_time_ns;
                first = ring;
            }
        }
        if (!first || rings->earliest_ns > until_ns)
            return;
        while (first->next_time_ns <= MIN(until_ns, second_ns))
            read_record(rings, first, output, reader);
    }
}

void probe_rings_disable(ProbeRings *rings)
{
    for (guint i = 0; i < rings->fds->len; i++)
        ioctl(g_array_index(rings->fds, int, i), PERF_EVENT_IOC_DISABLE, 0);
}

void probe_rings_report_last_loss(ProbeRings *rings, ProbeOutput *output)
{
    uint64_t lost_count = 0;
    for (guint i = 0; rings->read_format && i < rings->fds->len; i++) {
        uint64_t values[2];
        if (read(g_array_index(rings->fds, int, i), values, sizeof values) == sizeof values)
            lost_count += values[1];
    }
    if (lost_count > rings->lost_count)
        probe_output_loss(output, lost_count - rings->lost_count, LOSS_CAUSE);
}
