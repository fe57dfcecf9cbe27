#include "probe/ebpf/recorder.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "probe/ebpf/addon.h"
#include "probe/ebpf/decoder.h"
#include "probe/ebpf/file_keys.h"
#include "probe/ebpf/ring.h"
#include "probe/ebpf/stack_feed.h"
#include "probe/ebpf/swap_devices.h"
#include "probe/light/pacer.h"
#include "probe/perf/records.h"
#include "probe/perf/rings.h"
#include "probe/track/machine.h"
#include "probe/track/snapshot.h"
#include "probe/track/tidying.h"

#define MISS_CHECK_INTERVAL_NS UINT64_C(1000000000)
#define TIDY_INTERVAL_NS UINT64_C(10000000000)
#define LAST_MISS_CHECK_WAIT_US 100000
#define PRIORITY (-10)
#define MAX_TREE_SEARCHES 16

typedef struct {
    uint64_t lost_count;
    uint64_t unseen_count;
} Losses;

typedef struct {
    ProbeRecorder base;
    ProbeRequest request;
    ProbePrograms *programs;
    ProbeRings *rings;
    ProbeEbpfRing *ring;
    ProbeEbpfStacks *stacks; /* This and `unwinder` are NULL unless stacks are recorded. */
    ProbeUnwinder *unwinder;
    ProbeCatcher *catcher;
    ProbeProcesses *processes;
    ProbePressure *pressure;
    ProbeDecoder *decoder;
    ProbePacer *pacer; /* This and `counter` are NULL unless the run is light. */
    ProbeCounter *counter;
    struct pollfd swaps;
    uint64_t swap_table_address;
    guint swap_device_count;
    GQueue newcomers;     /* the pids that need a snapshot */
    gboolean is_draining; /* A snapshot or an add-on is at work, and it calls drain() too. */
    GPtrArray *addons;    /* ProbeAddon */
    gboolean has_started_addons;

    Losses counted;
    Losses reported;
    uint64_t first_lost_ns; /* This is when the losses began that are counted but not reported. */
    uint64_t previous_read_ns;
    uint64_t tidied_ns;
    uint64_t tidied_lost_count;
    uint64_t miss_checks_ns[2]; /* the times of the last check for misses, and of the one before */
} Recorder;

static void read_perf_record(const struct perf_event_header *record, uint64_t time_ns, void *data)
{
    Recorder *recorder = data;
    recorder->processes->output.time_ns = time_ns;
    if (record->type == PERF_RECORD_LOST)
        probe_rings_report_loss(recorder->rings, record, &recorder->processes->output);
    else
        probe_perf_note(recorder->processes, record);
}

static void read_perf_until(Recorder *recorder, uint64_t time_ns)
{
    probe_rings_read(recorder->rings, time_ns, read_perf_record, recorder);
    recorder->processes->output.time_ns = time_ns;
}

static void read_record(const void *record, void *data)
{
    Recorder *recorder = data;
    read_perf_until(recorder,
                    probe_rings_our_time_ns(recorder->rings, ((const ProbeHead *)record)->time_ns));
    probe_decoder_read(recorder->decoder, record);
}

static void send_swap_devices(Recorder *recorder)
{
    guint count = probe_swap_devices_send(&recorder->processes->output, recorder->programs,
                                          &recorder->swap_table_address);
    /* swapoff brings pages back without a fault, and a swapon may have followed it already. */
    if (count <= recorder->swap_device_count) {
        g_autoptr(GList) pids = g_hash_table_get_keys(recorder->processes->by_pid);
        for (GList *pid = pids; pid; pid = pid->next)
            g_queue_push_tail(&recorder->newcomers, pid->data);
    }
    recorder->swap_device_count = count;
}

static void report_growth(Recorder *recorder, uint64_t *reported, uint64_t count, uint64_t from_ns,
                          const char *cause)
{
    if (count > *reported)
        probe_output_counted_loss(&recorder->processes->output, count - *reported, cause, from_ns);
    *reported = count;
}

