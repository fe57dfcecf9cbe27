#include "probe/ebpf/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "probe/ebpf/bpf/stack_records.h"

/* The kernel repeats the ring after its end, so that a record which wraps around is whole. */
#define OVERHANG_BYTES 16384
G_STATIC_ASSERT(BPF_RINGBUF_HDR_SZ + sizeof(ProbeStackRecord) +
                    2 * PROBE_MAX_FRAMES * sizeof(ProbeFrameRecord) <=
                OVERHANG_BYTES);
G_STATIC_ASSERT(BPF_RINGBUF_HDR_SZ + sizeof(ProbeTask) + PROBE_ARGUMENT_BYTES <= OVERHANG_BYTES);

#define RELEASE_STEP_BYTES (64u << 10)

struct ProbeEbpfRing {
    size_t size_bytes;
    uint64_t *read_position;
    uint64_t *write_position; /* The records start on the page after this. */
};

static size_t readable_bytes(const ProbeEbpfRing *ring)
{
    return getpagesize() + ring->size_bytes + OVERHANG_BYTES;
}

ProbeEbpfRing *probe_ebpf_ring_new(int map_fd, size_t size_bytes, GError **error)
{
    ProbeEbpfRing *ring = g_new0(ProbeEbpfRing, 1);
    ring->size_bytes = size_bytes;
    ring->read_position = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
    ring->write_position =
        mmap(NULL, readable_bytes(ring), PROT_READ, MAP_SHARED, map_fd, getpagesize());
    if (ring->read_position == MAP_FAILED || ring->write_position == MAP_FAILED) {
        pg_fail(error, PG_ERROR_IO, "cannot map the eBPF ring: %s", g_strerror(errno));
        g_clear_pointer(&ring, probe_ebpf_ring_free);
    }
    return ring;
}

void probe_ebpf_ring_free(ProbeEbpfRing *ring)
{
    if (ring->read_position != MAP_FAILED)
        munmap(ring->read_position, getpagesize());
    if (ring->write_position != MAP_FAILED)
        munmap(ring->write_position, readable_bytes(ring));
    g_free(ring);
}

gboolean probe_ebpf_ring_read(ProbeEbpfRing *ring, void (*take)(const void *record, void *data),
                              void *data)
{
    const char *records = (const char *)ring->write_position + getpagesize();
    uint64_t end = __atomic_load_n(ring->write_position, __ATOMIC_ACQUIRE);
    uint64_t position = *ring->read_position;
    for (uint64_t released = position; position < end;) {
        const char *header = records + (position & (ring->size_bytes - 1));
        uint32_t size_bytes = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
        if (size_bytes & BPF_RINGBUF_BUSY_BIT)
            break;
        if (!(size_bytes & BPF_RINGBUF_DISCARD_BIT))
            take(header + BPF_RINGBUF_HDR_SZ, data);
        position += ((size_bytes & ~BPF_RINGBUF_DISCARD_BIT) + BPF_RINGBUF_HDR_SZ + 7) / 8 * 8;
        if (position - released >= RELEASE_STEP_BYTES) {
            __atomic_store_n(ring->read_position, position, __ATOMIC_RELEASE);
            released = position;
        }
    }
    __atomic_store_n(ring->read_position, position, __ATOMIC_RELEASE);
    return position == end;
}
