#include "probe/ebpf/hooks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "lib/base/error.h"
#include "probe/ebpf/gates.h"
#include "probe/ebpf/trials.h"
#include "probe/track/machine.h"

/*
 * A hook is missed only if this many threads of one CPU are preempted in it at once. Each gate
 * costs some nanoseconds wherever the hook is passed, so the hooks that any busy process passes,
 * and those of a light run, have fewer.
 */
#define GATES 8
#define FEW_GATES 4

#define FIRST_VERSION_WITH_PREEMPTIBLE_TRACEPOINTS 7
#define FACTS_OF_PAGES                                                                             \
    (PG_FACT(FRAMES) | PG_FACT(POPULATED) | PG_FACT(POPULATE_CALLS) | PG_FACT(PAGE_SIZES))
#define NO_ARGUMENT UINT32_MAX

/* A feature works only with all of its hooks. */
typedef enum {
    BASICS,
    FAULT_FUNCTION,
    FAULT_TRACEPOINTS,
    COUNTED_FAULTS,
    CALL_FUNCTIONS,
    CALL_TRACEPOINTS,
    OLD_CALL_FUNCTIONS, /* those of 32-bit programs */
    CODE_CALL_FUNCTIONS,
    HEAP_CALL_FUNCTIONS,
    ADVICE_BY_FLUSHES,
    ADVICE_BY_SIZES,
    FILE_CALLS,
    PAGE_CACHE,
    REASONS,
    UNMAPPING,
    SWAP_WRITE_FUNCTION,
    SWAP_WRITE_TRACEPOINT,
    SWAP_READS,
    SHARED_MEMORY,
    FREE_FRAMES,
    FREE_SLOT_RANGES,
    FREE_SLOT_ENTRIES,
    FREE_CLUSTER_SLOTS,
    MIGRATION,
    MIGRATION_TRACEPOINTS,
    HUGE_MIGRATION_TRACEPOINTS,
    COLLAPSE,
    COLLAPSE_TRACEPOINTS,
    SWAP_TYPES,
    NEW_CPUS,
    COMPACTION,
    LOCKS,
    THROTTLES,
    READ_WAITS,
    KILLS,
    FEATURE_COUNT
} Feature;

static const char *const LIMITATIONS[FEATURE_COUNT] = {
    [FAULT_FUNCTION] =
        "Pages mapped without a trap, as by MAP_POPULATE or mlock, have no faults of their own.",
    [PAGE_CACHE] = "The page cache is missing.",
    [REASONS] = "Direct reclaim and a cgroup's limit are not named as reasons for an eviction.",
    [UNMAPPING] = "A reclaimed page counts as resident until it is written to swap or dropped.",
    [SWAP_READS] = "Reads from swap are missing, but for the faults that wait for them.",
    [SHARED_MEMORY] = "Swapped shared memory has no slots.",
    [FREE_FRAMES] = "The freeing of swapped frames is missing.",
    [FREE_SLOT_RANGES] = "The freeing of slots is missing.",
    [MIGRATION] =
        "Frames of the page cache that no process maps go stale when memory is compacted.",
    [MIGRATION_TRACEPOINTS] = "Migration is missing, so frames go stale when memory is compacted.",
    [COLLAPSE_TRACEPOINTS] = "Frames go stale when khugepaged collapses them into a huge page.",
};

/* The features from `first` to `last` are ways to the same end, and only the best one is used. */
static const struct {
    Feature first, last;
} ALTERNATIVES[] = {
    {FAULT_FUNCTION, FAULT_TRACEPOINTS},    {CALL_FUNCTIONS, CALL_TRACEPOINTS},
    {ADVICE_BY_FLUSHES, ADVICE_BY_SIZES},   {SWAP_WRITE_FUNCTION, SWAP_WRITE_TRACEPOINT},
    {FREE_SLOT_RANGES, FREE_CLUSTER_SLOTS}, {MIGRATION, MIGRATION_TRACEPOINTS},
    {COLLAPSE, COLLAPSE_TRACEPOINTS},
};

typedef enum {
    TRACEPOINT,
    ENTRY,
    EXIT,
    ELSEWHERE, /* The recorder attaches or runs the program itself. */
} Place;