/* Brings `counted` up to what the programs have lost by now. */
static void count_losses(Recorder *recorder)
{
    ProbeState *state = recorder->programs->state;
    Losses *counted = &recorder->counted;
    uint64_t lost_count = __atomic_load_n(&state->lost_count, __ATOMIC_ACQUIRE);
    if (lost_count > counted->lost_count) {
        uint64_t first_ns = __atomic_exchange_n(&state->first_lost_ns, 0, __ATOMIC_ACQ_REL);
        if (counted->lost_count == recorder->reported.lost_count)
            recorder->first_lost_ns = first_ns ? probe_rings_our_time_ns(recorder->rings, first_ns)
                                               : recorder->previous_read_ns;
    }
    *counted = (Losses){lost_count, __atomic_load_n(&state->unseen_count, __ATOMIC_ACQUIRE)};
}

static void report_losses(Recorder *recorder)
{
    report_growth(recorder, &recorder->reported.lost_count, recorder->counted.lost_count,
                  recorder->first_lost_ns, "the eBPF ring was full; a larger --buffer may help");
    /* A fault that had no end is found out only at its thread's next step. */
    report_growth(recorder, &recorder->reported.unseen_count, recorder->counted.unseen_count, 1,
                  recorder->request.mode == PROBE_MODE_FENTRY
                      ? "too many threads of one CPU were preempted at the end of a fault"
                      : "faults raised no perf event, as under a set-user-id program or on a CPU "
                        "that has just come online; --mode fentry needs none");
}

/* Returns FALSE if a later call may report a miss that has happened already. */
static gboolean report_misses(Recorder *recorder)
{
    g_autoptr(GPtrArray) targets = g_ptr_array_new();
    gboolean is_certain = probe_hooks_check_misses(recorder->programs->hooks, targets);
    for (guint i = 0; i < targets->len; i++) {
        g_autofree char *cause = g_strdup_printf(
            "the kernel skipped the eBPF program at %s, since too many threads of one CPU were "
            "preempted in it",
            (const char *)g_ptr_array_index(targets, i));
        /* A miss is believed at the second check after it. */
        probe_output_counted_loss(&recorder->processes->output, 0, cause,
                                  recorder->miss_checks_ns[1] ?: 1);
    }
    recorder->miss_checks_ns[1] = recorder->miss_checks_ns[0];
    recorder->miss_checks_ns[0] = pg_clock_now_ns();
    return is_certain;
}

/* A command's perf events work on every CPU. Those of the whole machine must be opened for each. */
static void follow_new_cpus(Recorder *recorder)
{
    ProbeState *state = recorder->programs->state;
    if (probe_rings_are_inherited(&recorder->request) ||
        !__atomic_exchange_n(&state->any_new_cpu, FALSE, __ATOMIC_ACQUIRE))
        return;
    for (int cpu = 0; cpu < PROBE_MAX_CPUS; cpu++) {
        if (!state->new_cpus[cpu])
            continue;
        if (!probe_machine_has_cpu(cpu) || !probe_rings_renew_cpu(recorder->rings, cpu)) {
            state->any_new_cpu = TRUE;
            continue;
        }
        state->new_cpus[cpu] = FALSE;
        g_autofree char *cause = g_strdup_printf(
            "CPU %d came online, and the mappings that were made in its first moments are missing",
            cpu);
        probe_output_loss(&recorder->processes->output, cause);
    }
}

static void read_rings(Recorder *recorder)
{
    /*
     * A loss is noted at the time that is read next, which must be later than all of it. The probe
     * can be held up anywhere, so it counts first.
     */
    count_losses(recorder);
    uint64_t now_ns = pg_clock_now_ns();
    if (poll(&recorder->swaps, 1, 0) > 0)
        send_swap_devices(recorder);
    gboolean has_caught_up = probe_ebpf_ring_read(recorder->ring, read_record, recorder);
    if (has_caught_up)
        read_perf_until(recorder, now_ns);
    if (recorder->catcher)
        probe_catcher_expire(recorder->catcher, recorder->processes->output.time_ns);
    follow_new_cpus(recorder);

    /* A loss is noted only after all the records that came before it. */
    if (has_caught_up) {
        report_losses(recorder);
        recorder->previous_read_ns = now_ns;
    }
    probe_pressure_tick(recorder->pressure, !recorder->programs->hooks);
    if (recorder->programs->hooks && now_ns >= recorder->miss_checks_ns[0] + MISS_CHECK_INTERVAL_NS)
        report_misses(recorder);
}

static void tick_addons(Recorder *recorder, gboolean is_last)
{
    for (guint i = 0; i < recorder->addons->len; i++) {
        ProbeAddon *addon = recorder->addons->pdata[i];
        if (!recorder->has_started_addons)
            addon->start(addon, &recorder->base, recorder->processes);
        addon->tick(addon, is_last);
    }
    recorder->has_started_addons = TRUE;
}

