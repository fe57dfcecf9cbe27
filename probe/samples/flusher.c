#include "probe/samples/flusher.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define BOUTS 16
#define TRIES_IN_A_BOUT 8
#define TRY_PAUSE_US 10
#define BOUT_PAUSE_US 50
#define LONGEST_BOUT_NS 500000

/*
 * The process's own flushes, of a page or two, raise the same count as ours. But it cannot make as
 * many in the few microseconds that a try takes, unless its threads meet too.
 */
#define REPEATS_IN_A_TRY 8

/* In a bout, the calling thread repeats its advice while the partner tries to meet it. */
typedef struct {
    const ProbeHandle *handle;
    uint64_t address;
    int is_over;
    gboolean has_flushed;
} Bout;

struct ProbeFlusher {
    GThread *partner;
    GAsyncQueue *bouts;   /* A bout without a handle ends the partner. */
    GAsyncQueue *results; /* Each bout comes back here. */
};

static long count_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static gboolean try_to_meet(const Bout *bout)
{
    const ProbeHandle *handle = bout->handle;
    long switch_count = count_switches();
    uint32_t before = probe_tables_count_flushes(handle->tables, handle->pagemap);
    probe_handle_repeat_advice(handle, bout->address, REPEATS_IN_A_TRY);
    uint32_t after = probe_tables_count_flushes(handle->tables, handle->pagemap);
    return after - before >= REPEATS_IN_A_TRY && count_switches() == switch_count;
}

/* If the two threads share a CPU, the partner's timer must interrupt the other in mid-call. */
static void *run_partner(void *data)
{
    ProbeFlusher *flusher = data;
    probe_begin_urgency(2);
    prctl(PR_SET_TIMERSLACK, 1);
    for (Bout *bout; (bout = g_async_queue_pop(flusher->bouts))->handle;) {
        for (guint i = 0; i < TRIES_IN_A_BOUT && !bout->has_flushed; i++) {
            g_usleep(TRY_PAUSE_US);
            if (g_atomic_int_get(&bout->is_over))
                break;
            bout->has_flushed = try_to_meet(bout);
        }
        g_atomic_int_set(&bout->is_over, TRUE);
        g_async_queue_push(flusher->results, bout);
    }
    return NULL;
}

ProbeFlusher *probe_flusher_new(void)
{
    ProbeFlusher *flusher = g_new0(ProbeFlusher, 1);
    flusher->bouts = g_async_queue_new();
    flusher->results = g_async_queue_new();
    flusher->partner = g_thread_new("flusher", run_partner, flusher);
    return flusher;
}

void probe_flusher_free(ProbeFlusher *flusher)
{
    Bout last = {0};
    g_async_queue_push(flusher->bouts, &last);
    g_thread_join(flusher->partner);
    g_async_queue_unref(flusher->bouts);
    g_async_queue_unref(flusher->results);
    g_free(flusher);
}

/* Returns 0, or the errno with which the advice failed. */
static int run_bout(ProbeFlusher *flusher, Bout *bout)
{
    gboolean is_urgent = probe_begin_urgency(1);
    g_async_queue_push(flusher->bouts, bout);
    uint64_t end_ns = pg_clock_now_ns() + LONGEST_BOUT_NS;
    int cause = 0;
    while (!cause && !g_atomic_int_get(&bout->is_over) && pg_clock_now_ns() < end_ns)
        cause = probe_handle_repeat_advice(bout->handle, bout->address, PROBE_MAX_REPEATS);
    g_atomic_int_set(&bout->is_over, TRUE);
    probe_end_urgency(is_urgent);
    g_async_queue_pop(flusher->results);
    return cause;
}

gboolean probe_flusher_flush(ProbeFlusher *flusher, ProbeHandle *handle, uint64_t address)
{
    for (guint i = 0; i < BOUTS && probe_handle_await_lock(handle, FALSE); i++) {
        Bout bout = {.handle = handle, .address = address};
        int cause = run_bout(flusher, &bout);
        probe_handle_note_failure(handle, cause);
        if (cause || bout.has_flushed)
            return !cause;
        g_usleep(BOUT_PAUSE_US);
    }
    return FALSE;
}