typedef struct {
    Feature feature;
    Place place;
    const char *program;
    const char *targets[3]; /* the names that the tracepoint or function has had */
    int argument_count;     /* how many arguments the function must have; 0 for any */
} Hook;

/*
 * The hooks are attached in this order. A hook that ends something comes before the hook that
 * begins it, so that nothing is begun whose end would be missed.
 */
static const Hook HOOKS[] = {
    {BASICS, TRACEPOINT, "task_exited", {"sched_process_exit"}, 0},
    {BASICS, TRACEPOINT, "task_forked", {"sched_process_fork"}, 0},
    {BASICS, TRACEPOINT, "task_executed", {"sched_process_exec"}, 0},
    {BASICS, TRACEPOINT, "task_changed_cgroup", {"cgroup_attach_task"}, 0},
    {FILE_CALLS, TRACEPOINT, "file_call_returned", {"sys_exit"}, 0},
    {FAULT_FUNCTION, EXIT, "fault_handled", {"handle_mm_fault"}, 4},
    {FAULT_FUNCTION, ENTRY, "fault_entered", {"handle_mm_fault"}, 4},
    {FAULT_TRACEPOINTS, TRACEPOINT, "fault_taken", {"page_fault_user"}, 0},
    {FAULT_TRACEPOINTS, TRACEPOINT, "fault_taken", {"page_fault_kernel"}, 0},
    {FAULT_TRACEPOINTS, ELSEWHERE, "minor_fault_counted", {NULL}, 0},
    {FAULT_TRACEPOINTS, ELSEWHERE, "major_fault_counted", {NULL}, 0},
    {COUNTED_FAULTS, TRACEPOINT, "count_before_rename", {"task_rename"}, 0},
    {COUNTED_FAULTS, TRACEPOINT, "count_fault", {"page_fault_user"}, 0},
    {COUNTED_FAULTS, TRACEPOINT, "count_fault", {"page_fault_kernel"}, 0},
    {COUNTED_FAULTS, ELSEWHERE, "count_minor_time", {NULL}, 0},
    {COUNTED_FAULTS, ELSEWHERE, "count_major_fault", {NULL}, 0},
    {COUNTED_FAULTS, ELSEWHERE, "count_threads", {NULL}, 0},
    {COUNTED_FAULTS, ELSEWHERE, "count_held_bundles", {NULL}, 0},
    {CODE_CALL_FUNCTIONS, EXIT, "munmap_returned", {"__x64_sys_munmap"}, 1},
    {HEAP_CALL_FUNCTIONS, EXIT, "mmap_returned", {"__x64_sys_mmap"}, 1},
    {CALL_FUNCTIONS, EXIT, "mremap_returned", {"__x64_sys_mremap"}, 1},
    {CALL_FUNCTIONS, EXIT, "brk_returned", {"__x64_sys_brk"}, 1},
    {CALL_FUNCTIONS, EXIT, "madvise_returned", {"__x64_sys_madvise"}, 1},
    {CALL_FUNCTIONS, ENTRY, "munmap_entered", {"__x64_sys_munmap"}, 1},
    {CALL_FUNCTIONS, ENTRY, "mmap_entered", {"__x64_sys_mmap"}, 1},
    {CALL_FUNCTIONS, ENTRY, "shmdt_entered", {"__x64_sys_shmdt"}, 1},
    {OLD_CALL_FUNCTIONS, EXIT, "old_mremap_returned", {"__ia32_sys_mremap"}, 1},
    {OLD_CALL_FUNCTIONS, EXIT, "old_brk_returned", {"__ia32_sys_brk"}, 1},
    {OLD_CALL_FUNCTIONS, EXIT, "old_madvise_returned", {"__ia32_sys_madvise"}, 1},
    {OLD_CALL_FUNCTIONS, ENTRY, "old_munmap_entered", {"__ia32_sys_munmap"}, 1},
    {OLD_CALL_FUNCTIONS, ENTRY, "old_mmap_entered", {"__ia32_sys_mmap_pgoff"}, 1},
    {OLD_CALL_FUNCTIONS, ENTRY, "old_shmdt_entered", {"__ia32_sys_shmdt"}, 1},
    {CALL_TRACEPOINTS, TRACEPOINT, "lock_released", {"mmap_lock_released"}, 0},
    {CALL_TRACEPOINTS, TRACEPOINT, "free_range_found", {"vm_unmapped_area"}, 0},
    {CALL_TRACEPOINTS, TRACEPOINT, "lock_taken", {"mmap_lock_acquire_returned"}, 0},
    {ADVICE_BY_FLUSHES, TRACEPOINT, "translations_flushed", {"tlb_flush"}, 0},
    {ADVICE_BY_SIZES, TRACEPOINT, "size_changed", {"rss_stat"}, 0},
    {PAGE_CACHE, TRACEPOINT, "cache_removed", {"mm_filemap_delete_from_page_cache"}, 0},
    {PAGE_CACHE, TRACEPOINT, "cache_added", {"mm_filemap_add_to_page_cache"}, 0},
    {REASONS, TRACEPOINT, "direct_reclaim_ended", {"mm_vmscan_direct_reclaim_end"}, 0},
    {REASONS, TRACEPOINT, "cgroup_reclaim_ended", {"mm_vmscan_memcg_reclaim_end"}, 0},
    {REASONS, TRACEPOINT, "direct_reclaim_began", {"mm_vmscan_direct_reclaim_begin"}, 0},
    {REASONS, TRACEPOINT, "cgroup_reclaim_began", {"mm_vmscan_memcg_reclaim_begin"}, 0},
    {UNMAPPING, EXIT, "unmap_done", {"try_to_unmap_one"}, 4},
    {UNMAPPING, ENTRY, "unmap_entered", {"try_to_unmap_one"}, 4},
    {SWAP_WRITE_FUNCTION, ENTRY, "swap_write_entered", {"swap_writepage", "swap_writeout"}, 0},
    {SWAP_WRITE_TRACEPOINT, TRACEPOINT, "folio_written", {"mm_vmscan_write_folio"}, 0},
    {SWAP_READS, ENTRY, "swap_read_entered", {"swap_readpage", "swap_read_folio"}, 0},
    {SHARED_MEMORY, ENTRY, "shared_write_entered", {"shmem_writepage", "shmem_writeout"}, 0},
    {SHARED_MEMORY, ENTRY, "swap_cache_searched", {"swap_cache_get_folio"}, 0},
    {FREE_FRAMES, ENTRY, "folio_evicted", {"workingset_eviction"}, 0},
    {FREE_SLOT_RANGES, ENTRY, "slot_range_freed", {"clear_shadow_from_swap_cache"}, 3},
    {FREE_SLOT_ENTRIES, ENTRY, "slot_entries_freed", {"__swap_cache_clear_shadow"}, 2},
    {FREE_CLUSTER_SLOTS, ENTRY, "cluster_slots_freed", {"__swap_cluster_free_entries"}, 4},
    {MIGRATION, ENTRY, "folio_migrated", {"folio_migrate_flags"}, 2},
    {MIGRATION_TRACEPOINTS, TRACEPOINT, "migration_ended", {"remove_migration_pte"}, 0},
    {MIGRATION_TRACEPOINTS, TRACEPOINT, "migration_began", {"set_migration_pte"}, 0},
    {HUGE_MIGRATION_TRACEPOINTS, TRACEPOINT, "huge_migration_ended", {"remove_migration_pmd"}, 0},
    {HUGE_MIGRATION_TRACEPOINTS, TRACEPOINT, "huge_migration_began", {"set_migration_pmd"}, 0},
    {COLLAPSE_TRACEPOINTS, TRACEPOINT, "collapse_ended", {"mm_collapse_huge_page"}, 0},
    {COLLAPSE_TRACEPOINTS, TRACEPOINT, "collapse_began", {"mm_collapse_huge_page_isolate"}, 0},
    {COLLAPSE, TRACEPOINT, "collapse_done", {"mm_collapse_huge_page"}, 0},
    {COLLAPSE,
     ENTRY,
     "collapse_entered",
     {"collapse_huge_page", "__collapse_huge_page_isolate"},
     0},
    {SWAP_TYPES, ENTRY, "swap_listed", {"swap_show"}, 2},
    {NEW_CPUS, TRACEPOINT, "cpu_changed", {"cpuhp_enter"}, 0},
    {COMPACTION, TRACEPOINT, "compaction_ended", {"mm_compaction_end"}, 0},
    {COMPACTION, TRACEPOINT, "compaction_began", {"mm_compaction_begin"}, 0},
    {LOCKS, TRACEPOINT, "contention_ended", {"contention_end"}, 0},
    {LOCKS, TRACEPOINT, "contention_began", {"contention_begin"}, 0},
    {THROTTLES,
     EXIT,
     "over_high_done",
     {"__mem_cgroup_handle_over_high", "mem_cgroup_handle_over_high"},
     0},
    {THROTTLES,
     ENTRY,
     "over_high_entered",
     {"__mem_cgroup_handle_over_high", "mem_cgroup_handle_over_high"},
     0},
    {READ_WAITS, EXIT, "io_wait_done", {"io_schedule"}, 0},
    {READ_WAITS, ENTRY, "io_wait_entered", {"io_schedule"}, 0},
    {KILLS, TRACEPOINT, "victim_marked", {"mark_victim"}, 0},
    {KILLS, TRACEPOINT, "signal_sent", {"signal_generate"}, 0},
};

