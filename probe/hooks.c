#include "hooks.h"

#include <errno.h>
#include <string.h>

#include "stream/error.h"
#include "trials.h"

/* A feature works only with all of its hooks. */
typedef enum {
    BASICS,
    FAULT_FUNCTION,
    FAULT_TRACEPOINTS,
    PAGE_CACHE,
    REASONS,
    UNMAPPING,
    SWAP_WRITE_FUNCTION,
    SWAP_WRITE_TRACEPOINT,
    SWAP_READS,
    SHARED_MEMORY,
    FREEING,
    MIGRATION,
    COLLAPSE,
    SWAP_TYPES,
    FEATURE_COUNT
} Feature;

static const char *const LIMITATIONS[FEATURE_COUNT] = {
    [FAULT_FUNCTION] = "Pages mapped without a trap, as by MAP_POPULATE or mlock, are missing.",
    [PAGE_CACHE] = "The page cache is missing.",
    [REASONS] = "Direct reclaim and a cgroup's limit are not named as reasons for an eviction.",
    [UNMAPPING] = "A reclaimed page counts as resident until it is written to swap or dropped.",
    [SWAP_READS] = "Reads from swap are missing, but for the faults that wait for them.",
    [SHARED_MEMORY] = "Swapped shared memory has no slots.",
    [FREEING] = "The freeing of swapped frames and of slots is missing.",
    [MIGRATION] = "Migration is missing, so frames go stale when memory is compacted.",
    [COLLAPSE] = "Frames go stale when khugepaged collapses them into a huge page.",
};

typedef enum {
    TRACEPOINT,
    ENTRY,
    EXIT,
    PERF_EVENT,
} Place;

typedef struct {
    Feature feature;
    Place place;
    const char *program;
    const char *targets[3]; /* the names that it has had */
    int argument_count;     /* 0: any */
} Hook;

/* What ends something comes before what begins it, so that nothing is left begun. */
static const Hook HOOKS[] = {
    {BASICS, TRACEPOINT, "task_exited", {"sched_process_exit"}, 0},
    {BASICS, TRACEPOINT, "task_forked", {"sched_process_fork"}, 0},
    {BASICS, TRACEPOINT, "task_executed", {"sched_process_exec"}, 0},
    {BASICS, TRACEPOINT, "task_changed_cgroup", {"cgroup_attach_task"}, 0},
    {BASICS, TRACEPOINT, "call_entered", {"sys_enter"}, 0},
    {BASICS, TRACEPOINT, "call_returned", {"sys_exit"}, 0},
    {FAULT_FUNCTION, EXIT, "fault_handled", {"handle_mm_fault"}, 4},
    {FAULT_FUNCTION, ENTRY, "fault_entered", {"handle_mm_fault"}, 4},
    {FAULT_TRACEPOINTS, TRACEPOINT, "fault_taken", {"page_fault_user"}, 0},
    {FAULT_TRACEPOINTS, TRACEPOINT, "fault_taken", {"page_fault_kernel"}, 0},
    {FAULT_TRACEPOINTS, PERF_EVENT, "minor_fault_counted", {NULL}, 0},
    {FAULT_TRACEPOINTS, PERF_EVENT, "major_fault_counted", {NULL}, 0},
    {PAGE_CACHE, TRACEPOINT, "cache_removed", {"mm_filemap_delete_from_page_cache"}, 0},
    {PAGE_CACHE, TRACEPOINT, "cache_added", {"mm_filemap_add_to_page_cache"}, 0},
    {REASONS, TRACEPOINT, "reclaim_ended", {"mm_vmscan_direct_reclaim_end"}, 0},
    {REASONS, TRACEPOINT, "reclaim_ended", {"mm_vmscan_memcg_reclaim_end"}, 0},
    {REASONS, TRACEPOINT, "direct_reclaim_began", {"mm_vmscan_direct_reclaim_begin"}, 0},
    {REASONS, TRACEPOINT, "cgroup_reclaim_began", {"mm_vmscan_memcg_reclaim_begin"}, 0},
    {UNMAPPING, EXIT, "unmap_done", {"try_to_unmap_one"}, 4},
    {UNMAPPING, ENTRY, "unmap_entered", {"try_to_unmap_one"}, 4},
    {SWAP_WRITE_FUNCTION, ENTRY, "swap_write_entered", {"swap_writepage", "swap_writeout"}, 0},
    {SWAP_WRITE_TRACEPOINT, TRACEPOINT, "folio_written", {"mm_vmscan_write_folio"}, 0},
    {SWAP_READS, ENTRY, "swap_read_entered", {"swap_readpage", "swap_read_folio"}, 0},
    {SHARED_MEMORY, ENTRY, "shared_write_entered", {"shmem_writepage", "shmem_writeout"}, 0},
    {SHARED_MEMORY, ENTRY, "swap_cache_searched", {"swap_cache_get_folio"}, 0},
    {FREEING, ENTRY, "folio_evicted", {"workingset_eviction"}, 0},
    {FREEING, ENTRY, "slots_freed", {"clear_shadow_from_swap_cache"}, 3},
    {MIGRATION, ENTRY, "folio_migrated", {"folio_migrate_flags"}, 2},
    {COLLAPSE, TRACEPOINT, "collapse_done", {"mm_collapse_huge_page"}, 0},
    {COLLAPSE,
     ENTRY,
     "collapse_entered",
     {"collapse_huge_page", "__collapse_huge_page_isolate"},
     0},
    {SWAP_TYPES, ENTRY, "swap_listed", {"swap_show"}, 2},
};

struct ProbeHooks {
    struct bpf_object *object;
    gboolean missing[FEATURE_COUNT];
    const char *targets[G_N_ELEMENTS(HOOKS)];
    uint32_t folio_arguments[FEATURE_COUNT];
    GPtrArray *links;
};

