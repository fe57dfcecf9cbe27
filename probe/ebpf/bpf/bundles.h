/*
 * With --light, pages that enter or leave the cache or go to swap are held back for a moment, so
 * that a run of them takes one record. Each run, major fault and stall uses up some of an allowance
 * that the daemon tops up. Once that is spent, they are only counted.
 */
#pragma once

#include "probe/ebpf/bpf/common.h"
#include "probe/ebpf/bpf/count_records.h"

#define SHELVES 1024
#define SHELF_BUNDLES 8
#define LONGEST_RUN_PAGES 512

/* Threads whose ids share a shelf only push each other's bundles out sooner. */
typedef struct Shelf {
    uint32_t is_taken;
    uint32_t is_used;
    uint32_t turn;
    ProbeBundle bundles[SHELF_BUNDLES];
} Shelf;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SHELVES);
    __type(key, uint32_t);
    __type(value, Shelf);
} count_shelves SEC(".maps");

static __always_inline bool spend(int64_t *allowance)
{
    if (*(volatile int64_t *)allowance <= 0)
        return false;
    __sync_fetch_and_add(allowance, -1);
    return true;
}

/* Returns a shelf that the caller must put back, or NULL if another thread has it. */
static __always_inline Shelf *take_shelf(uint32_t thread)
{
    Shelf *shelf = bpf_map_lookup_elem(&count_shelves, &(uint32_t){thread % SHELVES});
    return shelf && !__sync_lock_test_and_set(&shelf->is_taken, true) ? shelf : NULL;
}

static __always_inline void put_back(Shelf *shelf)
{
    __sync_lock_test_and_set(&shelf->is_taken, false);
}

__noinline int send_bundle(ProbeBundle *bundle)
{
    if (!bundle || !bundle->kind)
        return 0;
    bundle->head.type = PROBE_BUNDLE;
    bundle->head.time_ns = bpf_ktime_get_ns();
    if (bpf_ringbuf_output(&ring, bundle, sizeof *bundle, wake_flag()) != 0)
        count_loss(bundle->head.time_ns);
    bundle->traits = 0;
    return 0;
}

/* Adds `more` to `held` if the two are alike, and returns whether they were. */
static __always_inline bool merge_bundles(ProbeBundle *held, const ProbeBundle *more)
{
    if (held->traits != more->traits ||
        ((held->head.pid ^ more->head.pid) | (held->head.tid ^ more->head.tid) |
         (held->file.inode ^ more->file.inode) | (held->file.device ^ more->file.device) |
         (held->file.generation ^ more->file.generation)))
        return false;
    if (!more->is_counted && held->count + more->count > LONGEST_RUN_PAGES)
        return false;
    if (more->is_counted)
        held->duration_ns += more->duration_ns;
    else if (more->place + more->count == held->place)
        held->place = more->place;
    else if (more->place != held->place + held->count)
        return false;
    held->count += more->count;
    return true;
}

/* Merges a bundle into one of the shelf's, and returns whether any was like it. */
__noinline bool merge_into(Shelf *shelf, const ProbeBundle *bundle)
{
    for (uint32_t i = 0; shelf && bundle && i < SHELF_BUNDLES; i++)
        if (merge_bundles(&shelf->bundles[i], bundle))
            return true;
    return false;
}

/*
 * Returns the place for a new bundle: an empty one, or else the next in turn that has a run of
 * pages. Returns SHELF_BUNDLES if all have counts.
 */
__noinline uint32_t find_place(Shelf *shelf)
{
    for (uint32_t i = 0; shelf && i < SHELF_BUNDLES; i++)
        if (!shelf->bundles[i].kind)
            return i;
    for (uint32_t i = 0; shelf && i < SHELF_BUNDLES; i++)
        if (!shelf->bundles[++shelf->turn % SHELF_BUNDLES].is_counted)
            return shelf->turn % SHELF_BUNDLES;
    return SHELF_BUNDLES;
}

