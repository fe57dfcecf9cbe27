/*
 * The add-on for --interval. It starts a round of samples at each interval, and works through the
 * processes in short steps between which it drains the recorder.
 */
#include "probe/ebpf/addon.h"

#include "lib/base/error.h"
#include "probe/samples/watch.h"

/* A tick works for this long, and the session's loop then has its turn. */
#define TICK_NS UINT64_C(8000000)
/* After this much work the probe sleeps a moment, in case the process is waiting for its CPU. */
#define BURST_NS UINT64_C(1000000)
#define BURST_PAUSE_US 50
/*
 * After a flush ahead of a round, the pages that are in use get at least this long to set their
 * bits.
 */
#define REFRESH_WAIT_NS UINT64_C(2000000)
/* A note ends with the step that brings its usages to this size. */
#define NOTE_BYTES (PG_MAX_STRING_BYTES / 2)

typedef enum {
    STAGE_WAITING,    /* for the next round */
    STAGE_REFRESHING, /* Each process gets a flush. */
    STAGE_SETTLING,   /* The pages that are in use set their bits. */
    STAGE_SAMPLING,
} Stage;

/* A pid stands for a process only until its next exec, and so the address space goes with it. */
typedef struct {
    pid_t pid;
    uint32_t space;
} Member;

typedef struct {
    ProbeAddon base;
    uint64_t interval_ns;
    ProbeRecorder *recorder;
    ProbeProcesses *processes;
    ProbeSampling sampling;
    GHashTable *watches; /* ProbeWatch, by address space */

    Stage stage;
    GArray *members;    /* the Members of the round */
    guint next_member;  /* the one that the stage is at */
    uint64_t due_ns;    /* when the next round begins */
    uint64_t resume_ns; /* The round does not go on before this time. */
    uint64_t scan_count;
    gboolean has_told_refusal;
} Sampler;

/* Returns how many pages reclaim has looked at since the machine started, in any cgroup. */
static uint64_t count_scanned_pages(void)
{
    g_auto(GStrv) lines = pg_read_lines("/proc/vmstat");
    return pg_number_after(lines, "pgscan_anon ") + pg_number_after(lines, "pgscan_file ");
}

static void start(ProbeAddon *addon, ProbeRecorder *recorder, ProbeProcesses *processes)
{
    Sampler *sampler = (Sampler *)addon;
    sampler->recorder = recorder;
    sampler->processes = processes;
    sampler->sampling.flusher = probe_flusher_new();
    sampler->scan_count = count_scanned_pages();
}

static void free_watch(void *watch)
{
    probe_watch_free(watch);
}

static GHashTable *new_watches(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, free_watch);
}

/* Lists the processes that live now, and drops the watches of all others. */
static void list_members(Sampler *sampler)
{
    g_autoptr(GHashTable) old = g_steal_pointer(&sampler->watches);
    sampler->watches = new_watches();
    g_array_set_size(sampler->members, 0);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, sampler->processes->by_pid);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const ProbeProcess *process = value;
        void *key = GUINT_TO_POINTER(process->space), *watch;
        if (!g_hash_table_steal_extended(old, key, NULL, &watch))
            watch = probe_watch_new(&sampler->sampling, process);
        g_hash_table_insert(sampler->watches, key, watch);
        g_array_append_vals(sampler->members, &(Member){process->pid, process->space}, 1);
    }
}

static void begin_round(Sampler *sampler, uint64_t now_ns)
{
    list_members(sampler);
    if (!sampler->members->len)
        return;
    uint64_t scan_count = count_scanned_pages();
    sampler->sampling.is_reclaiming = scan_count != sampler->scan_count;
    sampler->scan_count = scan_count;
    sampler->stage = STAGE_REFRESHING;
    sampler->next_member = 0;
    /* Rounds keep to their times, but one that is late is not made up for by a short one. */
    gboolean is_late = now_ns > sampler->due_ns + sampler->interval_ns / 4;
    sampler->due_ns = (is_late ? now_ns : sampler->due_ns) + sampler->interval_ns;
}

static void tell_refusal(Sampler *sampler)
{
    const ProbeSampling *sampling = &sampler->sampling;
    if (!sampling->refusal || sampler->has_told_refusal)
        return;
    sampler->has_told_refusal = TRUE;
    pg_say("cannot sample process %d (%s), so its use of pages stays unknown; sampling needs "
           "CAP_SYS_NICE, and for another user's processes CAP_SYS_PTRACE and CAP_DAC_OVERRIDE",
           sampling->refused_pid, g_strerror(sampling->refusal));
}

