/* Reads the probe's ring through libbpf. Linked first, it takes the place of the probe's own. */
#include "probe/ebpf/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "lib/base/error.h"

struct ProbeEbpfRing {
    struct ring_buffer *buffer;
    void (*take)(const void *record, void *data);
    void *data;
};

static int on_record(void *context, void *record, size_t size_bytes G_GNUC_UNUSED)
{
    const ProbeEbpfRing *ring = context;
    ring->take(record, ring->data);
    return 0;
}

ProbeEbpfRing *probe_ebpf_ring_new(int map_fd, size_t size_bytes G_GNUC_UNUSED, GError **error)
{
    ProbeEbpfRing *ring = g_new0(ProbeEbpfRing, 1);
    if ((ring->buffer = ring_buffer__new(map_fd, on_record, ring, NULL)))
        return ring;
    pg_fail(error, PG_ERROR_IO, "cannot map the eBPF ring: %s", g_strerror(errno));
    g_free(ring);
    return NULL;
}

void probe_ebpf_ring_free(ProbeEbpfRing *ring)
{
    ring_buffer__free(ring->buffer);
    g_free(ring);
}

/* libbpf does not tell whether it stopped at a record that is still being written. */
gboolean probe_ebpf_ring_read(ProbeEbpfRing *ring, void (*take)(const void *record, void *data),
                              void *data)
{
    ring->take = take;
    ring->data = data;
    return ring_buffer__consume(ring->buffer) >= 0;
}