static void tidy(Recorder *recorder)
{
    ProbeProcesses *processes = recorder->processes;
    if (processes->is_light)
        probe_tidying_trim_binaries(processes);
    if (probe_tidying_forget_files(processes))
        recorder->programs->state->naming_round++;
    if (processes->output.time_ns < recorder->tidied_ns + TIDY_INTERVAL_NS)
        return;
    recorder->tidied_ns = processes->output.time_ns;
    if (recorder->counter)
        probe_counter_tidy(recorder->counter);
    if (recorder->tidied_lost_count != recorder->reported.lost_count)
        probe_tidying_bury(processes);
    recorder->tidied_lost_count = recorder->reported.lost_count;
}

static void drain(ProbeRecorder *base)
{
    Recorder *recorder = (Recorder *)base;
    if (recorder->pacer && recorder->programs->hooks)
        probe_pacer_tick(recorder->pacer, FALSE);
    read_rings(recorder);
    if (recorder->is_draining)
        return;
    recorder->is_draining = TRUE;
    for (pid_t pid; (pid = GPOINTER_TO_INT(g_queue_pop_head(&recorder->newcomers)));)
        probe_snapshot_process(recorder->processes, pid, base);
    tick_addons(recorder, FALSE);
    tidy(recorder);
    recorder->is_draining = FALSE;
}

/*
 * Follows the processes that run below `pids`, and adds them there. One may fork before it is
 * followed, so the search goes on until it finds no more.
 */
static void follow_descendants(ProbePrograms *programs, GArray *pids)
{
    for (guint round = 0, count = 0; round < MAX_TREE_SEARCHES && count != pids->len; round++) {
        count = pids->len;
        g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(pid_t));
        pg_procfs_list_descendants(pids, found);
        for (guint i = 0; i < found->len; i++)
            if (!probe_programs_follows(programs, g_array_index(found, pid_t, i)))
                g_array_append_val(pids, g_array_index(found, pid_t, i));
        for (guint i = count; i < pids->len; i++)
            probe_programs_follow(programs, g_array_index(pids, pid_t, i), TRUE);
    }
}

static void say_left_out(const ProbePrograms *programs, const GArray *pids)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(pid_t));
    pg_procfs_list_descendants(pids, found);
    guint count = 0;
    for (guint i = 0; i < found->len; i++)
        count += !probe_programs_follows(programs, g_array_index(found, pid_t, i));
    if (count)
        pg_say("%u %s below %s already, and %s left out; --tree takes %s too", count,
               count == 1 ? "process runs" : "processes run", pids->len == 1 ? "this one" : "these",
               count == 1 ? "is" : "are", count == 1 ? "it" : "them");
}

/* Tells the programs whom to follow. Returns a new array of the pids that are running already. */
static GArray *follow_target(Recorder *recorder)
{
    const ProbeRequest *request = &recorder->request;
    ProbePrograms *programs = recorder->programs;
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    programs->state->awaited_pid = recorder->processes->awaited_pid;
    __atomic_store_n(&programs->state->is_recording, TRUE, __ATOMIC_SEQ_CST);
    if (request->target == PROBE_TARGET_COMMAND)
        probe_programs_follow(programs, request->pid, TRUE);
    else if (request->target == PROBE_TARGET_PROCESS)
        g_array_append_vals(pids, request->pids->data, request->pids->len);
    else if (request->target == PROBE_TARGET_CGROUP)
        pg_procfs_list_cgroup(request->cgroup, pids);
    else
        pg_procfs_list_all(pids);

    if (request->target == PROBE_TARGET_MACHINE)
        memset(programs->wanted_frames, 0xff,
               programs->frame_group_count * sizeof(ProbeFrameGroup));
    for (guint i = pids->len; i-- > 0;) {
        if (g_array_index(pids, pid_t, i) == getpid())
            g_array_remove_index(pids, i);
        else
            probe_programs_follow(programs, g_array_index(pids, pid_t, i), TRUE);
    }
    if (request->takes_tree)
        follow_descendants(programs, pids);
    else if (request->target == PROBE_TARGET_PROCESS)
        say_left_out(programs, pids);
    return pids;
}

static void want_frame(uint64_t frame, void *programs)
{
    probe_programs_want_frame(programs, frame);
}

