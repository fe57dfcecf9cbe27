#include "lib/export/perfetto.h"

#include <string.h>

#include "lib/base/printable.h"
#include "lib/export/trace_json.h"
#include "lib/model/gaps.h"
#include "lib/recording/bytes.h"
#include "lib/recording/counts.h"
#include "lib/recording/facts.h"

/*
 * This number is above every real pid, and the kernel's track has it. The numbers after it stand in
 * for pids that are unknown or reused.
 */
#define FIRST_SPARE_PID (1u << 22)

/* Counters are sampled ever less often, so a run of days has few more samples than a short one. */
#define FIRST_COUNTER_STEP_NS 20000
#define COUNTER_STEPS_PER_AGE 1000

/* Readers add times as floating point, so no two slices may begin or end in the same nanosecond. */
#define LIFE_END_LAG_NS 1
#define LIFE_START_LAG_NS 2

/* These counters come after those that hold the total of each kind of event. */
enum {
    RESIDENT_NOW = PG_KIND_COUNT,
    SWAPPED_NOW,
    COUNTER_COUNT
};

/* A track is one process of the trace. It lasts through an exec. */
typedef struct {
    uint32_t pid;
    const PgProcess *process; /* its latest address space; NULL for the kernel */
    gboolean is_used;
    uint64_t values[COUNTER_COUNT];
    uint64_t written[COUNTER_COUNT];
    uint64_t changed_ns; /* when `values` were last brought up to date */
    uint64_t due_ns;     /* The values are written out before any change at or after this time. */
    uint64_t interval_start_ns;
    uint64_t interval_pages;
} Track;

typedef struct {
    PgTraceJson json;
    const PgModel *model;
    const PgPass *pass;
    PgNames *names;
    gboolean with_events;
    uint64_t first_ns; /* `first_ns` and `last_ns` bound the span that was selected. */
    uint64_t last_ns;
    gboolean has_span;
    uint32_t last_spare_pid;
    GPtrArray *tracks; /* Track; the kernel's comes first */
    GHashTable *by_space;
    GHashTable *pids;       /* the set of real pids that tracks have taken */
    GHashTable *slice_ends; /* the time at which a thread's latest slice ended, by tid */
} Trace;

static Track *add_track(Trace *trace, uint32_t pid)
{
    Track *track = g_new0(Track, 1);
    gboolean is_free =
        pid && pid < FIRST_SPARE_PID && g_hash_table_add(trace->pids, GUINT_TO_POINTER(pid));
    track->pid = is_free ? pid : ++trace->last_spare_pid;
    g_ptr_array_add(trace->tracks, track);
    return track;
}

static void free_trace(void *data)
{
    Trace *trace = data;
    g_hash_table_unref(trace->slice_ends);
    g_hash_table_unref(trace->pids);
    g_hash_table_unref(trace->by_space);
    g_ptr_array_unref(trace->tracks);
    pg_trace_clear(&trace->json);
    g_free(trace);
}

static Track *track_of(Trace *trace, const PgProcess *process)
{
    if (!process)
        return trace->tracks->pdata[0];
    Track *track = g_hash_table_lookup(trace->by_space, GUINT_TO_POINTER(process->space));
    if (track)
        return track;
    if (process->origin == PAGEIN__ORIGIN__ORIGIN_EXEC)
        track = g_hash_table_lookup(trace->by_space, GUINT_TO_POINTER(process->parent_space));
    track = track ?: add_track(trace, process->pid);
    track->process = process;
    g_hash_table_insert(trace->by_space, GUINT_TO_POINTER(process->space), track);
    return track;
}

static void begin(Trace *trace, Track *track, PgTraceEvent event)
{
    track->is_used = TRUE;
    event.pid = track->pid;
    event.tid = event.tid ?: track->pid;
    pg_trace_begin(&trace->json, event);
}

/* Perfetto names the counter's track after `name` and `key` together. */
static void write_counter(Trace *trace, Track *track, const char *name, const char *key,
                          uint64_t time_ns, uint64_t value)
{
    begin(trace, track, (PgTraceEvent){PG_TRACE_COUNTER, .name = name, .time_ns = time_ns});
    pg_trace_number(&trace->json, key, value);
    pg_trace_end(&trace->json);
}