/* Where a function takes its page or folio; its place has changed between versions. */
static uint32_t find_folio_argument(const struct btf *btf, const struct btf_type *prototype)
{
    for (uint32_t i = 0; i < btf_vlen(prototype); i++) {
        const char *name = btf__name_by_offset(btf, btf_params(prototype)[i].name_off);
        if (strcmp(name, "folio") == 0 || strcmp(name, "page") == 0)
            return i;
    }
    return 0;
}

/* 0, or why the hook cannot be had, as an errno. */
static int find_target(ProbeHooks *hooks, const struct btf *btf, size_t index)
{
    const Hook *hook = &HOOKS[index];
    for (const char *const *target = hook->targets; *target; target++) {
        hooks->targets[index] = *target;
        if (hook->place == TRACEPOINT) {
            g_autofree char *type = g_strconcat("btf_trace_", *target, NULL);
            return btf__find_by_name_kind(btf, type, BTF_KIND_TYPEDEF) > 0 ? 0 : ENOENT;
        }
        int id = btf__find_by_name_kind(btf, *target, BTF_KIND_FUNC);
        if (id <= 0)
            continue;
        const struct btf_type *prototype = btf__type_by_id(btf, btf__type_by_id(btf, id)->type);
        hooks->folio_arguments[hook->feature] = find_folio_argument(btf, prototype);
        if (hook->argument_count && btf_vlen(prototype) != hook->argument_count)
            return ENOENT;
        /* Locked-down kernels refuse these, and a function may have no address of its own. */
        return probe_try_function_program(id);
    }
    return hook->place == PERF_EVENT ? 0 : ENOENT;
}

/* Returns why functions cannot be hooked, as an errno; 0 if they can. */
static int find_features(ProbeHooks *hooks, const struct btf *btf, ProbeMode mode)
{
    int refusal = mode == PROBE_MODE_TRACEPOINTS ? ECANCELED : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS); i++) {
        gboolean is_function = HOOKS[i].place == ENTRY || HOOKS[i].place == EXIT;
        int cause = is_function && refusal ? refusal : find_target(hooks, btf, i);
        hooks->missing[HOOKS[i].feature] |= cause != 0;
        if (HOOKS[i].feature == FAULT_FUNCTION && cause)
            refusal = cause;
    }
    hooks->missing[FAULT_TRACEPOINTS] |= !hooks->missing[FAULT_FUNCTION];
    hooks->missing[SWAP_WRITE_TRACEPOINT] |= !hooks->missing[SWAP_WRITE_FUNCTION];
    return refusal;
}

static gboolean check_features(const ProbeHooks *hooks, ProbeMode mode, int refusal, GError **error)
{
    if (refusal && mode == PROBE_MODE_FENTRY)
        return pg_fail(error, PG_ERROR_IO,
                       "the kernel refuses fentry programs (%s); they need a kernel with "
                       "CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS whose security policy allows them",
                       g_strerror(refusal));
    if (hooks->missing[BASICS] || (refusal && hooks->missing[FAULT_TRACEPOINTS]))
        return pg_fail(error, PG_ERROR_IO,
                       "the kernel lacks the tracepoints for faults, processes or system calls; "
                       "they need CONFIG_FTRACE and CONFIG_CGROUPS");
    return TRUE;
}

static void free_link(void *link)
{
    bpf_link__destroy(link);
}

ProbeHooks *probe_hooks_choose(struct bpf_object *object, const struct btf *btf, ProbeMode *mode,
                               GPtrArray *limitations, GError **error)
{
    ProbeHooks *hooks = g_new0(ProbeHooks, 1);
    hooks->object = object;
    hooks->links = g_ptr_array_new_with_free_func(free_link);
    int refusal = find_features(hooks, btf, *mode);
    if (!check_features(hooks, *mode, refusal, error)) {
        probe_hooks_free(hooks);
        return NULL;
    }

    *mode = refusal ? PROBE_MODE_TRACEPOINTS : PROBE_MODE_FENTRY;
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        if (hooks->missing[feature] && LIMITATIONS[feature])
            g_ptr_array_add(limitations, g_strdup(LIMITATIONS[feature]));
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS); i++) {
        struct bpf_program *program = bpf_object__find_program_by_name(object, HOOKS[i].program);
        if (hooks->missing[HOOKS[i].feature])
            bpf_program__set_autoload(program, false);
        else if (HOOKS[i].place == ENTRY || HOOKS[i].place == EXIT)
            bpf_program__set_attach_target(program, 0, hooks->targets[i]);
    }
    return hooks;
}

gboolean probe_hooks_attach(ProbeHooks *hooks, ProbeState *state, GError **error)
{
    state->swap_write_argument = hooks->folio_arguments[SWAP_WRITE_FUNCTION];
    state->swap_read_argument = hooks->folio_arguments[SWAP_READS];
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS); i++) {
        if (hooks->missing[HOOKS[i].feature] || HOOKS[i].place == PERF_EVENT)
            continue;
        struct bpf_program *program =
            bpf_object__find_program_by_name(hooks->object, HOOKS[i].program);
        struct bpf_link *link = HOOKS[i].place == TRACEPOINT
                                    ? bpf_program__attach_raw_tracepoint(program, hooks->targets[i])
                                    : bpf_program__attach_trace(program);
        if (!link)
            return pg_fail(error, PG_ERROR_IO, "cannot attach an eBPF program to %s: %s",
                           hooks->targets[i], g_strerror(errno));
        g_ptr_array_add(hooks->links, link);
    }
    return TRUE;
}

void probe_hooks_free(ProbeHooks *hooks)
{
    g_ptr_array_unref(hooks->links);
    g_free(hooks);
}
