#include "viewer/data/run.h"

#include <malloc.h>

#include "lib/analysis/findings/findings.h"
#include "lib/analysis/timeline/timeline.h"
#include "lib/base/error.h"
#include "lib/import/open.h"
#include "lib/import/revisit.h"
#include "lib/model/apply.h"
#include "lib/model/budget.h"
#include "lib/model/replay.h"
#include "lib/net/address.h"
#include "lib/recording/frame.h"
#include "lib/recording/long_run.h"

#define NOTICE_MS 33
#define LOADING_NOTICE_MS 500 /* Drawing holds the lock, which slows a load down. */
#define LONG_LOAD_ITEMS 200000
#define RETRY_MS 1000
#define AHEAD_ITEMS (3 << 15)
#define DISK_BYTES_PER_MEMORY_BYTE 16

typedef struct RunPrivate {
    gatomicrefcount references;
    RunOptions options;
    GCancellable *stop;
    PgFairLock lock;
    int notice_is_due;
    void (*changed)(void *);
    void *changed_data;

    /* These say how much the past took when the wanted part began. The limits count from there. */
    gboolean part_has_begun;
    uint64_t first_past_bytes;
    uint64_t first_file_bytes;
    uint64_t weighed_bytes; /* This was the model's size when its past was last weighed. */
    uint64_t past_bytes;

    /* This queue carries batches from the reading thread to the applying one. */
    GMutex queue_lock;
    GCond queue_changed;
    GQueue queue; /* Items; the first stays in the queue until it has been applied */
    uint64_t queued_items;
    gboolean queue_ended;
} Inner;