G_STATIC_ASSERT(G_N_ELEMENTS(HOOKS) <= PROBE_MAX_HOOKS);

/* What became of a hook on this kernel. */
typedef struct {
    const char *target;
    int function_id;
    uint32_t folio_argument;
    uint32_t order_argument;
    uint32_t argument_count;     /* of a tracepoint */
    struct bpf_link *attachment; /* It is NULL if the hook has gates instead */
    ProbeGates *gates;
    uint64_t miss_count; /* the misses that two checks in a row have found */
    uint64_t latest_miss_count;
} Site;

struct ProbeHooks {
    struct bpf_object *object;
    gboolean is_light;
    gboolean missing[FEATURE_COUNT];
    gboolean unneeded[FEATURE_COUNT];
    Site sites[G_N_ELEMENTS(HOOKS)];
};

/*
 * Returns the position of a function's argument, which can change between versions of the kernel.
 * Returns `otherwise` if no argument has that name.
 */
static uint32_t find_argument(const struct btf *btf, const struct btf_type *prototype,
                              const char *name, uint32_t otherwise)
{
    for (uint32_t i = 0; i < btf_vlen(prototype); i++)
        if (strcmp(btf__name_by_offset(btf, btf_params(prototype)[i].name_off), name) == 0)
            return i;
    return otherwise;
}

