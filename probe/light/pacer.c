#include "probe/light/pacer.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/recording/bounds.h"

#define SECOND_NS UINT64_C(1000000000)
#define TURN_NS (PROBE_LIGHT_TURN_MS * UINT64_C(1000000))

/* So many events may be whole at once, and so many in each second after that. */
#define WHOLE_AT_ONCE 200000
#define WHOLE_IN_A_SECOND 5000
#define TIMED_IN_A_SECOND 2000
#define BYSTANDERS_IN_A_TURN 1000

struct ProbePacer {
    ProbePrograms *programs;
    ProbeRings *rings;
    struct bpf_link *threads;
    gboolean is_timing;
    uint64_t turn_ns, round_ns, timing_ns; /* Each is when that was last done. */
};

ProbePacer *probe_pacer_new(ProbePrograms *programs, ProbeRings *rings, GError **error)
{
    struct bpf_link *threads = bpf_program__attach_iter(
        bpf_object__find_program_by_name(programs->object, "count_threads"), NULL);
    if (!threads) {
        pg_fail(error, PG_ERROR_IO, "cannot attach the eBPF program that visits the threads: %s",
                g_strerror(errno));
        return NULL;
    }
    epoll_ctl(probe_rings_wake_fd(rings), EPOLL_CTL_ADD,
              bpf_object__find_map_fd_by_name(programs->object, "ring"),
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    programs->state->whole_allowance = WHOLE_AT_ONCE;
    programs->state->sample_allowance = PROBE_SAMPLE_ALLOWANCE;
    programs->state->bystander_allowance = BYSTANDERS_IN_A_TURN;
    ProbePacer *pacer = g_new(ProbePacer, 1);
    *pacer = (ProbePacer){programs, rings, threads, .turn_ns = pg_clock_now_ns()};
    return pacer;
}

void probe_pacer_free(ProbePacer *pacer)
{
    bpf_link__destroy(pacer->threads);
    g_free(pacer);
}

static void top_up(int64_t *allowance, uint64_t amount, int64_t limit)
{
    int64_t room = limit - __atomic_load_n(allowance, __ATOMIC_RELAXED);
    __atomic_fetch_add(allowance, MIN((int64_t)amount, room), __ATOMIC_RELAXED);
}

static void take_turn(ProbePacer *pacer, uint64_t now_ns)
{
    ProbeState *state = pacer->programs->state;
    uint64_t passed_ns = now_ns - pacer->turn_ns;
    pacer->turn_ns = now_ns;
    top_up(&state->whole_allowance, passed_ns * WHOLE_IN_A_SECOND / SECOND_NS, WHOLE_AT_ONCE);
    top_up(&state->sample_allowance, passed_ns * PROBE_SAMPLE_ALLOWANCE / SECOND_NS,
           PROBE_SAMPLE_ALLOWANCE);
    __atomic_store_n(&state->bystander_allowance, BYSTANDERS_IN_A_TURN, __ATOMIC_RELAXED);
    LIBBPF_OPTS(bpf_test_run_opts, run);
    if (state->any_bundle)
        bpf_prog_test_run_opts(probe_programs_fd(pacer->programs, "count_held_bundles"), &run);
}

static void visit_threads(const ProbePacer *pacer)
{
    int fd = bpf_iter_create(bpf_link__fd(pacer->threads));
    if (fd < 0)
        return;
    /* The program writes to the ring, so this reads nothing, and returns after the last thread. */
    char nothing;
    while (read(fd, &nothing, 1) < 0 && (errno == EAGAIN || errno == EINTR))
        continue;
    close(fd);
}

/* The event that ends minor faults slows them even while it is disabled, so it is closed. */
static void pace_timing(ProbePacer *pacer, uint64_t now_ns)
{
    ProbeState *state = pacer->programs->state;
    int64_t *allowance = &state->timing_allowance;
    if (now_ns - pacer->timing_ns >= SECOND_NS) {
        pacer->timing_ns = now_ns;
        __atomic_store_n(allowance, TIMED_IN_A_SECOND, __ATOMIC_RELAXED);
    }
    gboolean is_timing = __atomic_load_n(allowance, __ATOMIC_RELAXED) > 0 &&
                         __atomic_load_n(&state->bystander_allowance, __ATOMIC_RELAXED) > 0;
    if (is_timing != pacer->is_timing)
        probe_rings_run_on_minor_faults(
            pacer->rings, is_timing ? probe_programs_fd(pacer->programs, "count_minor_time") : 0);
    pacer->is_timing = is_timing;
}

void probe_pacer_tick(ProbePacer *pacer, gboolean is_last)
{
    uint64_t now_ns = pg_clock_now_ns();
    pacer->programs->state->is_waking = FALSE;
    /* The turns themselves come a little early or late. */
    uint64_t slack_ns = TURN_NS / 4;
    if (is_last || now_ns + slack_ns - pacer->turn_ns >= TURN_NS)
        take_turn(pacer, now_ns);
    pace_timing(pacer, now_ns);
    if (is_last || now_ns + slack_ns - pacer->round_ns >= PG_COUNT_PERIOD_NS) {
        pacer->round_ns = now_ns;
        visit_threads(pacer);
    }
}