static void identify_file(const char *opener, PgProcArea *area, void *programs)
{
    probe_file_keys_identify(programs, opener, area);
}

/*
 * Raises the probe's priority, locks its memory and shields it from the OOM killer, since it is
 * needed most when memory is short. It does without whatever is refused.
 */
static void stand_firm(void)
{
    setpriority(PRIO_PROCESS, 0, MIN(PRIORITY, getpriority(PRIO_PROCESS, 0)));
    /* MCL_FUTURE is left out, as it would pin the pages of the binaries that are read for names. */
    mlockall(MCL_CURRENT | MCL_ONFAULT);
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        G_GNUC_UNUSED ssize_t written = write(fd, "-900", 4);
        close(fd);
    }
}

static void start(ProbeRecorder *base, ProbeProcesses *processes)
{
    Recorder *recorder = (Recorder *)base;
    stand_firm();
    recorder->processes = processes;
    recorder->pressure =
        probe_pressure_new(&recorder->request, processes, recorder->programs->state);
    if (processes->is_light)
        recorder->counter =
            probe_counter_new(processes, recorder->rings, recorder->programs->state);
    recorder->decoder = probe_decoder_new(&recorder->request, processes, recorder->pressure,
                                          recorder->rings, recorder->counter, &recorder->newcomers);
    processes->on_frame = recorder->request.target == PROBE_TARGET_MACHINE ? NULL : want_frame;
    processes->identify_file = identify_file;
    processes->recorder_data = recorder->programs;
    /*
     * A command's perf events tell only of its own processes, even of those that have just ended,
     * so the catcher needs no filter for them.
     */
    const uint64_t *followed = recorder->request.target == PROBE_TARGET_COMMAND
                                   ? NULL
                                   : recorder->programs->state->followed;
    if (recorder->stacks)
        processes->code_listener = probe_ebpf_stacks_listener(recorder->stacks);
    /* The catcher wakes for each mapping of code, which is more than a light run may cost. */
    if (recorder->request.read_binaries && !processes->is_light)
        processes->catcher = recorder->catcher =
            probe_catcher_new(&recorder->request, followed, processes->code_listener);
    if (recorder->stacks)
        processes->unwinder = recorder->unwinder =
            probe_ebpf_stacks_unwinder(recorder->stacks, processes);
    probe_machine_send_layout(&processes->output);
    send_swap_devices(recorder);
    g_autoptr(GArray) pids = follow_target(recorder);
    for (guint i = 0; i < pids->len; i++)
        g_queue_push_tail(&recorder->newcomers, GINT_TO_POINTER(g_array_index(pids, pid_t, i)));
    drain(base);
}

static void stop(ProbeRecorder *base)
{
    Recorder *recorder = (Recorder *)base;
    if (recorder->pacer)
        probe_pacer_tick(recorder->pacer, TRUE);
    /*
     * Stop following all processes at once. Taking the hooks off one by one would leave the last
     * moments half told.
     */
    recorder->programs->state->is_recording = FALSE;
    memset(recorder->programs->state->followed, 0, sizeof recorder->programs->state->followed);
    if (!report_misses(recorder)) {
        g_usleep(LAST_MISS_CHECK_WAIT_US);
        report_misses(recorder);
    }
    probe_programs_detach(recorder->programs);
    probe_rings_disable(recorder->rings);
    read_rings(recorder);
    recorder->is_draining = TRUE;
    tick_addons(recorder, TRUE);
    probe_rings_report_last_loss(recorder->rings, &recorder->processes->output);
    if (recorder->unwinder)
        probe_unwinder_say_losses(recorder->unwinder, "a larger --buffer may help");
    /* A run lasts until its last item, and an idle target has had none since the snapshot. */
    if (recorder->request.target != PROBE_TARGET_COMMAND)
        probe_machine_send_layout(&recorder->processes->output);
}

static void free_recorder(ProbeRecorder *base)
{
    Recorder *recorder = (Recorder *)base;
    g_ptr_array_unref(recorder->addons);
    g_clear_pointer(&recorder->catcher, probe_catcher_free);
    g_clear_pointer(&recorder->unwinder, probe_unwinder_free);
    g_clear_pointer(&recorder->stacks, probe_ebpf_stacks_free);
    g_queue_clear(&recorder->newcomers);
    g_clear_pointer(&recorder->decoder, probe_decoder_free);
    g_clear_pointer(&recorder->counter, probe_counter_free);
    g_clear_pointer(&recorder->pacer, probe_pacer_free);
    g_clear_pointer(&recorder->pressure, probe_pressure_free);
    g_clear_pointer(&recorder->ring, probe_ebpf_ring_free);
    g_clear_pointer(&recorder->rings, probe_rings_free);
    g_clear_pointer(&recorder->programs, probe_programs_free);
    if (recorder->swaps.fd >= 0)
        close(recorder->swaps.fd);
    g_free(recorder);
}

