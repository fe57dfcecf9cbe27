/* Reads the rings in the order of time, and reports what they have dropped. */
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "probe/perf/ring_set.h"

/* In place of its event's id, a PERF_RECORD_LOST is given the time of the record before it. */
#define LOSS_FROM_WORD 1
#define LOSS_COUNT_WORD 2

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
    /* A record that is not a sample ends with its time and its event's id. */
    const struct perf_event_header *header = (const void *)at(rings, ring, tail);
    size_t offset = header->type == PERF_RECORD_SAMPLE ? offsetof(ProbeSample, time_ns)
                                                       : header->size - 2 * sizeof(uint64_t);
    memcpy(&ring->next_time_ns, at(rings, ring, tail + offset), sizeof ring->next_time_ns);
    ring->next_time_ns = probe_rings_our_time_ns(rings, ring->next_time_ns);
}

static void read_record(ProbeRings *rings, Ring *ring, ProbeRingReader reader, void *data)
{
    uint64_t tail = ring->control->data_tail;
    const struct perf_event_header *record = (const void *)at(rings, ring, tail);
    size_t room_bytes = rings->ring_bytes - (tail & (rings->ring_bytes - 1));
    if (record->size > room_bytes || record->type == PERF_RECORD_LOST) {
        size_t first_bytes = MIN(record->size, room_bytes);
        memcpy(rings->joined, record, first_bytes);
        memcpy((char *)rings->joined + first_bytes, at(rings, ring, 0), record->size - first_bytes);
        record = (const void *)rings->joined;
    }
    if (record->type == PERF_RECORD_LOST)
        rings->joined[LOSS_FROM_WORD] = ring->read_time_ns;
    ring->read_time_ns = ring->next_time_ns;
    reader(record, ring->next_time_ns, data);
    __atomic_store_n(&ring->control->data_tail, tail + record->size, __ATOMIC_RELEASE);
    look_at_tail(rings, ring);
}

/*
 * A record that is still being written when the rings are looked at may be passed over. But all
 * that follows from it is later than the time of looking, so causes stay before their effects.
 */
void probe_rings_read(ProbeRings *rings, uint64_t until_ns, ProbeRingReader reader, void *data)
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
            read_record(rings, first, reader, data);
    }
}

gboolean probe_rings_is_major(const ProbeRings *rings, const ProbeSample *sample)
{
    return g_hash_table_contains(rings->major_ids, GSIZE_TO_POINTER(sample->id));
}

gboolean probe_rings_have_page_sizes(const ProbeRings *rings)
{
    return rings->page_size_field != 0;
}

gboolean probe_rings_have_spare_stacks(const ProbeRings *rings)
{
    return rings->has_spare_stacks;
}

uint64_t probe_rings_page_bytes(const ProbeRings *rings, const ProbeSample *sample)
{
    const uint64_t *field = sample->rest;
    if (rings->has_spare_stacks) {
        field += 1 + *field;
        field += *field == PERF_SAMPLE_REGS_ABI_NONE ? 1 : 1 + PROBE_SAMPLED_REGISTER_COUNT;
    }
    return rings->page_size_field ? *field : 0;
}

static void add_loss(ProbeRings *rings, uint64_t count, uint64_t from_ns, ProbeOutput *output)
{
    rings->lost_count += count;
    g_autofree char *cause = g_strconcat("a perf ring was full; ", probe_rings_advice(rings), NULL);
    probe_output_counted_loss(output, count, cause, MAX(from_ns, 1));
}

void probe_rings_report_loss(ProbeRings *rings, const struct perf_event_header *record,
                             ProbeOutput *output)
{
    add_loss(rings, ((const uint64_t *)record)[LOSS_COUNT_WORD],
             ((const uint64_t *)record)[LOSS_FROM_WORD], output);
}

/* Returns the kernel's own count of dropped records. Lowers `from_ns` to when they may have begun.
 */
static uint64_t count_drops(const ProbeRings *rings, uint64_t *from_ns)
{
    uint64_t lost_count = 0;
    for (guint i = 0; rings->read_format && i < rings->rings->len * EVENTS_OF_A_CPU; i++) {
        uint64_t values[2];
        if (event_at(rings, i) >= 0 &&
            read(event_at(rings, i), values, sizeof values) == sizeof values && values[1]) {
            lost_count += values[1];
            *from_ns =
                MIN(*from_ns, g_array_index(rings->rings, Ring, i / EVENTS_OF_A_CPU).read_time_ns);
        }
    }
    return lost_count;
}

gboolean probe_rings_have_dropped(const ProbeRings *rings)
{
    uint64_t from_ns = UINT64_MAX;
    return rings->lost_count || count_drops(rings, &from_ns);
}

void probe_rings_report_last_loss(ProbeRings *rings, ProbeOutput *output)
{
    uint64_t from_ns = UINT64_MAX;
    uint64_t lost_count = count_drops(rings, &from_ns);
    if (lost_count > rings->lost_count)
        add_loss(rings, lost_count - rings->lost_count, from_ns, output);
}
