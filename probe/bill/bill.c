/*
 * The add-on that records a cgroup's bill. Its figures come from the cgroup's files. Its page cache
 * is searched for once, and then followed by events. Shared memory has no event when it grows, so
 * it is searched for again whenever the figures show that it has.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/recording/bytes.h"
#include "probe/bill/charged_pages.h"
#include "probe/bill/figures.h"
#include "probe/ebpf/addon.h"

#define READ_INTERVAL_NS UINT64_C(200000000)

/* Shared memory is searched for again once it has gained this much, and this part of the bill. */
#define NOTICEABLE_BYTES (UINT64_C(1) << 20)
#define NOTICEABLE_FRACTION 128

/* Those searches take this part of one CPU. They save up some time, and spend it in short turns. */
#define CPU_FRACTION 128
#define MOST_SAVED_NS INT64_C(100000000)
#define TURN_NS UINT64_C(2000000)

typedef struct {
    ProbeAddon base;
    ProbeRecorder *recorder;
    ProbeProcesses *processes;
    char *folder;
    int folder_fd; /* Another cgroup that takes the same path later is not the recorded one. */
    ProbeChargedPages *pages;

    ProbeFigures sent;
    uint32_t sent_last_space;
    uint64_t next_read_ns;

    uint64_t gained_shared_bytes; /* This is the sum of the rises since the latest search began. */
    gboolean is_searching;
    int64_t saved_ns;
    uint64_t previous_tick_ns;
} Bill;

static void send_figures(Bill *bill, ProbeFigures figures)
{
    if (figures.note.shared_bytes > bill->sent.note.shared_bytes)
        bill->gained_shared_bytes += figures.note.shared_bytes - bill->sent.note.shared_bytes;
    bill->sent = figures;
    bill->sent_last_space = bill->processes->last_space;
    figures.note.cgroup = pg_bytes_of(bill->folder);
    pg_write_note(&bill->processes->output.notes, 0, PG_NOTE_OF(BILL, bill, &figures.note));
}

/*
 * A reader explains a Bill by the pages that it has at that note, so a search is followed by one.
 */
static void read_figures(Bill *bill, gboolean sends_anyway)
{
    ProbeFigures figures;
    probe_figures_read(bill->folder_fd, &figures);
    bill->next_read_ns = pg_clock_now_ns() + READ_INTERVAL_NS;
    if (!sends_anyway && probe_figures_equal(&figures, &bill->sent) &&
        bill->sent_last_space == bill->processes->last_space)
        return;
    bill->recorder->drain(bill->recorder);
    send_figures(bill, figures);
}

static void start(ProbeAddon *addon, ProbeRecorder *recorder, ProbeProcesses *processes)
{
    Bill *bill = (Bill *)addon;
    bill->recorder = recorder;
    bill->processes = processes;
    probe_figures_read(bill->folder_fd, &bill->sent);
    probe_charged_pages_begin(bill->pages, FALSE);
    do {
        recorder->drain(recorder);
        pg_producer_tick(processes->output.producer);
    } while (probe_charged_pages_go_on(bill->pages, processes));
    read_figures(bill, TRUE);
    bill->previous_tick_ns = pg_clock_now_ns();
}

static uint64_t cpu_time_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return pg_timespec_ns(time);
}

static void take_turn(Bill *bill)
{
    uint64_t start_ns = cpu_time_ns();
    int64_t spent_ns = 0;
    while (bill->is_searching && spent_ns < MIN(bill->saved_ns, (int64_t)TURN_NS)) {
        bill->is_searching = probe_charged_pages_go_on(bill->pages, bill->processes);
        spent_ns = (int64_t)(cpu_time_ns() - start_ns);
    }
    bill->saved_ns -= spent_ns;
    if (!bill->is_searching)
        read_figures(bill, TRUE);
}

/* The figures are read before the last search, since no events are recorded any more. */
static void finish(Bill *bill)
{
    ProbeFigures figures;
    probe_figures_read(bill->folder_fd, &figures);
    if (bill->gained_shared_bytes || figures.note.shared_bytes > bill->sent.note.shared_bytes) {
        probe_charged_pages_begin(bill->pages, TRUE);
        bill->is_searching = TRUE;
    }
    while (bill->is_searching)
        bill->is_searching = probe_charged_pages_go_on(bill->pages, bill->processes);
    send_figures(bill, figures);
}

static void tick(ProbeAddon *addon, gboolean is_last)
{
    Bill *bill = (Bill *)addon;
    if (is_last) {
        finish(bill);
        return;
    }
    uint64_t now_ns = pg_clock_now_ns();
    bill->saved_ns = MIN(
        MOST_SAVED_NS, bill->saved_ns + (int64_t)(now_ns - bill->previous_tick_ns) / CPU_FRACTION);
    bill->previous_tick_ns = now_ns;
    if (now_ns >= bill->next_read_ns)
        read_figures(bill, FALSE);
    if (!bill->is_searching &&
        bill->gained_shared_bytes >=
            MAX(NOTICEABLE_BYTES, bill->sent.note.current_bytes / NOTICEABLE_FRACTION)) {
        probe_charged_pages_begin(bill->pages, TRUE);
        bill->is_searching = TRUE;
        bill->gained_shared_bytes = 0;
    }
    if (bill->is_searching && bill->saved_ns > 0)
        take_turn(bill);
}

static void free_bill(ProbeAddon *addon)
{
    Bill *bill = (Bill *)addon;
    g_clear_pointer(&bill->pages, probe_charged_pages_free);
    if (bill->folder_fd >= 0)
        close(bill->folder_fd);
    g_free(bill->folder);
    g_free(bill);
}

ProbeAddon *probe_bill_open(const ProbeRequest *request, ProbePrograms *programs,
                            GPtrArray *limitations, GError **error)
{
    if (request->target != PROBE_TARGET_CGROUP)
        return NULL;
    Bill *bill = g_new(Bill, 1);
    *bill = (Bill){.base = {PG_FACT(BILL), start, tick, free_bill},
                   .folder = g_canonicalize_filename(request->cgroup, NULL),
                   .folder_fd = open(request->cgroup, O_PATH | O_CLOEXEC)};
    if (!probe_figures_read(bill->folder_fd, &bill->sent))
        g_ptr_array_add(limitations, g_strdup("The cgroup's bill is missing, since it has no "
                                              "memory.current; that needs the memory controller of "
                                              "cgroup v2, and a cgroup other than the root."));
    else if (!(bill->pages = probe_charged_pages_new(programs)))
        pg_fail(error, PG_ERROR_IO, "cannot map the eBPF maps: %s", g_strerror(errno));
    if (bill->pages)
        return &bill->base;
    free_bill(&bill->base);
    return NULL;
}