/* Fills in `site`. Returns 0, or an errno that says why the hook cannot be had. */
static int find_target(const Hook *hook, const struct btf *btf, Site *site)
{
    for (const char *const *target = hook->targets; *target; target++) {
        site->target = *target;
        if (hook->place == TRACEPOINT) {
            g_autofree char *type = g_strconcat("btf_trace_", *target, NULL);
            int id = btf__find_by_name_kind(btf, type, BTF_KIND_TYPEDEF);
            if (id <= 0)
                return ENOENT;
            /* The type is a pointer to a function, whose first argument is not the tracepoint's. */
            const struct btf_type *pointer = btf__type_by_id(btf, btf__type_by_id(btf, id)->type);
            site->argument_count = btf_vlen(btf__type_by_id(btf, pointer->type)) - 1;
            return 0;
        }
        int id = btf__find_by_name_kind(btf, *target, BTF_KIND_FUNC);
        if (id <= 0)
            continue;
        const struct btf_type *prototype = btf__type_by_id(btf, btf__type_by_id(btf, id)->type);
        site->function_id = id;
        site->folio_argument =
            find_argument(btf, prototype, "folio", find_argument(btf, prototype, "page", 0));
        site->order_argument = find_argument(btf, prototype, "order", NO_ARGUMENT);
        if (hook->argument_count && btf_vlen(prototype) != hook->argument_count)
            return ENOENT;
        /*
         * Locked-down kernels refuse fentry programs, and a function may have no address of its
         * own.
         */
        return probe_try_function_program(id);
    }
    return hook->place == ELSEWHERE ? 0 : ENOENT;
}