static void end_stage(Sampler *sampler)
{
    sampler->next_member = 0;
    if (sampler->stage == STAGE_REFRESHING) {
        sampler->stage = STAGE_SETTLING;
        sampler->resume_ns = pg_clock_now_ns() + REFRESH_WAIT_NS;
        return;
    }
    if (sampler->stage == STAGE_SETTLING) {
        sampler->stage = STAGE_SAMPLING;
        list_members(sampler);
        return;
    }
    sampler->stage = STAGE_WAITING;
    sampler->processes->output.time_ns = pg_clock_now_ns();
    probe_sample_note_write(&sampler->sampling.note, &sampler->processes->output.notes, 0);
    tell_refusal(sampler);
}

/* Works on one process until `end_ns`, or until the stage is done with it. */
static void work_on_member(Sampler *sampler, uint64_t end_ns)
{
    Member member = g_array_index(sampler->members, Member, sampler->next_member);
    const ProbeProcess *process = probe_processes_find(sampler->processes, member.pid);
    ProbeWatch *watch = g_hash_table_lookup(sampler->watches, GUINT_TO_POINTER(member.space));
    gboolean has_more = FALSE;
    if (!process || process->space != member.space) {
        g_hash_table_remove(sampler->watches, GUINT_TO_POINTER(member.space));
    } else if (sampler->stage == STAGE_REFRESHING) {
        probe_watch_refresh(watch, process);
    } else {
        do
            has_more = probe_watch_step(watch, process);
        while (has_more && pg_clock_now_ns() < end_ns &&
               sampler->sampling.note.usages->len < NOTE_BYTES);
        probe_sample_note_write(&sampler->sampling.note, &sampler->processes->output.notes,
                                member.space);
    }
    sampler->next_member += !has_more;
}

static gboolean has_work(const Sampler *sampler)
{
    return sampler->stage != STAGE_WAITING && pg_clock_now_ns() >= sampler->resume_ns;
}

/*
 * The notes of a burst get the time at which it began, which no later record can precede by much.
 */
static void work_for_a_burst(Sampler *sampler)
{
    uint64_t end_ns = (sampler->processes->output.time_ns = pg_clock_now_ns()) + BURST_NS;
    do {
        if (sampler->stage != STAGE_SETTLING && sampler->next_member < sampler->members->len)
            work_on_member(sampler, end_ns);
        else
            end_stage(sampler);
    } while (has_work(sampler) && pg_clock_now_ns() < end_ns);
}

/* Finishes the round that is under way, or else takes one more. */
static void take_last_round(Sampler *sampler)
{
    if (sampler->stage == STAGE_WAITING)
        begin_round(sampler, pg_clock_now_ns());
    sampler->sampling.is_last_round = TRUE;
    while (sampler->stage != STAGE_WAITING) {
        g_usleep(BURST_PAUSE_US);
        if (has_work(sampler))
            work_for_a_burst(sampler);
    }
}

static void tick(ProbeAddon *addon, gboolean is_last)
{
    Sampler *sampler = (Sampler *)addon;
    uint64_t start_ns = pg_clock_now_ns();
    if (is_last) {
        take_last_round(sampler);
        return;
    }
    if (sampler->stage == STAGE_WAITING && start_ns >= sampler->due_ns)
        begin_round(sampler, start_ns);
    while (has_work(sampler)) {
        sampler->recorder->drain(sampler->recorder);
        work_for_a_burst(sampler);
        if (!has_work(sampler) || pg_clock_now_ns() >= start_ns + TICK_NS)
            break;
        g_usleep(BURST_PAUSE_US);
    }
}

static void free_sampler(ProbeAddon *addon)
{
    Sampler *sampler = (Sampler *)addon;
    g_hash_table_unref(sampler->watches);
    g_array_unref(sampler->members);
    g_clear_pointer(&sampler->sampling.flusher, probe_flusher_free);
    probe_sample_note_clear(&sampler->sampling.note);
    probe_tables_close(&sampler->sampling.tables);
    g_free(sampler);
}

ProbeAddon *probe_sampler_open(const ProbeRequest *request, ProbePrograms *programs,
                               GPtrArray *limitations G_GNUC_UNUSED, GError **error)
{
    if (!request->sample_interval_ns)
        return NULL;
    if (!pg_procfs_is_ours()) {
        pg_fail(error, PG_ERROR_IO,
                "--interval needs a /proc that shows this pid namespace; mount one that does: "
                "mount -t proc proc /proc");
        return NULL;
    }
    ProbeTables tables;
    if (!probe_tables_open(&tables, programs, error))
        return NULL;
    Sampler *sampler = g_new0(Sampler, 1);
    sampler->base = (ProbeAddon){PG_FACT(SAMPLES), start, tick, free_sampler};
    sampler->interval_ns = request->sample_interval_ns;
    sampler->sampling.tables = tables;
    probe_sample_note_init(&sampler->sampling.note);
    sampler->watches = new_watches();
    sampler->members = g_array_new(FALSE, FALSE, sizeof(Member));
    return &sampler->base;
}
