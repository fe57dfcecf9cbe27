#include "probe/light/counts.h"

#include <errno.h>
#include <signal.h>

#include "probe/light/latencies.h"
#include "probe/light/sizes.h"
#include "probe/track/events.h"

#define REMEMBERED_EXITS 256
/* A sample also stands for its thread's later faults of its class, for this long. */
#define SAMPLE_LIFETIME_NS UINT64_C(5000000000)
#define KEPT_SAMPLES 3

G_STATIC_ASSERT(PROBE_CAUSE_COUNT == PG_CAUSE_COUNT);
G_STATIC_ASSERT((int)PROBE_CAUSE_SPURIOUS == PG_CAUSE(SPURIOUS));

typedef struct {
    uint64_t time_ns;
    uint64_t ip;
    uint32_t stack;
    uint32_t space;
    uint32_t fault_class;
} Sample;

/* How much of a thread's counts the run has. */
typedef struct {
    uint32_t pid;
    gboolean has_counts;
    gboolean was_gone; /* Its process had ended at the last tidying. */
    uint32_t generation;
    uint64_t start_ns, joined_ns;
    uint64_t minor_count, major_count;
    ProbeTallies tallies;
    Sample samples[KEPT_SAMPLES]; /* Each is the latest of its class. */
} Thread;

struct ProbeCounter {
    ProbeProcesses *processes;
    const ProbeRings *rings;
    ProbeLatencies latencies;
    GHashTable *threads; /* Thread, by the address of the kernel's task */
    struct {
        uint32_t pid, space;
        uint64_t joined_ns;
    } exits[REMEMBERED_EXITS];
    size_t exit_count;
};

ProbeCounter *probe_counter_new(ProbeProcesses *processes, const ProbeRings *rings,
                                const ProbeState *state)
{
    ProbeCounter *counter = g_new0(ProbeCounter, 1);
    counter->processes = processes;
    counter->rings = rings;
    probe_latencies_init(&counter->latencies, state->timings);
    counter->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return counter;
}

void probe_counter_free(ProbeCounter *counter)
{
    g_hash_table_unref(counter->threads);
    g_free(counter);
}

/*
 * If a thread's last record was lost, another may come to have its address. Their starts tell them
 * apart, except that a thread which calls exec takes the id and the start of the first one.
 */
static Thread *thread_of(ProbeCounter *counter, const ProbeCounts *record)
{
    void *task = GSIZE_TO_POINTER(record->task);
    Thread *thread = g_hash_table_lookup(counter->threads, task);
    if (!thread || thread->pid != record->head.pid ||
        (thread->start_ns != record->start_ns && record->head.tid != record->head.pid)) {
        thread = g_new0(Thread, 1);
        thread->pid = record->head.pid;
        g_hash_table_insert(counter->threads, task, thread);
    }
    thread->start_ns = record->start_ns;
    return thread;
}

/* Returns the record's sample, which the thread keeps, or NULL if it has none. */
static const Sample *take_sample(ProbeCounter *counter, Thread *thread, ProbeProcess *process,
                                 const ProbeCounts *record)
{
    /* Until exec returns, the registers are those of the program before. */
    if (!record->sample_ip || process->is_in_exec)
        return NULL;
    PgEvent code = {.tid = record->head.tid, .ip = record->sample_ip};
    probe_events_set_sampled_code(counter->processes, process, &code, record->head.time_ns,
                                  record->sample_stack_key);
    Sample *place = thread->samples;
    for (Sample *other = place; other < thread->samples + KEPT_SAMPLES; other++)
        if (other->fault_class == record->sample_class ||
            (place->fault_class != record->sample_class && other->time_ns < place->time_ns))
            place = other;
    *place = (Sample){counter->processes->output.time_ns, code.ip, code.stack, process->space,
                      record->sample_class};
    return place;
}

static void send_faults(ProbeCounter *counter, uint32_t space, Pagein__Kind kind, PgEvent event,
                        uint64_t count)
{
    ProbeOutput *output = &counter->processes->output;
    for (; count; count -= event.count) {
        event.count = MIN(count, UINT32_MAX);
        PgItem item = {.kind = kind, .space = space, .time_ns = output->time_ns, .event = event};
        pg_producer_add(output->producer, &item);
        item.kind = PG_KIND(SWAP_IN);
        item.event.latency_ns = item.event.cause = 0;
        if (event.cause == PG_CAUSE(SWAP))
            pg_producer_add(output->producer, &item);
    }
}

/* Sends the faults of one class, with the code of its latest sample if that is recent. */
static void send_class(ProbeCounter *counter, const Thread *thread, uint32_t space, uint32_t tid,
                       uint32_t fault_class, uint64_t count)
{
    PgEvent event = {.tid = tid,
                     .cause = fault_class / 2,
                     .access = fault_class % 2 ? PG_ACCESS(WRITE) : PG_ACCESS(UNKNOWN),
                     .latency_ns = probe_latencies_estimate(&counter->latencies, fault_class / 2)};
    for (const Sample *sample = thread->samples; sample < thread->samples + KEPT_SAMPLES; sample++)
        if (sample->fault_class == fault_class && sample->space == space &&
            counter->processes->output.time_ns < sample->time_ns + SAMPLE_LIFETIME_NS) {
            event.ip = sample->ip;
            event.stack = sample->stack;
        }
    send_faults(counter, space, PG_KIND(MINOR), event, count);
}

/* Moves a count that may wrap around up towards `now`, by at most `limit`. Returns how far. */
static uint32_t advance(uint32_t *count, uint32_t now, uint64_t limit)
{
    uint32_t step = MIN((uint64_t)MAX((int32_t)(now - *count), 0), limit);
    *count += step;
    return step;
}

