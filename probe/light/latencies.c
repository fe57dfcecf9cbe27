#include "probe/light/latencies.h"

#define FEWEST_FOR_A_MEAN 64

static uint64_t mean_of(ProbeLatencies *latencies, ProbeCause cause)
{
    ProbeTiming now = {__atomic_load_n(&latencies->timings[cause].count, __ATOMIC_ACQUIRE),
                       __atomic_load_n(&latencies->timings[cause].sum_ns, __ATOMIC_RELAXED)};
    ProbeTiming *used = &latencies->used[cause];
    uint64_t count = now.count - used->count;
    if (count >= FEWEST_FOR_A_MEAN || (count && !used->count))
        latencies->means_ns[cause] = (now.sum_ns - used->sum_ns) / count;
    if (count >= FEWEST_FOR_A_MEAN)
        *used = now;
    return latencies->means_ns[cause];
}

uint64_t probe_latencies_estimate(ProbeLatencies *latencies, ProbeCause cause)
{
    /* Until a copy or a file's page has been timed, fresh memory is the nearest thing to it. */
    bool is_like_zero = cause == PROBE_CAUSE_COPY || cause == PROBE_CAUSE_FILE;
    return mean_of(latencies, cause) ?: is_like_zero ? mean_of(latencies, PROBE_CAUSE_ZERO) : 0;
}
