#include "lib/analysis/findings/inquiry.h"

#include "lib/analysis/findings/churn.h"
#include "lib/analysis/findings/cold_start.h"
#include "lib/analysis/findings/copies.h"
#include "lib/analysis/findings/counted.h"
#include "lib/analysis/findings/evictions.h"
#include "lib/analysis/findings/growth.h"
#include "lib/analysis/findings/kills.h"
#include "lib/analysis/findings/limits.h"
#include "lib/analysis/findings/stalls.h"
#include "lib/base/compare.h"
#include "lib/model/checkpoint/memory_states.h"
#include "lib/recording/counts.h"

#define MAX_WAIT_TICKS 1024
#define GROWTH_LUMP_PAGES 16

static void actor_free(void *data)
{
    PgActor *actor = data;
    g_clear_pointer(&actor->growth, g_array_unref);
    g_clear_pointer(&actor->waits, g_array_unref);
    g_free(actor);
}

static void *start(const PgPass *pass)
{
    PgInquiry *inquiry = g_new(PgInquiry, 1);
    *inquiry = (PgInquiry){.pass = pass,
                           .model = pass->model,
                           .is_judged = pg_run_holds(pass->model->header, PG_FACT(LATENCIES)) &&
                                        pg_run_holds(pass->model->header, PG_FACT(SWAPPING)),
                           .actors = g_hash_table_new_full(NULL, NULL, NULL, actor_free),
                           .stalled_ns = g_hash_table_new(NULL, NULL),
                           .demand = pg_demand_new(pass->model, pass->names),
                           .limits = pg_limits_new(pass->names),
                           .kills = pg_kills_new(),
                           .stalls = pg_stalls_new(),
                           .cold_starts = pg_spells_new(),
                           .churns = pg_spells_new(),
                           .copyings = pg_spells_new()};
    inquiry->evictions = pg_evictions_new(inquiry);
    return inquiry;
}

static void inquiry_free(void *data)
{
    PgInquiry *inquiry = data;
    g_ptr_array_unref(inquiry->copyings);
    g_ptr_array_unref(inquiry->churns);
    g_ptr_array_unref(inquiry->cold_starts);
    pg_stalls_free(inquiry->stalls);
    pg_kills_free(inquiry->kills);
    pg_limits_free(inquiry->limits);
    pg_evictions_free(inquiry->evictions);
    pg_demand_free(inquiry->demand);
    g_hash_table_unref(inquiry->stalled_ns);
    g_hash_table_unref(inquiry->actors);
    g_free(inquiry->source);
    g_free(inquiry);
}

/* ---- Actors ---- */

static uint64_t known_pages_of(const PgProcess *process)
{
    /* Only the process's own items change this sum, since reclaim moves pages among its terms. */
    const uint64_t *pages = process->pages_by_state;
    return pages[PG_PAGE_RESIDENT] + pages[PG_PAGE_SWAPPED] + pages[PG_PAGE_EVICTED];
}

/* Passes on what the actor has gained or given up since it was last passed on. */
static void tell_growth(PgInquiry *inquiry, PgActor *actor)
{
    int64_t change_pages = (int64_t)(actor->grown_pages - actor->told_pages);
    actor->told_pages = actor->grown_pages;
    if (change_pages)
        pg_demand_grow(inquiry->demand, actor->party, actor->process->pid,
                       change_pages * (int64_t)pg_inquiry_bytes(inquiry, 1));
}

static inline void grow(PgInquiry *inquiry, PgActor *actor, int64_t change_pages)
{
    actor->grown_pages += MAX(change_pages, -(int64_t)actor->grown_pages);
    actor->peak_pages = MAX(actor->peak_pages, actor->grown_pages);
    if (ABS((int64_t)(actor->grown_pages - actor->told_pages)) >= GROWTH_LUMP_PAGES)
        tell_growth(inquiry, actor);
}

