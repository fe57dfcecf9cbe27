#include "probe/samples/flusher.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define BOUTS 16
#define TRIES_IN_A_BOUT 8
#define FIRST_TRY_PAUSE_US 10
#define BOUT_PAUSE_US 50
#define CALLS_IN_A_BOUT 96 /* These take about half a millisecond. */

/*
 * The process's own flushes, of a page or two, raise the same count as a meeting does, so no single
 * sign proves one. But advice is as likely to find another thread at work as the look just before
 * it is, which halves the doubt with each sign.
 */
#define SIGNS_NEEDED 16
#define MISSES_IN_A_TRY 16

/* In a bout, the calling thread repeats its advice while the partner tries to meet it. */
typedef struct {
    const ProbeHandle *handle;
    uint64_t address;
    int is_over;
    guint sign_count;
} Bout;

struct ProbeFlusher {
    GThread *partner;
    pid_t partner_tid;
    GAsyncQueue *bouts;   /* A bout without a handle ends the partner. */
    GAsyncQueue *results; /* The partner puts its thread id here, and then each bout. */
};

static long count_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* A thread that had to wait for the lock has come too late for what it saw. */
static gboolean finds_sign(const Bout *bout)
{
    const ProbeHandle *handle = bout->handle;
    long switch_count = count_switches();
    ProbeFlushes before = probe_tables_read_flushes(handle->tables, handle->pagemap);
    return before.is_busy && probe_handle_repeat_advice(handle, bout->address, 1) == 0 &&
           probe_tables_read_flushes(handle->tables, handle->pagemap).count != before.count &&
           count_switches() == switch_count;
}

static void try_to_meet(Bout *bout)
{
    for (guint misses = 0; misses < MISSES_IN_A_TRY && bout->sign_count < SIGNS_NEEDED;) {
        if (finds_sign(bout))
            bout->sign_count++;
        else
            misses++;
    }
}

/*
 * If the two threads share a CPU, the partner's timer must interrupt the other in mid-call. The
 * pauses grow, since on a slow machine a short one is over before the other thread has resumed.
 */
static void *run_partner(void *data)
{
    ProbeFlusher *flusher = data;
    probe_begin_urgency(2);
    prctl(PR_SET_TIMERSLACK, 1);
    g_async_queue_push(flusher->results, GINT_TO_POINTER(gettid()));
    for (Bout *bout; (bout = g_async_queue_pop(flusher->bouts))->handle;) {
        for (guint i = 0; i < TRIES_IN_A_BOUT && bout->sign_count < SIGNS_NEEDED; i++) {
            g_usleep(FIRST_TRY_PAUSE_US << i);
            if (g_atomic_int_get(&bout->is_over))
                break;
            try_to_meet(bout);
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
    flusher->partner_tid = GPOINTER_TO_INT(g_async_queue_pop(flusher->results));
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
    int cause = 0;
    for (guint i = 0; i < CALLS_IN_A_BOUT && !cause && !g_atomic_int_get(&bout->is_over); i++)
        cause = probe_handle_repeat_advice(bout->handle, bout->address, PROBE_MAX_REPEATS);
    g_atomic_int_set(&bout->is_over, TRUE);
    probe_end_urgency(is_urgent);
    g_async_queue_pop(flusher->results);
    return cause;
}

static void allow_cpus(const ProbeFlusher *flusher, const cpu_set_t *cpus)
{
    sched_setaffinity(0, sizeof *cpus, cpus);
    sched_setaffinity(flusher->partner_tid, sizeof *cpus, cpus);
}

/*
 * The CPUs of a virtual machine may take turns on its host. Threads on two of them then hardly ever
 * meet, while threads on one still do.
 */
static int run_bout_on_one_cpu(ProbeFlusher *flusher, Bout *bout)
{
    cpu_set_t allowed, current;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return run_bout(flusher, bout);
    CPU_ZERO(&current);
    CPU_SET(sched_getcpu(), &current);
    allow_cpus(flusher, &current);
    int cause = run_bout(flusher, bout);
    allow_cpus(flusher, &allowed);
    return cause;
}

gboolean probe_flusher_flush(ProbeFlusher *flusher, ProbeHandle *handle, uint64_t address)
{
    Bout bout = {.handle = handle, .address = address};
    for (guint i = 0; i < BOUTS && probe_handle_await_lock(handle, FALSE); i++) {
        bout.is_over = FALSE;
        int cause = i == 0 ? run_bout(flusher, &bout) : run_bout_on_one_cpu(flusher, &bout);
        probe_handle_note_failure(handle, cause);
        if (cause || bout.sign_count >= SIGNS_NEEDED)
            return !cause;
        g_usleep(BOUT_PAUSE_US);
    }
    return FALSE;
}
