/*
 * Reads an eBPF ring. libbpf's reader maps it twice, which doubles its share of our resident
 * memory. bench/ring.py compares the two.
 */
#pragma once

#include <glib.h>

typedef struct ProbeEbpfRing ProbeEbpfRing;

ProbeEbpfRing *probe_ebpf_ring_new(int map_fd, size_t size_bytes, GError **error);
void probe_ebpf_ring_free(ProbeEbpfRing *ring);

/*
 * Passes the records that are there now to `take`. Returns FALSE if it had to stop at a record that
 * is still being written.
 */
gboolean probe_ebpf_ring_read(ProbeEbpfRing *ring, void (*take)(const void *record, void *data),
                              void *data);