void pg_actor_grow(PgInquiry *inquiry, PgActor *actor, int64_t change_pages)
{
    grow(inquiry, actor, change_pages);
}

/* Puts the actor into the party of its present name and cgroup. What it holds moves with it. */
static void join_party(PgInquiry *inquiry, PgActor *actor)
{
    const PgProcess *process = actor->process;
    PgParty *party = pg_demand_party(inquiry->demand, pg_process_name(process), process->cgroup);
    if (party == actor->party)
        return;
    uint64_t held_bytes = pg_inquiry_bytes(inquiry, actor->told_pages);
    if (actor->party)
        pg_demand_grow(inquiry->demand, actor->party, process->pid, -(int64_t)held_bytes);
    actor->party = party;
    party->is_neighbour = FALSE;
    party->held_bytes += held_bytes;
    g_array_append_val(party->spaces, process->space);
}

static PgActor *add_actor(PgInquiry *inquiry, const PgStep *step)
{
    const PgProcess *process = step->process;
    const Pagein__Note *note = pg_item_note(step->item, PG_NOTE(PROCESS_START));
    PgActor *actor = g_new(PgActor, 1);
    *actor = (PgActor){
        .process = process,
        .parent = g_hash_table_lookup(inquiry->actors, GUINT_TO_POINTER(process->parent_space)),
        .known_pages = known_pages_of(process),
        .page_order = process->page_order,
        .was_running = process->start_time_ns < inquiry->model->restored_time_ns};
    g_hash_table_insert(inquiry->actors, GUINT_TO_POINTER(process->space), actor);
    join_party(inquiry, actor);
    if (note && note->process_start->inherits_pages && actor->parent)
        pg_copies_fork(actor);
    else if (note && process->origin != PAGEIN__ORIGIN__ORIGIN_FORK)
        pg_cold_start_begin(actor, inquiry->model->time_ns);
    return actor;
}

static PgActor *actor_of(PgInquiry *inquiry, const PgStep *step)
{
    if (!step->process)
        return NULL;
    if (!inquiry->recent_actor || inquiry->recent_actor->process != step->process)
        inquiry->recent_actor =
            g_hash_table_lookup(inquiry->actors, GUINT_TO_POINTER(step->process->space))
                ?: add_actor(inquiry, step);
    return inquiry->recent_actor;
}

/* Begins the actor's next tick of waiting. Once there are many, the older ones are thinned out. */
static void begin_wait_tick(PgActor *actor, uint64_t tick)
{
    GArray *waits = actor->waits = actor->waits ?: g_array_new(FALSE, FALSE, sizeof(PgTickWait));
    if (waits->len == MAX_WAIT_TICKS) {
        PgTickWait *all = (PgTickWait *)waits->data;
        for (guint i = 1; i < MAX_WAIT_TICKS / 4; i++)
            all[i] = all[(size_t)2 * i];
        g_array_remove_range(waits, MAX_WAIT_TICKS / 4, MAX_WAIT_TICKS / 4);
    }
    g_array_append_val(waits, ((PgTickWait){tick, actor->waited_ns}));
    actor->wait_tick = tick;
}

uint64_t pg_actor_waited_since(const PgActor *actor, uint64_t time_ns)
{
    guint count = actor->waits ? actor->waits->len : 0;
    guint first = PG_FIRST_WHERE(
        i, count, g_array_index(actor->waits, PgTickWait, i).tick >= time_ns / PG_TICK_NS);
    return first < count
               ? actor->waited_ns - g_array_index(actor->waits, PgTickWait, first).waited_ns
               : 0;
}

static void count_wait(PgInquiry *inquiry, const PgWait *wait)
{
    PgActor *actor = wait->actor;
    if (G_UNLIKELY(!actor->waits || wait->end_ns / PG_TICK_NS != actor->wait_tick))
        begin_wait_tick(actor, wait->end_ns / PG_TICK_NS);
    actor->waited_ns += wait->waited_ns;
    inquiry->waited_ns[wait->class] += wait->waited_ns;
}