static void write_counters(Trace *trace, Track *track)
{
    for (int i = 0; i < COUNTER_COUNT; i++) {
        if (track->values[i] == track->written[i])
            continue;
        const char *name = i == RESIDENT_NOW  ? "in memory"
                           : i == SWAPPED_NOW ? "in swap"
                                              : pg_run_kind_name(trace->model->header, i);
        write_counter(trace, track, name, i < PG_KIND_COUNT ? "total" : "pages", track->changed_ns,
                      track->values[i]);
        track->written[i] = track->values[i];
    }
}

static void update_counters(Trace *trace, Track *track, uint64_t time_ns)
{
    if (time_ns >= track->due_ns) {
        write_counters(trace, track);
        uint64_t age_ns = time_ns - MIN(time_ns, trace->first_ns);
        track->due_ns = time_ns + MAX(FIRST_COUNTER_STEP_NS, age_ns / COUNTER_STEPS_PER_AGE);
    }
    track->changed_ns = time_ns;
    /* A run without frames does not say when a page leaves memory. */
    const PgProcess *process = track->process;
    if (process && pg_run_holds(trace->model->header, PG_FACT(FRAMES))) {
        track->values[RESIDENT_NOW] =
            process->ended ? 0 : process->pages_by_state[PG_PAGE_RESIDENT];
        track->values[SWAPPED_NOW] = process->ended ? 0 : process->pages_by_state[PG_PAGE_SWAPPED];
    } else if (process && pg_run_is_counted(trace->model->header)) {
        track->values[RESIDENT_NOW] =
            process->ended ? 0 : pg_model_held_pages(trace->model, process);
    }
}

static void end_interval(Trace *trace, Track *track, uint64_t time_ns)
{
    if (trace->model->header->interval_instructions && track->interval_pages)
        write_counter(trace, track, "working set", "pages",
                      MAX(track->interval_start_ns, trace->first_ns), track->interval_pages);
    track->interval_start_ns = time_ns;
    track->interval_pages = 0;
}

/*
 * Turns a fault into a slice that ends at the event's time, since a fault is recorded when it ends.
 * Slices must nest, within the program's slice too, or readers drop them.
 */
static void make_slice(Trace *trace, const PgProcess *process, uint64_t latency_ns,
                       PgTraceEvent *event)
{
    uint64_t *end_ns = g_hash_table_lookup(trace->slice_ends, GUINT_TO_POINTER(event->tid));
    if (!end_ns) {
        end_ns = g_new0(uint64_t, 1);
        g_hash_table_insert(trace->slice_ends, GUINT_TO_POINTER(event->tid), end_ns);
    }
    uint64_t earliest_ns =
        MAX(MAX(process->start_time_ns, trace->first_ns) + LIFE_START_LAG_NS, *end_ns) + 1;
    *end_ns = event->time_ns;
    event->phase = PG_TRACE_SLICE;
    event->duration_ns = MIN(latency_ns, event->time_ns - MIN(event->time_ns, earliest_ns));
    event->time_ns -= event->duration_ns;
}