static void free_addon(void *addon)
{
    ((ProbeAddon *)addon)->free(addon);
}

static gboolean open_addons(Recorder *recorder, GError **error)
{
    ProbeAddonOpen *const openers[] = {probe_sampler_open, probe_heap_open, probe_bill_open};
    for (size_t i = 0; !recorder->request.is_light && i < G_N_ELEMENTS(openers); i++) {
        GError *failure = NULL;
        ProbeAddon *addon = openers[i](&recorder->request, recorder->programs,
                                       recorder->base.limitations, &failure);
        if (failure) {
            g_propagate_error(error, failure);
            return FALSE;
        }
        if (addon) {
            recorder->base.facts |= addon->facts;
            g_ptr_array_add(recorder->addons, addon);
        }
    }
    return TRUE;
}

static gboolean hook_ends_of_faults(Recorder *recorder, GError **error)
{
    ProbePrograms *programs = recorder->programs;
    if (recorder->request.is_light)
        return probe_rings_run_on_faults(recorder->rings, 0,
                                         probe_programs_fd(programs, "count_major_fault"), error) &&
               (recorder->pacer = probe_pacer_new(programs, recorder->rings, error));
    return programs->mode != PROBE_MODE_TRACEPOINTS ||
           probe_rings_run_on_faults(recorder->rings,
                                     probe_programs_fd(programs, "minor_fault_counted"),
                                     probe_programs_fd(programs, "major_fault_counted"), error);
}

static gboolean open_parts(Recorder *recorder, GError **error)
{
    ProbePrograms *programs = recorder->programs =
        probe_programs_load(&recorder->request, recorder->base.limitations, error);
    if (!programs ||
        !(recorder->rings = probe_rings_open(&recorder->request, PROBE_RINGS_OF_MAPPINGS, error)))
        return FALSE;
    if (!hook_ends_of_faults(recorder, error))
        return FALSE;
    if (recorder->request.stack_depth &&
        !(recorder->stacks = probe_ebpf_stacks_new(programs, &recorder->request, error)))
        return FALSE;
    recorder->ring = probe_ebpf_ring_new(bpf_object__find_map_fd_by_name(programs->object, "ring"),
                                         recorder->request.buffer_bytes, error);
    recorder->request.mode = programs->mode;
    recorder->base.name = probe_mode_name(programs->mode);
    recorder->base.facts = probe_hooks_facts(programs->hooks) | probe_pressure_facts();
    recorder->base.turn_ms = recorder->request.is_light ? PROBE_LIGHT_TURN_MS : 0;
    recorder->base.wake_fd = probe_rings_wake_fd(recorder->rings);
    return recorder->ring && open_addons(recorder, error);
}

ProbeRecorder *probe_ebpf_recorder_open(const ProbeRequest *request, GError **error)
{
    if (request->target != PROBE_TARGET_COMMAND && !pg_procfs_is_ours()) {
        pg_fail(error, PG_ERROR_IO,
                "/proc does not show this pid namespace; mount one that does: "
                "mount -t proc proc /proc");
        return NULL;
    }
    Recorder *recorder = g_new0(Recorder, 1);
    recorder->base = (ProbeRecorder){.producer = PAGEIN__PRODUCER__PRODUCER_EBPF,
                                     .notes_files = request->files,
                                     .limitations = g_ptr_array_new_with_free_func(g_free),
                                     .start = start,
                                     .drain = drain,
                                     .stop = stop,
                                     .free = free_recorder};
    recorder->request = *request;
    recorder->addons = g_ptr_array_new_with_free_func(free_addon);
    recorder->swaps = (struct pollfd){open("/proc/swaps", O_RDONLY | O_CLOEXEC), POLLPRI, 0};
    if (!open_parts(recorder, error)) {
        probe_recorder_free(&recorder->base);
        return NULL;
    }
    malloc_trim(0); /* Give back the megabytes that the kernel's types took. */
    return &recorder->base;
}