/* ---- Faults ---- */

static const PgCell *cell_of(const PgInquiry *inquiry, uint64_t frame)
{
    const PgTable *frames = inquiry->model->memory.frames.table;
    return frames && frame ? pg_table_peek(frames, frame) : NULL;
}

/* Tells whether a write to a page that the process had already has given it a new frame. */
static gboolean has_new_frame(const PgInquiry *inquiry, const PgEvent *event)
{
    if (event->cause)
        return event->cause == PG_CAUSE(COPY) || event->cause == PG_CAUSE(ZERO) ||
               event->cause == PG_CAUSE(HUGE);
    const PgCell *cell = cell_of(inquiry, event->frame);
    return cell && cell->fault_count == 1 && !cell->shared;
}

static void judge_minor_fault(PgInquiry *inquiry, PgFault *fault)
{
    PgActor *actor = fault->wait.actor;
    const PgEvent *event = &fault->item->event;
    /* A read of fresh memory gets the kernel's page of zeroes, which takes no memory. */
    if (event->file || (event->access && !pg_access_writes(event->access)))
        return;
    if (!fault->new_pages && !has_new_frame(inquiry, event))
        return;
    gboolean may_be_copy = !fault->new_pages && (!event->cause || event->cause == PG_CAUSE(COPY));
    if (fault->counts && !(may_be_copy && pg_copies_charge(inquiry, &fault->wait)) &&
        actor->grown_pages < actor->peak_pages)
        pg_churn_charge(inquiry, &fault->wait, event->neighbour_pages + UINT64_C(1));
    grow(inquiry, actor, 1);
}

static void judge_major_fault(PgInquiry *inquiry, PgFault *fault)
{
    const PgEvent *event = &fault->item->event;
    PgWait *wait = &fault->wait;
    uint64_t file_page = event->count ? PG_UNKNOWN_PAGE : event->file_page;
    wait->file = pg_model_file(inquiry->model, event->file);
    /* A write gets a copy of the file's page, so its event does not give the file. */
    const PgMapping *mapping = wait->file || event->count
                                   ? NULL
                                   : pg_process_mapping(wait->actor->process, event->address);
    if (mapping && mapping->file) {
        wait->file = mapping->file;
        file_page =
            (event->address - mapping->start + mapping->offset) >> inquiry->model->page_shift;
    }
    pg_evictions_charge_file(inquiry->evictions, wait, file_page, fault->counts);
    if (!wait->file && !event->count)
        wait->class = PG_WAIT_SWAP;
    else if (wait->class == PG_WAIT_FIRST_READ && fault->counts)
        pg_cold_start_charge(inquiry, wait, TRUE);
}

/* `next` is the item that follows the fault, or NULL if there is none. */
static void judge_fault(PgInquiry *inquiry, PgFault *fault, const PgItem *next)
{
    if (next && next->kind == PG_KIND(SWAP_IN) && next->space == fault->item->space) {
        fault->wait.class = PG_WAIT_SWAP;
        pg_evictions_charge_swap(inquiry->evictions, &fault->wait, &next->event, fault->counts);
    } else if (fault->item->kind == PG_KIND(MAJOR)) {
        judge_major_fault(inquiry, fault);
    } else if (fault->item->event.count) {
        pg_counted_see_faults(inquiry, fault);
    } else {
        judge_minor_fault(inquiry, fault);
    }
    if (fault->counts)
        count_wait(inquiry, &fault->wait);
}