static void write_event(Trace *trace, Track *track, const PgProcess *process,
                        const PgMapping *mapping, const PgItem *item)
{
    const PgEvent *page = &item->event;
    PgTraceEvent event = {PG_TRACE_THREAD_INSTANT, "page",
                          pg_run_kind_name(trace->model->header, item->kind),
                          .tid = page->tid && page->tid != process->pid ? page->tid : track->pid,
                          .time_ns = item->time_ns};
    /* A page is swapped out by whichever thread needs memory. */
    if (item->kind == PG_KIND(SWAP_OUT))
        event.phase = PG_TRACE_PROCESS_INSTANT;
    else if (pg_kind_is_fault(item->kind) && page->latency_ns && !page->count)
        make_slice(trace, process, page->latency_ns, &event);
    begin(trace, track, event);

    unsigned shift = trace->model->page_shift;
    if (page->count)
        pg_trace_number(&trace->json, "count", page->count);
    if (pg_event_has_address(item))
        pg_trace_address(&trace->json, "page", page->address >> shift << shift);
    pg_trace_text(&trace->json, "access", pg_access_name(page->access));
    pg_trace_text(&trace->json, "cause", pg_cause_name(page->cause));
    pg_trace_text(&trace->json, "function",
                  page->ip ? pg_names_site(trace->names, process, page->ip).frame->function : NULL);
    pg_trace_text(&trace->json, "mapping", pg_names_mapping(trace->names, mapping));
    pg_trace_text(&trace->json, "reason", pg_reason_name(page->reason));
    if (page->latency_ns != event.duration_ns)
        pg_trace_number(&trace->json, page->count ? "mean_latency_ns" : "latency_ns",
                        page->latency_ns);
    if (page->extra_pages)
        pg_trace_number(&trace->json, "page_count", page->extra_pages + 1);
    pg_trace_end(&trace->json);
}

static void add_event(Trace *trace, Track *track, const PgStep *step)
{
    const PgItem *item = step->item;
    track->values[item->kind] += pg_event_amount(item, step->weight);
    track->interval_pages += item->kind == PG_KIND(TOUCH) || item->kind == PG_KIND(RETOUCH);
    if (trace->with_events && step->process && pg_kind_is(item->kind, PG_IS_ACCESS | PG_IS_SWAP) &&
        item->kind != PG_KIND(RETOUCH))
        write_event(trace, track, step->process, pg_step_mapping(step), item);
}

static void write_mark(Trace *trace, Track *track, const PgItem *item)
{
    g_autofree char *name = pg_bytes_dup(item->note->mark->name);
    begin(trace, track,
          (PgTraceEvent){PG_TRACE_PROCESS_INSTANT, "mark", name, .time_ns = item->time_ns});
    pg_trace_end(&trace->json);
}

static void write_loss(Trace *trace, Track *track, const PgItem *item)
{
    g_autofree char *cause = pg_bytes_dup(item->note->loss->cause);
    begin(trace, track,
          (PgTraceEvent){PG_TRACE_GLOBAL_INSTANT, "loss", "events lost", .time_ns = item->time_ns});
    pg_trace_text(&trace->json, "cause", cause);
    if (item->note->loss->count)
        pg_trace_number(&trace->json, "events", item->note->loss->count);
    pg_trace_end(&trace->json);
}

/*
 * An event on a frame can take pages from a process that has no event of its own for a long time.
 */
static void on_page_changed(void *data, const PgProcess *process, PgPage before, PgPage after)
{
    Trace *trace = data;
    if (before.state != after.state && process != trace->model->step.process && trace->has_span &&
        !trace->pass->has_ended && pg_filter_takes_process(trace->pass->filter, process))
        update_counters(trace, track_of(trace, process), trace->model->time_ns);
}

static void observe(void *data, const PgStep *step)
{
    Trace *trace = data;
    const PgItem *item = step->item;
    if (item->kind == PG_KIND(BLOCK))
        return;
    Track *track = track_of(trace, step->process);
    if (step->left_out & PG_OTHER_TIME)
        return;
    if (!trace->has_span)
        trace->first_ns = item->time_ns;
    trace->has_span = TRUE;
    trace->last_ns = MAX(trace->last_ns, item->time_ns);

    Pagein__Note__BodyCase note = item->kind == PG_KIND(NOTE) ? item->note->body_case : 0;
    if (note == PG_NOTE(LOSS))
        write_loss(trace, track, item);
    if (step->left_out & PG_OTHER_PROCESS)
        return;
    update_counters(trace, track, item->time_ns);
    if (step->weight && pg_kind_is_event(item->kind))
        add_event(trace, track, step);
    else if (note == PG_NOTE(MARK))
        write_mark(trace, track, item);
    else if (note == PG_NOTE(INTERVAL) || note == PG_NOTE(PROCESS_START) ||
             note == PG_NOTE(PROCESS_END))
        end_interval(trace, track, item->time_ns);
}