static uint64_t excess(uint64_t count, uint64_t before)
{
    return count - MIN(count, before);
}

/*
 * The faults of a thread that is older than its part in the run count from its first tally. So do
 * those of one that has left the run's cgroup and come back.
 */
static void begin_counts(ProbeCounter *counter, Thread *thread, const ProbeCounts *record,
                         uint64_t joined_ns)
{
    thread->has_counts = TRUE;
    thread->joined_ns = joined_ns;
    if (probe_rings_our_time_ns(counter->rings, record->start_ns) >= joined_ns)
        return;
    thread->minor_count = record->minor_count;
    for (int i = 0; i < PROBE_FAULT_CLASSES; i++)
        thread->minor_count =
            excess(thread->minor_count, record->tallies.faults[i] - thread->tallies.faults[i]);
    thread->major_count = excess(record->major_count, record->tallies.told_major_count -
                                                          thread->tallies.told_major_count);
}

/*
 * The kernel's own counts decide the totals. What they have beyond the tallies are faults that had
 * no trap, or whose tallies another thread has pushed out, and those have no cause.
 */
static void send_counts(ProbeCounter *counter, Thread *thread, const ProbeCounts *record,
                        uint32_t space)
{
    uint32_t tid = record->head.tid;
    uint64_t minor_count = excess(record->minor_count, thread->minor_count);
    thread->minor_count += minor_count;
    for (uint32_t i = 0; i < PROBE_FAULT_CLASSES; i++) {
        uint32_t count =
            advance(&thread->tallies.faults[i], record->tallies.faults[i], minor_count);
        minor_count -= count;
        if (count && space)
            send_class(counter, thread, space, tid, i, count);
    }

    thread->major_count +=
        advance(&thread->tallies.told_major_count, record->tallies.told_major_count, UINT32_MAX);
    uint64_t major_count = excess(record->major_count,
                                  thread->major_count + (record->is_in_fault && !record->is_last));
    thread->major_count += major_count;
    if (!space)
        return;
    send_faults(counter, space, PG_KIND(MINOR), (PgEvent){.tid = tid}, minor_count);
    send_faults(counter, space, PG_KIND(MAJOR), (PgEvent){.tid = tid}, major_count);
}

static ProbeFaultMix mix_of(Thread *thread, const ProbeTallies *now)
{
    uint32_t fresh = PROBE_FAULT_CLASS(PROBE_CAUSE_ZERO, 1);
    return (ProbeFaultMix){
        .fresh_count = MAX((int32_t)(now->faults[fresh] - thread->tallies.faults[fresh]), 0),
        .heap_count = advance(&thread->tallies.heap_count, now->heap_count, UINT32_MAX),
        .remap_count = advance(&thread->tallies.remap_count, now->remap_count, UINT32_MAX)};
}

void probe_counter_read_counts(ProbeCounter *counter, const ProbeCounts *record)
{
    ProbeProcesses *processes = counter->processes;
    pid_t pid = (pid_t)record->head.pid;
    ProbeProcess *process = record->is_last ? probe_processes_find(processes, pid)
                                            : probe_processes_adopt(processes, pid);
    uint32_t space = process ? process->space : 0;
    uint64_t joined_ns = process ? process->joined_ns : UINT64_MAX;
    for (size_t i = 1; !space && i <= MIN(counter->exit_count, REMEMBERED_EXITS); i++) {
        size_t at = (counter->exit_count - i) % REMEMBERED_EXITS;
        if (counter->exits[at].pid == record->head.pid) {
            space = counter->exits[at].space;
            joined_ns = counter->exits[at].joined_ns;
        }
    }

    Thread *thread = thread_of(counter, record);
    if (thread->generation && thread->generation != record->generation) {
        /* The tallies that were lost may have counted major faults that have had their records. */
        thread->major_count = excess(record->major_count, record->tallies.told_major_count);
        thread->tallies = (ProbeTallies){0};
    }
    thread->generation = record->generation;
    if (!thread->has_counts || thread->joined_ns != joined_ns)
        begin_counts(counter, thread, record, joined_ns);
    ProbeFaultMix mix = mix_of(thread, &record->tallies);
    const Sample *sample = process ? take_sample(counter, thread, process, record) : NULL;
    if (sample && sample->fault_class == PROBE_FAULT_CLASS(PROBE_CAUSE_ZERO, 1)) {
        mix.ip = sample->ip;
        mix.stack = sample->stack;
    }
    if (process)
        probe_size_read(processes, process, record, mix);
    send_counts(counter, thread, record, space);
    if (record->is_last)
        g_hash_table_remove(counter->threads, GSIZE_TO_POINTER(record->task));
}

void probe_counter_see_exit(ProbeCounter *counter, const ProbeProcess *process)
{
    size_t at = counter->exit_count++ % REMEMBERED_EXITS;
    counter->exits[at].pid = process->pid;
    counter->exits[at].space = process->space;
    counter->exits[at].joined_ns = process->joined_ns;
}

static gboolean has_left(void *task G_GNUC_UNUSED, void *data, void *counter)
{
    Thread *thread = data;
    ProbeProcesses *processes = ((ProbeCounter *)counter)->processes;
    /*
     * The last threads of a process that has just ended get until the next time. One that has only
     * left the run's cgroup keeps its tallies, and may come back.
     */
    gboolean is_gone = !probe_processes_find(processes, (pid_t)thread->pid) &&
                       kill((pid_t)thread->pid, 0) != 0 && errno == ESRCH;
    gboolean was_gone = thread->was_gone;
    thread->was_gone = is_gone;
    return is_gone && was_gone;
}

void probe_counter_tidy(ProbeCounter *counter)
{
    g_hash_table_foreach_remove(counter->threads, has_left, counter);
}