static void see_fault(PgInquiry *inquiry, const PgStep *step, PgActor *actor, uint64_t new_pages)
{
    const PgEvent *event = &step->item->event;
    uint64_t count = pg_event_count(step->item);
    PgFault fault = {
        {actor, PG_WAIT_MINOR, inquiry->model->time_ns, count * event->latency_ns, NULL, count},
        step->item,
        step->weight > 0,
        new_pages};
    void *stalled_ns;
    if (inquiry->has_stalled_threads &&
        g_hash_table_steal_extended(inquiry->stalled_ns, GUINT_TO_POINTER(event->tid), NULL,
                                    &stalled_ns)) {
        fault.wait.waited_ns = pg_since(GPOINTER_TO_SIZE(stalled_ns), event->latency_ns);
        inquiry->has_stalled_threads = g_hash_table_size(inquiry->stalled_ns) > 0;
    }
    if (step->next) {
        judge_fault(inquiry, &fault, step->next);
        return;
    }
    inquiry->held_item = *step->item;
    inquiry->held_fault = fault;
    inquiry->held_fault.item = &inquiry->held_item;
}

static void release_held_fault(PgInquiry *inquiry, const PgItem *next)
{
    if (inquiry->held_fault.item)
        judge_fault(inquiry, &inquiry->held_fault, next);
    inquiry->held_fault.item = NULL;
}

/* Takes an event that may have given the process more pages. */
static void see_pages(PgInquiry *inquiry, const PgStep *step, PgActor *actor)
{
    const PgItem *item = step->item;
    const PgProcess *process = step->process;
    uint64_t new_pages = pg_since(actor->known_pages, known_pages_of(process));
    actor->known_pages = known_pages_of(process);
    gboolean is_fault = pg_kind_is_fault(item->kind);
    gboolean is_growth = !item->event.file && (is_fault || item->kind == PG_KIND(MAP));
    if (process->page_order != actor->page_order)
        pg_growth_log(actor, &(PgGrowthRun){.time_ns = inquiry->model->time_ns,
                                            .ip = process->latest_fault.ip,
                                            .stack = process->latest_fault.stack,
                                            .is_growth = is_growth});
    if (is_fault)
        see_fault(inquiry, step, actor, new_pages);
    else if (is_growth && process->latest_fault.access != PG_ACCESS(READ))
        grow(inquiry, actor, (int64_t)new_pages);
    else if (item->kind == PG_KIND(RESIDENT) || item->kind == PG_KIND(SWAPPED))
        actor->was_running = TRUE;
}

/* ---- Notes ---- */

static void see_stall(PgInquiry *inquiry, const PgStep *step, PgActor *actor)
{
    const Pagein__Stall *stall = step->item->note->stall;
    PgWait wait = {actor, PG_WAIT_STALL,    inquiry->model->time_ns, stall->duration_ns,
                   NULL,  stall->count ?: 1};
    if (!step->weight)
        return;
    if (stall->in_fault) {
        pg_tally_by_key(inquiry->stalled_ns, GUINT_TO_POINTER(stall->tid), stall->duration_ns);
        inquiry->has_stalled_threads = TRUE;
    }
    if (stall->kind == PG_STALL(READ)) {
        const PgCell *cell = cell_of(inquiry, stall->frame);
        uint64_t file_page = cell           ? cell->file_page
                             : stall->count ? PG_UNKNOWN_PAGE
                                            : stall->file_page;
        wait.file = pg_model_file(inquiry->model, cell ? cell->file : stall->file);
        pg_evictions_charge_file(inquiry->evictions, &wait, file_page, TRUE);
        if (wait.class == PG_WAIT_FIRST_READ)
            pg_cold_start_charge(inquiry, &wait, FALSE);
    } else if (stall->kind == PG_STALL(RECLAIM) || stall->kind == PG_STALL(CGROUP_RECLAIM)) {
        pg_evictions_charge_stall(inquiry->evictions, &wait,
                                  stall->kind == PG_STALL(CGROUP_RECLAIM));
    } else if (stall->kind == PG_STALL(COMPACTION) || stall->kind == PG_STALL(THROTTLE) ||
               stall->kind == PG_STALL(LOCK)) {
        pg_stalls_charge(inquiry, &wait, stall);
    }
    count_wait(inquiry, &wait);
}