static gboolean is_needed(Feature feature, const ProbeRequest *request)
{
    switch (feature) {
    case COUNTED_FAULTS:
        return request->is_light;
    case FILE_CALLS:
        return request->files;
    case CODE_CALL_FUNCTIONS:
        return request->stack_depth && !request->is_light;
    case HEAP_CALL_FUNCTIONS:
        return request->follows_heap;
    /* A light run follows frames only to know which of them are its own. */
    case MIGRATION ... HUGE_MIGRATION_TRACEPOINTS:
        return !request->is_light || request->target != PROBE_TARGET_MACHINE;
    case FAULT_FUNCTION ... FAULT_TRACEPOINTS:
    case CALL_FUNCTIONS ... OLD_CALL_FUNCTIONS:
    case ADVICE_BY_FLUSHES ... ADVICE_BY_SIZES:
    case SWAP_READS:
    case FREE_FRAMES ... FREE_CLUSTER_SLOTS:
    case COLLAPSE ... COLLAPSE_TRACEPOINTS:
        return !request->is_light;
    default:
        return TRUE;
    }
}

static gboolean is_used(const ProbeHooks *hooks, Feature feature)
{
    return !hooks->missing[feature] && !hooks->unneeded[feature];
}

/* Returns why functions cannot be hooked, as an errno; 0 if they can. */
static int find_features(ProbeHooks *hooks, const struct btf *btf, ProbeMode mode)
{
    int refusal = mode == PROBE_MODE_TRACEPOINTS ? ECANCELED : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS); i++) {
        gboolean is_function = HOOKS[i].place == ENTRY || HOOKS[i].place == EXIT;
        /* The function that handles faults decides the mode, even for a run that leaves it alone.
         */
        if (hooks->unneeded[HOOKS[i].feature] && HOOKS[i].feature != FAULT_FUNCTION)
            continue;
        int cause =
            is_function && refusal ? refusal : find_target(&HOOKS[i], btf, &hooks->sites[i]);
        hooks->missing[HOOKS[i].feature] |= cause != 0;
        if (HOOKS[i].feature == FAULT_FUNCTION && cause)
            refusal = cause;
    }
    hooks->missing[ADVICE_BY_FLUSHES] |= !probe_machine_traces_all_emptying();
    for (size_t i = 0; i < G_N_ELEMENTS(ALTERNATIVES); i++) {
        gboolean is_found = FALSE;
        for (Feature way = ALTERNATIVES[i].first; way <= ALTERNATIVES[i].last; way++) {
            hooks->missing[way] |= is_found;
            is_found |= !hooks->missing[way];
        }
    }
    hooks->missing[HUGE_MIGRATION_TRACEPOINTS] |= hooks->missing[MIGRATION_TRACEPOINTS];
    for (Feature feature = OLD_CALL_FUNCTIONS; feature <= ADVICE_BY_SIZES; feature++)
        hooks->unneeded[feature] |=
            hooks->missing[feature < ADVICE_BY_FLUSHES ? CALL_FUNCTIONS : CALL_TRACEPOINTS];
    return refusal;
}

static gboolean is_lacking(const ProbeHooks *hooks, Feature feature)
{
    if (hooks->unneeded[feature] || (hooks->is_light && feature > REASONS))
        return FALSE;
    if (feature == MIGRATION_TRACEPOINTS || feature == COLLAPSE_TRACEPOINTS)
        return hooks->missing[feature] && hooks->missing[feature - 1];
    return hooks->missing[feature] &&
           (feature != FREE_SLOT_RANGES ||
            (hooks->missing[FREE_SLOT_ENTRIES] && hooks->missing[FREE_CLUSTER_SLOTS]));
}