static __always_inline void put_on(Shelf *shelf, ProbeBundle *bundle)
{
    if (merge_into(shelf, bundle))
        return;
    if (!bundle->is_counted && !spend(&state.whole_allowance)) {
        bundle->is_counted = true;
        bundle->duration_ns = 0;
        if (merge_into(shelf, bundle))
            return;
    }
    uint32_t place = find_place(shelf);
    if (place == SHELF_BUNDLES && bundle->is_counted) {
        /* The storm has too many files or owners to count each by itself. */
        bundle->file = (ProbeInode){0};
        bundle->head.pid = bundle->kind == PROBE_BUNDLE_OF_SWAP_OUTS ? 0 : bundle->head.pid;
        if (merge_into(shelf, bundle))
            return;
    }
    place = place == SHELF_BUNDLES ? shelf->turn++ : place;
    asm volatile("" : "+r"(place));
    ProbeBundle *old = &shelf->bundles[place % SHELF_BUNDLES];
    send_bundle(old);
    *old = *bundle;
}

__noinline int hold_bundle(ProbeBundle *bundle)
{
    Shelf *shelf = bundle ? take_shelf(bpf_get_current_pid_tgid()) : NULL;
    if (!shelf)
        return send_bundle(bundle);
    put_on(shelf, bundle);
    shelf->is_used = state.any_bundle = true;
    put_back(shelf);
    return 0;
}

/* Sends the runs of pages that a thread has held back, and with `counts_too` also its counts. */
__noinline int send_held_bundles(uint32_t thread, bool counts_too)
{
    Shelf *shelf = bpf_map_lookup_elem(&count_shelves, &(uint32_t){thread % SHELVES});
    if (!shelf || !shelf->is_used)
        return 0;
    if (!(shelf = take_shelf(thread))) {
        state.any_bundle = true;
        return 0;
    }
    for (uint32_t i = 0; i < SHELF_BUNDLES; i++)
        if (shelf->bundles[i].kind && (counts_too || !shelf->bundles[i].is_counted))
            send_bundle(&shelf->bundles[i]);
    shelf->is_used = !counts_too;
    put_back(shelf);
    return 0;
}

static long clear_shelf(uint32_t index, void *data __attribute__((unused)))
{
    send_held_bundles(index, true);
    return 0;
}

/* The daemon runs this program at each of its turns, if `any_bundle` is set. */
SEC("raw_tp")
int count_held_bundles(void)
{
    state.any_bundle = false;
    bpf_loop(SHELVES, clear_shelf, NULL, 0);
    return 0;
}

/* Takes the place of sending, for the pages of a run with --light. Most kinds are left out. */
__noinline int hold_pages(const ProbePages *pages)
{
    if (!pages)
        return 0;
    uint32_t type = pages->head.type;
    bool is_cache = type == PROBE_CACHE_ADD || type == PROBE_CACHE_REMOVE;
    if (!is_cache && type != PROBE_SWAP_OUT)
        return 0;
    ProbeBundle bundle;
    __builtin_memset(&bundle, 0, sizeof bundle);
    bundle.head = pages->head;
    bundle.file = pages->file;
    bundle.kind = !is_cache                 ? PROBE_BUNDLE_OF_SWAP_OUTS
                  : type == PROBE_CACHE_ADD ? PROBE_BUNDLE_OF_CACHE_ADDS
                                            : PROBE_BUNDLE_OF_CACHE_REMOVES;
    bundle.detail = pages->reason;
    bundle.is_written = pages->is_written;
    bundle.count = pages->count;
    bundle.place = is_cache ? pages->file_page : pages->swap;
    return hold_bundle(&bundle);
}

static __always_inline void send_pages(ProbePages *pages)
{
    if (settings.is_light) {
        hold_pages(pages);
        return;
    }
    pages->head.time_ns = bpf_ktime_get_ns();
    if (bpf_ringbuf_output(&ring, pages, sizeof *pages, BPF_RB_NO_WAKEUP) != 0)
        count_loss(pages->head.time_ns);
}