void run_tune_allocator(void)
{
    /* Decoded batches come and go by the megabyte, and the kernel would clear each anew. */
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

Run *run_ref(Run *run)
{
    g_atomic_ref_count_inc(&run->inner->references);
    return run;
}

static void run_clear(Run *run)
{
    g_free(run->plot);
    trail_free(run->trail);
    snapshots_free(run->snapshots);
    g_clear_pointer(&run->cursor, pg_model_free);
    g_ptr_array_unref(run->checkpoint);
    g_clear_pointer(&run->pass, pg_pass_free);
    g_clear_pointer(&run->head, pg_model_free);
    g_clear_error(&run->error);
    g_free(run->damage);
    g_free(run->message);
    g_free(run->name);
    history_free(run->history);
    g_free(run->source);
    g_object_unref(run->inner->stop);
    g_free(run->inner);
}

static void *dispose(void *run)
{
    run_clear(run);
    g_free(run);
    malloc_trim(0); /* The next run's threads may take their memory from other arenas. */
    return NULL;
}

void run_unref(Run *run)
{
    /* A large run is millions of blocks, and the window must not wait while they are freed. */
    if (g_atomic_ref_count_dec(&run->inner->references))
        g_thread_unref(g_thread_new("dispose", dispose, run));
}

void run_lock(Run *run)
{
    pg_fair_lock(&run->inner->lock);
}

void run_unlock(Run *run)
{
    pg_fair_unlock(&run->inner->lock);
}

static gboolean deliver_notice(void *data)
{
    Inner *inner = ((Run *)data)->inner;
    g_atomic_int_set(&inner->notice_is_due, FALSE);
    /* Only the main thread sets `is_held`, so reading it here needs no lock. */
    if (inner->changed && !((Run *)data)->is_held)
        inner->changed(inner->changed_data);
    return G_SOURCE_REMOVE;
}

static void notify_in(Run *run, guint delay_ms)
{
    if (g_atomic_int_compare_and_exchange(&run->inner->notice_is_due, FALSE, TRUE))
        g_timeout_add_full(G_PRIORITY_DEFAULT_IDLE, delay_ms, deliver_notice, run_ref(run),
                           (GDestroyNotify)run_unref);
}

static void notify(Run *run)
{
    notify_in(run, NOTICE_MS);
}

static gboolean is_frozen(const Run *run)
{
    return run->is_held || run->state > RUN_COMPLETE;
}

static void set_state(Run *run, RunState state, const char *message)
{
    run_lock(run);
    if (!is_frozen(run)) {
        run->state = state;
        g_free(run->message);
        run->message = g_strdup(message);
    }
    run_unlock(run);
    notify(run);
}

static void fail(Run *run, const GError *error)
{
    run_lock(run);
    if (!is_frozen(run) && !run->error)
        run->error = g_error_copy(error);
    run_unlock(run);
    set_state(run, RUN_FAILED, error->message);
    g_cancellable_cancel(run->inner->stop);
}

/* ---- Applying ---- */

static void begin_batch(Run *run, GBytes *body)
{
    uint8_t *data = (uint8_t *)g_bytes_get_data(body, NULL);
    pg_budget_add_input(run->head, (ProtobufCBinaryData){g_bytes_get_size(body), data});
    run->head->past_checkpoints = TRUE;
    snapshots_offer(run->snapshots, run->head, run->position);
    trail_offer(run->trail, run->head, run->position);
}

/* Returns whether the part has reached its limits. A short file has none, and is read whole. */
static gboolean is_full(Run *run)
{
    Inner *inner = run->inner;
    uint64_t limit_bytes = inner->options.memory_bytes;
    if (!run->has_parts)
        return FALSE;
    if (run->place.read_until_ns && run->head->time_ns >= run->place.read_until_ns &&
        run->head->time_ns < run->head->last_time_ns)
        return TRUE;
    /* Weighing the past visits every process, so it is not done for every batch. */
    if (!inner->part_has_begun || run->head->used_bytes < inner->weighed_bytes ||
        run->head->used_bytes > inner->weighed_bytes + limit_bytes / 64) {
        inner->weighed_bytes = run->head->used_bytes;
        inner->past_bytes = run->head->used_bytes - pg_model_live_page_bytes(run->head);
    }
    HistorySize size = history_size(run->history);
    uint64_t past_bytes = inner->past_bytes + size.index_bytes;
    if (!inner->part_has_begun) {
        inner->first_past_bytes = past_bytes;
        inner->first_file_bytes = size.file_bytes;
        /*
         * `progress` will not do here: it tells what has been read, which is far ahead of what has
         * been applied.
         */
        inner->part_has_begun = run->head->time_ns > inner->options.from_time_ns || run->caught_up;
    }
    return past_bytes > inner->first_past_bytes + limit_bytes ||
           size.file_bytes > inner->first_file_bytes + limit_bytes * DISK_BYTES_PER_MEMORY_BYTE;
}

static void apply_items(Run *run, const Items *items)
{
    g_autoptr(GError) error = NULL;
    gboolean is_long_load = FALSE;
    gboolean has_filled = FALSE;
    trail_prepare(run->trail, items->position);
    for (uint32_t i = 0; i < items->count && !error;) {
        run_lock(run);
        if (is_frozen(run)) {
            run_unlock(run);
            return;
        }
        if (i == 0)
            begin_batch(run, items->body);
        uint32_t count = MIN(RUN_SLICE_ITEMS, items->count - i);
        pg_replay_items(&items->items[i], count, run->head, &run->pass->observer, &error);
        run->position = ledger_position(run->ledger);
        i += count;
        is_long_load = !run->caught_up && run->position > LONG_LOAD_ITEMS;
        if (i == items->count) {
            snapshots_thin(run->snapshots, run->head, run->cursor ? &run->cursor_position : NULL,
                           trail_bytes(run->trail));
            has_filled = is_full(run);
        }
        run_unlock(run);
    }
    if (has_filled) {
        set_state(run, RUN_FULL, NULL);
        g_cancellable_cancel(run->inner->stop);
    }
    if (error) {
        g_prefix_error(&error, "cannot read all of %s: ", run->source);
        fail(run, error);
    }
    notify_in(run, is_long_load ? LOADING_NOTICE_MS : NOTICE_MS);
}

static void *apply_queue(void *data)
{
    Run *run = data;
    Inner *inner = run->inner;
    g_mutex_lock(&inner->queue_lock);
    while (inner->queue.length || !inner->queue_ended) {
        g_autoptr(Items) items = g_queue_peek_head(&inner->queue);
        if (!items) {
            g_cond_wait(&inner->queue_changed, &inner->queue_lock);
            continue;
        }
        g_mutex_unlock(&inner->queue_lock);
        apply_items(run, items);
        g_mutex_lock(&inner->queue_lock);
        g_queue_pop_head(&inner->queue);
        inner->queued_items -= items->weight;
        g_cond_broadcast(&inner->queue_changed);
    }
    g_mutex_unlock(&inner->queue_lock);
    return NULL;
}

/* Takes `items`, unless it is NULL, and waits until at most `backlog_items` are left to apply. */
static void enqueue(Inner *inner, Items *items, uint64_t backlog_items)
{
    g_mutex_lock(&inner->queue_lock);
    if (items) {
        g_queue_push_tail(&inner->queue, items);
        inner->queued_items += items->weight;
    }
    g_cond_broadcast(&inner->queue_changed);
    while (inner->queued_items > backlog_items)
        g_cond_wait(&inner->queue_changed, &inner->queue_lock);
    g_mutex_unlock(&inner->queue_lock);
}

/* ---- Reading ---- */

static void start_plot(Run *run, uint64_t first_time_ns)
{
    run_lock(run);
    uint64_t header_ns = run->head->header->start_time_ns;
    run->origin_ns = header_ns ? MIN(header_ns, first_time_ns) : first_time_ns;
    run->start_ns = run->checkpoint->len ? first_time_ns : run->origin_ns;
    run_unlock(run);
    run->plot = plot_new(run->start_ns, run->head->page_shift);
}

static void read_batch(Run *run, PgSource *source, const Pagein__Batch *batch)
{
    g_autoptr(GError) damage = NULL;
    g_autoptr(Items) items = history_append(run->history, batch->body, &damage);
    if (damage)
        pg_source_reject_batch(source, damage);
    if (!items || items->count == 0)
        return;
    g_mutex_lock(&run->plot_lock);
    if (!run->plot)
        start_plot(run, items->items[0].time_ns);
    for (uint32_t i = 0; i < items->count; i++)
        plot_add(run->plot, &items->items[i], items->position + i);
    g_mutex_unlock(&run->plot_lock);
    enqueue(run->inner, g_steal_pointer(&items), AHEAD_ITEMS);
}

static void read_checkpoint(Run *run, PgSource *source, const Pagein__Frame *frame)
{
    g_autoptr(GError) damage = NULL;
    enqueue(run->inner, NULL, 0);
    run_lock(run);
    if (!pg_replay_frame(frame, run->head, NULL, &damage))
        pg_source_reject_batch(source, damage);
    else if (run->position == 0)
        g_ptr_array_add(run->checkpoint, pg_frame_copy(frame));
    if (run->position == 0) {
        run->origin_ns = run->head->header->start_time_ns;
        run->start_ns = run->head->time_ns;
        run->checkpoint_ns = frame->checkpoint->time_ns;
        /* A checkpoint later than the one asked for is where retention has cut the run. */
        run->has_earlier = run->checkpoint_ns <= run->inner->options.from_time_ns &&
                           run->inner->options.from_time_ns;
    }
    run_unlock(run);
}

static void catch_up(Run *run, RunState state)
{
    enqueue(run->inner, NULL, 0);
    /* If the source has already reported an interruption, its fuller message is kept. */
    run_lock(run);
    g_autofree char *message = run->state == state ? g_strdup(run->message) : NULL;
    run_unlock(run);
    set_state(run, state, message);
    run_lock(run);
    run->caught_up = TRUE;
    run_unlock(run);
    notify(run);
}

static void note_progress(Run *run, const PgSource *source)
{
    char *damage = pg_source_damage(source);
    run_lock(run);
    run->progress = pg_source_progress(source);
    g_free(run->damage);
    run->damage = damage;
    run_unlock(run);
}

static void on_source_state(PgSourceState state, const char *message, void *data)
{
    Run *run = data;
    if (state == PG_SOURCE_CONNECTED)
        set_state(run, !run->head ? RUN_OPENING : run->caught_up ? RUN_LIVE : RUN_LOADING, NULL);
    else
        set_state(run, state == PG_SOURCE_RECONNECTING ? RUN_RECONNECTING : RUN_INTERRUPTED,
                  message);
}

static gboolean has_parts(const Run *run, const PgSource *source, uint64_t last_ns)
{
    return pg_is_url(run->source) || pg_run_is_long(pg_source_header(source), last_ns);
}

/* Takes a source that starts at the beginning, and returns one that starts before the span. */
static PgSource *go_to_span(Run *run, PgSource *opened, const PgSourceOptions *options,
                            GError **error)
{
    g_autoptr(PgSource) source = opened;
    RunPlace place;
    if (!run_span_place(&run->inner->options.span, source, options, &place, error)) {
        g_prefix_error(error, "%s: ", pg_source_name(source));
        return NULL;
    }
    if (!has_parts(run, source, pg_source_last_time_ns(source)))
        place.read_from_ns = 0;
    run_lock(run);
    run->place = place;
    run->is_awaited = TRUE;
    run->inner->options.from_time_ns = place.read_from_ns;
    run_unlock(run);
    return place.read_from_ns ? pg_reopen(source, options, place.read_from_ns, error)
                              : g_steal_pointer(&source);
}

static PgSource *open_source(Run *run, GPollFD *cancel, GError **error)
{
    const RunOptions *wishes = &run->inner->options;
    PgSourceOptions options = {.follow = TRUE,
                               .wait_for_run = TRUE,
                               .from_time_ns = wishes->from_time_ns,
                               .key_file = wishes->key_file,
                               .insecure = wishes->insecure,
                               .cancel = cancel,
                               .on_state = on_source_state,
                               .on_state_data = run};
    for (;; g_clear_error(error)) {
        PgSource *source = pg_open(run->source, &options, error);
        if (source && (wishes->span.from || wishes->span.until))
            source = go_to_span(run, source, &options, error);
        if (source || !wishes->patient || !g_error_matches(*error, PG_ERROR, PG_ERROR_NETWORK))
            return source;
        set_state(run, RUN_RECONNECTING, (*error)->message);
        if (g_poll(cancel, 1, RETRY_MS) > 0)
            return NULL;
    }
}

static void read_frames(Run *run, PgSource *source, GError **error)
{
    uint64_t last_ns = pg_source_last_time_ns(source);
    run_lock(run);
    run->name = g_strdup(pg_source_name(source));
    run->has_parts = has_parts(run, source, last_ns);
    run->head = pg_model_new(pg_source_header(source));
    run->head->last_time_ns = last_ns;
    run->pass = pg_pass_new(run->head, NULL);
    run->ledger = pg_pass_add(run->pass, &ledger_analysis);
    run->inquiry = pg_pass_add(run->pass, &pg_findings_analysis);
    pg_inquiry_name_source(run->inquiry, run->name);
    run->levels = pg_pass_add(run->pass, &pg_timeline_analysis);
    run->origin_ns = run->start_ns = run->head->time_ns;
    run_unlock(run);
    set_state(run, RUN_LOADING, NULL);

    for (const Pagein__Frame *frame; !g_cancellable_is_cancelled(run->inner->stop) &&
                                     (frame = pg_source_next(source, error));) {
        if (frame->body_case == PG_FRAME(BATCH))
            read_batch(run, source, frame->batch);
        else if (frame->body_case == PG_FRAME(CHECKPOINT))
            read_checkpoint(run, source, frame);
        note_progress(run, source);
        if (frame->body_case != PG_FRAME(CAUGHT_UP))
            continue;
        if (frame->caught_up->state == PAGEIN__RUN_INFO__STATE__LIVE)
            catch_up(run, RUN_LIVE);
        else if (frame->caught_up->state == PAGEIN__RUN_INFO__STATE__INTERRUPTED)
            catch_up(run, RUN_INTERRUPTED);
    }
    note_progress(run, source);
}

static void *read_source(void *data)
{
    Run *run = data;
    Inner *inner = run->inner;
    GThread *applier = g_thread_new("apply", apply_queue, run);
    GPollFD cancel = {.fd = -1};
    g_cancellable_make_pollfd(inner->stop, &cancel);
    g_autoptr(GError) error = NULL;
    PgSource *source = open_source(run, &cancel, &error);
    if (source)
        read_frames(run, source, &error);
    g_clear_pointer(&source, pg_source_free);
    g_cancellable_release_fd(inner->stop);

    g_mutex_lock(&inner->queue_lock);
    inner->queue_ended = TRUE;
    g_cond_broadcast(&inner->queue_changed);
    g_mutex_unlock(&inner->queue_lock);
    g_thread_join(applier);
    run_lock(run);
    if (run->pass && !run->is_held)
        pg_pass_finish(run->pass, NULL);
    run_unlock(run);
    if (error && !g_cancellable_is_cancelled(inner->stop))
        fail(run, error);
    else
        catch_up(run, RUN_COMPLETE);
    run_unref(run);
    return NULL;
}

Run *run_open(const char *source, const RunOptions *options, void (*changed)(void *), void *data)
{
    /*
     * GLib's parser of numbers sets itself up at its first use. If it must wait for another thread
     * to do so, it takes the errno of that wait for a bad number. So the first use is made here.
     */
    g_ascii_strtoull("0", NULL, 10);
    Run *run = g_new0(Run, 1);
    run->source = g_strdup(source);
    run->history = history_new(options->memory_bytes / 4);
    run->snapshots = snapshots_new(options->memory_bytes / 4 * 3);
    run->trail = trail_new(options->memory_bytes / 4 * 3);
    run->checkpoint = g_ptr_array_new_with_free_func((GDestroyNotify)pg_frame_free);
    run->inner = g_new0(Inner, 1);
    g_atomic_ref_count_init(&run->inner->references);
    run->inner->options = *options;
    run->inner->options.key_file = g_intern_string(options->key_file);
    run->inner->stop = g_cancellable_new();
    run_set_listener(run, changed, data);
    g_thread_unref(g_thread_new("read", read_source, run_ref(run)));
    return run;
}

void run_set_listener(Run *run, void (*changed)(void *), void *data)
{
    run->inner->changed = changed;
    run->inner->changed_data = data;
}

gboolean run_has_news(const Run *run)
{
    return g_atomic_int_get(&run->inner->notice_is_due);
}

gboolean run_grows(const Run *run)
{
    return run->state < RUN_COMPLETE && !run->is_held;
}

uint64_t run_version(const Run *run)
{
    return run->position + run->pass->is_finished;
}

void run_stop(Run *run)
{
    set_state(run, RUN_STOPPED, NULL);
    g_cancellable_cancel(run->inner->stop);
}

void run_close(Run *run)
{
    run->inner->changed = NULL;
    run_stop(run);
    run_unref(run);
}

void run_trust_replay(PgModel *model)
{
    model->trusting = TRUE;
    model->limit_bytes = UINT64_MAX;
}

void run_replay(const Run *run, uint64_t first, uint64_t end, PgModel *model,
                const PgObserver *observer, GCancellable *cancel)
{
    /* The run adds nothing to its checkpoint once it has items. */
    for (guint i = 0; first == 0 && end > 0 && i < run->checkpoint->len; i++)
        pg_replay_frame(run->checkpoint->pdata[i], model, NULL, NULL);
    history_replay(run->history, first, end, model, observer, cancel);
}