static gboolean check_features(const ProbeHooks *hooks, ProbeMode mode, int refusal, GError **error)
{
    if (refusal && mode == PROBE_MODE_FENTRY)
        return pg_fail(error, PG_ERROR_IO,
                       "the kernel refuses fentry programs (%s); they need a kernel with "
                       "CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS whose security policy allows them",
                       g_strerror(refusal));
    const gboolean *missing = hooks->missing;
    gboolean sees_faults = is_used(hooks, FAULT_FUNCTION) || is_used(hooks, FAULT_TRACEPOINTS);
    gboolean sees_calls = is_used(hooks, CALL_FUNCTIONS) || is_used(hooks, ADVICE_BY_FLUSHES) ||
                          is_used(hooks, ADVICE_BY_SIZES);
    if (missing[BASICS] || missing[FILE_CALLS] ||
        (hooks->is_light ? missing[COUNTED_FAULTS] : !sees_faults || !sees_calls))
        return pg_fail(error, PG_ERROR_IO,
                       "the kernel lacks the tracepoints for faults, processes or system calls; "
                       "they need CONFIG_FTRACE and CONFIG_CGROUPS");
    return TRUE;
}

ProbeHooks *probe_hooks_choose(struct bpf_object *object, const struct btf *btf,
                               const ProbeRequest *request, ProbeMode *mode, GPtrArray *limitations,
                               GError **error)
{
    ProbeHooks *hooks = g_new0(ProbeHooks, 1);
    hooks->object = object;
    hooks->is_light = request->is_light;
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        hooks->unneeded[feature] = !is_needed(feature, request);
    int refusal = find_features(hooks, btf, *mode);
    if (!check_features(hooks, *mode, refusal, error)) {
        probe_hooks_free(hooks);
        return NULL;
    }

    *mode = refusal ? PROBE_MODE_TRACEPOINTS : PROBE_MODE_FENTRY;
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        if (is_lacking(hooks, feature) && LIMITATIONS[feature])
            g_ptr_array_add(limitations, g_strdup(LIMITATIONS[feature]));
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS); i++) {
        struct bpf_program *program = bpf_object__find_program_by_name(object, HOOKS[i].program);
        if (!is_used(hooks, HOOKS[i].feature))
            bpf_program__set_autoload(program, false);
        else if (HOOKS[i].place == ENTRY || HOOKS[i].place == EXIT)
            bpf_program__set_attach_target(program, 0, hooks->sites[i].target);
    }
    return hooks;
}

PgFacts probe_hooks_facts(const ProbeHooks *hooks)
{
    PgFacts facts = PG_FACTS_OF_EBPF | PG_FACT(CAUSES) | PG_FACT(THREAD_NAMES);
    if (hooks->missing[FAULT_FUNCTION])
        facts = (facts & ~PG_FACT(POPULATED)) | PG_FACT(POPULATE_CALLS);
    if (hooks->is_light)
        facts = (facts & ~FACTS_OF_PAGES) | PG_FACT(COUNTED);
    const gboolean *missing = hooks->missing;
    facts |= missing[REASONS] || missing[COMPACTION] || missing[LOCKS] ? 0 : PG_FACT(STALLS);
    facts |= missing[REASONS] || missing[THROTTLES] ? 0 : PG_FACT(THROTTLES);
    facts |= missing[READ_WAITS] ? 0 : PG_FACT(READ_WAITS);
    facts |= missing[KILLS] ? 0 : PG_FACT(KILLS);
    return facts & ~(missing[PAGE_CACHE] ? PG_FACT(PAGE_CACHE) : 0);
}

static const Site *site_of(const ProbeHooks *hooks, const char *program)
{
    size_t i = 0;
    while (strcmp(HOOKS[i].program, program) != 0)
        i++;
    return &hooks->sites[i];
}

void probe_hooks_configure(const ProbeHooks *hooks, ProbeSettings *settings)
{
    settings->sees_unmapping = is_used(hooks, UNMAPPING);
    settings->locks_name_cgroup = site_of(hooks, "lock_taken")->argument_count > 3;
}

/*
 * Returns how many gates a hook needs, which is 0 if its program cannot be preempted. A kernel with
 * PREEMPT_DYNAMIC counts as preemptible, since it may begin to preempt at any time.
 */