static void see_end(PgInquiry *inquiry, const PgStep *step, PgActor *actor)
{
    if (step->weight)
        pg_kills_see_end(inquiry, actor);
    pg_copies_end(actor);
    actor->grown_pages = 0;
    tell_growth(inquiry, actor);
    g_clear_pointer(&actor->growth, g_array_unref);
    if (!actor->was_killed)
        g_clear_pointer(&actor->waits, g_array_unref);
}

static void see_note_of_process(PgInquiry *inquiry, const PgStep *step, PgActor *actor)
{
    const Pagein__Note *note = step->item->note;
    uint64_t freed_pages = pg_since(known_pages_of(step->process), actor->known_pages);
    actor->known_pages = known_pages_of(step->process);
    if (freed_pages && step->vacated && !step->vacated->file) {
        pg_churn_see_release(actor, step, freed_pages);
        grow(inquiry, actor, -(int64_t)freed_pages);
    }
    if (step->changes & PG_CHANGED_PROCESS)
        join_party(inquiry, actor);
    else if (note->body_case == PG_NOTE(STALL))
        see_stall(inquiry, step, actor);
    else if (note->body_case == PG_NOTE(SIZE))
        pg_counted_see_size(inquiry, actor, note->size);
    else if (note->body_case == PG_NOTE(KILL) && step->weight)
        pg_kills_observe(inquiry, actor, note->kill);
    else if (note->body_case == PG_NOTE(PROCESS_END))
        see_end(inquiry, step, actor);
}

static void see_memory_state(PgInquiry *inquiry, const Pagein__MemoryState *note)
{
    const char *changed = pg_limits_observe(inquiry->limits, note, inquiry->model->time_ns);
    if (changed)
        pg_evictions_see_new_limit(inquiry->evictions, changed);
}

static void recall_memory_states(PgInquiry *inquiry)
{
    const GPtrArray *states = inquiry->model->memory_states->restored;
    if (!states->len)
        pg_limits_miss_states(inquiry->limits);
    for (; inquiry->recalled_count < states->len; inquiry->recalled_count++) {
        const PgTimedMemoryState *state = states->pdata[inquiry->recalled_count];
        pg_limits_observe(inquiry->limits, &state->note, state->time_ns);
    }
}

static void observe(void *data, const PgStep *step)
{
    PgInquiry *inquiry = data;
    const PgItem *item = step->item;
    if (!inquiry->is_judged)
        return;
    if (G_UNLIKELY(inquiry->model->restored_time_ns))
        recall_memory_states(inquiry);
    release_held_fault(inquiry, item);
    /* What follows the filter's span is no cause of it. But the probe learns of limits late. */
    if (inquiry->pass->has_ended && !inquiry->pass->openers &&
        !pg_item_note(item, PG_NOTE(MEMORY_STATE)))
        return;
    PgActor *actor = actor_of(inquiry, step);
    if (actor && pg_kind_is(item->kind, PG_CHANGES_PAGES))
        see_pages(inquiry, step, actor);
    if (item->kind == PG_KIND(CACHE_ADD) || item->kind == PG_KIND(CACHE_REMOVE) ||
        item->kind == PG_KIND(SWAP_OUT) || item->kind == PG_KIND(SWAP_WRITE))
        pg_evictions_observe(inquiry->evictions, step, actor);
    else if (item->kind != PG_KIND(NOTE))
        return;
    else if (item->note->body_case == PG_NOTE(MEMORY_STATE))
        see_memory_state(inquiry, item->note->memory_state);
    else if (item->note->body_case == PG_NOTE(NEIGHBOUR))
        pg_evictions_see_neighbour(inquiry->evictions, item->note->neighbour);
    else if (actor)
        see_note_of_process(inquiry, step, actor);
}

static void finish(void *inquiry)
{
    release_held_fault(inquiry, NULL);
}

const PgAnalysis pg_findings_analysis = {
    .start = start, .observe = observe, .finish = finish, .free = inquiry_free};
