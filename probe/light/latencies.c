#include "probe/light/latencies.h"

#include <sys/mman.h>
#include <unistd.h>

#include "lib/producer/producer.h"

#define FEWEST_FOR_A_MEAN 64

/* Returns the mean time of some faults on fresh memory, or 0 if there is none to be had. */
static uint64_t time_own_faults(void)
{
    size_t page_bytes = getpagesize();
    size_t size_bytes = FEWEST_FOR_A_MEAN * page_bytes;
    char *pages =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return 0;
    uint64_t start_ns = pg_clock_now_ns();
    for (size_t offset = 0; offset < size_bytes; offset += page_bytes)
        *(volatile char *)&pages[offset] = 1;
    uint64_t spent_ns = pg_clock_now_ns() - start_ns;
    munmap(pages, size_bytes);
    return spent_ns / FEWEST_FOR_A_MEAN;
}

void probe_latencies_init(ProbeLatencies *latencies, const ProbeTiming *timings)
{
    *latencies = (ProbeLatencies){timings, .means_ns[PROBE_CAUSE_ZERO] = time_own_faults()};
}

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