static guint count_gates(const ProbeHooks *hooks, const Hook *hook)
{
    struct utsname kernel;
    uname(&kernel);
    g_autofree char *table = g_strconcat(hook->program, "_jump", NULL);
    gboolean is_call = hook->feature >= CALL_FUNCTIONS && hook->feature <= FILE_CALLS;
    if (!bpf_object__find_map_by_name(hooks->object, table) || !strstr(kernel.version, "PREEMPT"))
        return 0;
    if (hook->place == TRACEPOINT &&
        strtol(kernel.release, NULL, 10) < FIRST_VERSION_WITH_PREEMPTIBLE_TRACEPOINTS)
        return 0;
    return is_call || hooks->is_light ? FEW_GATES : GATES;
}

static gboolean attach(ProbeHooks *hooks, guint index, ProbeState *state)
{
    const Hook *hook = &HOOKS[index];
    Site *site = &hooks->sites[index];
    ProbeGatesRequest request = {
        .object = hooks->object,
        .program = bpf_object__find_program_by_name(hooks->object, hook->program),
        .tracepoint = hook->place == TRACEPOINT ? site->target : NULL,
        .function_id = site->function_id,
        .count = count_gates(hooks, hook),
        .state = state,
        .counter = index,
    };
    if (request.count)
        site->gates = probe_gates_attach(&request);
    else if (request.tracepoint)
        site->attachment = bpf_program__attach_raw_tracepoint(request.program, request.tracepoint);
    else
        site->attachment = bpf_program__attach_trace(request.program);
    return site->gates || site->attachment;
}

gboolean probe_hooks_attach(ProbeHooks *hooks, ProbeState *state, GError **error)
{
    state->swap_write_argument = site_of(hooks, "swap_write_entered")->folio_argument;
    state->swap_read_argument = site_of(hooks, "swap_read_entered")->folio_argument;
    state->shared_write_argument = site_of(hooks, "shared_write_entered")->folio_argument;
    state->collapse_order_argument = site_of(hooks, "collapse_entered")->order_argument;
    for (guint i = 0; i < G_N_ELEMENTS(HOOKS); i++)
        if (is_used(hooks, HOOKS[i].feature) && HOOKS[i].place != ELSEWHERE &&
            !attach(hooks, i, state))
            return pg_fail(error, PG_ERROR_IO, "cannot attach an eBPF program to %s: %s",
                           hooks->sites[i].target, g_strerror(errno));
    return TRUE;
}

static uint64_t count_misses(const ProbeHooks *hooks, size_t index)
{
    const Site *site = &hooks->sites[index];
    if (site->gates)
        return probe_gates_count_misses(site->gates);
    /*
     * Interrupts are off at a trap, so the programs at the fault tracepoints can be skipped only by
     * a trap that the kernel will not handle. Those for locks, flushes and signals are skipped only
     * in an interrupt or within a program, where no call is made and no process is killed.
     */
    Feature feature = HOOKS[index].feature;
    if (!site->attachment || feature == FAULT_TRACEPOINTS || feature == COUNTED_FAULTS ||
        feature == ADVICE_BY_FLUSHES || feature == LOCKS || feature == KILLS)
        return 0;
    return probe_program_count_skips(
        bpf_program__fd(bpf_object__find_program_by_name(hooks->object, HOOKS[index].program)));
}

gboolean probe_hooks_check_misses(ProbeHooks *hooks, GPtrArray *targets)
{
    gboolean is_certain = TRUE;
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS); i++) {
        Site *site = &hooks->sites[i];
        uint64_t count = count_misses(hooks, i);
        uint64_t lasting_count = MIN(count, site->latest_miss_count);
        /* While a fault's start is seen, the programs themselves count a missed end as an event. */
        gboolean is_counted = HOOKS[i].feature == FAULT_FUNCTION && HOOKS[i].place == EXIT;
        if (lasting_count > site->miss_count && !is_counted)
            g_ptr_array_add(targets, (void *)site->target);
        site->miss_count = MAX(site->miss_count, lasting_count);
        site->latest_miss_count = count;
        is_certain &= count <= site->miss_count;
    }
    return is_certain;
}

void probe_hooks_free(ProbeHooks *hooks)
{
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS); i++) {
        bpf_link__destroy(hooks->sites[i].attachment);
        g_clear_pointer(&hooks->sites[i].gates, probe_gates_free);
    }
    g_free(hooks);
}