/* An address space's life is a slice of its first thread, around that thread's faults. */
static void write_life(Trace *trace, const PgProcess *process)
{
    uint64_t start_ns = MAX(process->start_time_ns, trace->first_ns);
    uint64_t end_ns = process->ended ? MIN(process->end_time_ns, trace->last_ns) : trace->last_ns;
    if (!trace->has_span || end_ns < start_ns ||
        !pg_filter_ever_takes_process(trace->pass->filter, process))
        return;
    g_autofree char *command = pg_printable_command((const char *const *)process->command);
    g_autofree char *end = pg_model_describe_end(trace->pass->model, process);
    start_ns += LIFE_START_LAG_NS;
    end_ns = MAX(end_ns + LIFE_END_LAG_NS, start_ns);
    begin(trace, track_of(trace, process),
          (PgTraceEvent){PG_TRACE_SLICE, "program", pg_process_name(process), .time_ns = start_ns,
                         .duration_ns = end_ns - start_ns});
    pg_trace_text(&trace->json, "command", command);
    pg_trace_text(&trace->json, "end", end ?: "not read");
    if (process->pid)
        pg_trace_number(&trace->json, "pid", process->pid);
    pg_trace_end(&trace->json);
}

static void finish_track(Trace *trace, Track *track)
{
    write_counters(trace, track);
    end_interval(trace, track, trace->last_ns);
    static const char *const subjects[] = {"process_name", "thread_name"};
    for (size_t i = 0; track->is_used && i < G_N_ELEMENTS(subjects); i++) {
        begin(trace, track, (PgTraceEvent){PG_TRACE_METADATA, .name = subjects[i]});
        pg_trace_text(&trace->json, "name",
                      track->process ? pg_process_name(track->process) : "kernel");
        pg_trace_end(&trace->json);
    }
}

static void finish(void *data)
{
    Trace *trace = data;
    for (guint i = 0; i < trace->model->processes->len; i++)
        write_life(trace, trace->model->processes->pdata[i]);
    for (guint i = 0; i < trace->tracks->len; i++)
        finish_track(trace, trace->tracks->pdata[i]);

    const Pagein__RunHeader *header = trace->model->header;
    g_auto(GStrv) words = pg_bytes_dup_all(header->command, header->n_command);
    g_autofree char *command = pg_printable_command((const char *const *)words);
    g_autofree char *host = pg_bytes_dup(header->host);
    g_autofree char *losses = pg_model_describe_losses(trace->model);
    g_autofree char *storms = pg_model_describe_storms(trace->model);
    pg_trace_begin_epilogue(&trace->json);
    pg_trace_text(&trace->json, "command", command);
    pg_trace_text(&trace->json, "host", host);
    pg_trace_text(&trace->json, "losses", losses);
    pg_trace_text(&trace->json, "light", pg_run_is_counted(header) ? PG_COUNTING_WORDS : NULL);
    pg_trace_text(&trace->json, "storms", storms);
    pg_trace_number(&trace->json, "start_time_ns", header->start_time_ns);
    pg_trace_end_epilogue(&trace->json);
}

static const PgAnalysis ANALYSIS = {
    .observe = observe, .page_changed = on_page_changed, .finish = finish, .free = free_trace};

void pg_perfetto_export(PgPass *pass, FILE *out, gboolean with_events)
{
    Trace *trace = g_new(Trace, 1);
    *trace = (Trace){.json = {.out = out, .origin_ns = pass->model->header->start_time_ns},
                     .model = pass->model,
                     .pass = pass,
                     .names = pass->names,
                     .with_events = with_events,
                     .last_spare_pid = FIRST_SPARE_PID - 1,
                     .tracks = g_ptr_array_new_with_free_func(g_free),
                     .by_space = g_hash_table_new(NULL, NULL),
                     .pids = g_hash_table_new(NULL, NULL),
                     .slice_ends = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    add_track(trace, 0);
    pg_pass_join(pass, &ANALYSIS, trace);
}
