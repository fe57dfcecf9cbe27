/* The inside of a ProbeRings, which rings.c and ring_reading.c share. */
#pragma once

#include "probe/perf/rings.h"

#define NO_RECORD UINT64_MAX
#define EVENTS_OF_A_CPU (1 + PROBE_COPY_SIZE_COUNT)

typedef struct {
    int cpu;
    int fds[EVENTS_OF_A_CPU]; /* The first event has the ring. An event that is not open has -1. */
    struct perf_event_mmap_page *control;
    uint64_t next_time_ns; /* the time of the record at the tail, or NO_RECORD */
    uint64_t read_time_ns; /* the time of the record that was read last */
} Ring;

struct ProbeRings {
    ProbeRequest request;
    ProbeRingsKind kind;
    GArray *rings;         /* Ring */
    GHashTable *major_ids; /* a set of the ids of the events for major faults */
    int programs[2];       /* the eBPF programs for minor and major faults, or 0 */
    size_t ring_bytes;
    gboolean is_capped;       /* The rings are smaller than was asked for. */
    uint64_t page_size_field; /* PERF_SAMPLE_DATA_PAGE_SIZE, if samples end with that */
    gboolean has_spare_stacks;
    int copy_size;
    int wake_fd;
    uint64_t read_format;
    uint64_t lost_count;
    int64_t clock_offset_ns;
    uint64_t looked_ns;   /* Every record up to this time has been seen. */
    uint64_t earliest_ns; /* the time of the earliest record that was left unread */
    uint64_t joined[(UINT16_MAX + 1) / sizeof(uint64_t)]; /* a copy of a record that wraps around */
};

static inline int event_at(const ProbeRings *rings, guint index)
{
    return g_array_index(rings->rings, Ring, index / EVENTS_OF_A_CPU).fds[index % EVENTS_OF_A_CPU];
}
