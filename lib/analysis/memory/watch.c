#include "lib/analysis/memory/watch.h"

static void *start(const PgPass *pass)
{
    PgWatch *watch = g_new0(PgWatch, 1);
    watch->residency = pg_residency_analysis.start(pass);
    watch->book = pg_owner_book_new(pass->model, pass->names);
    watch->copies = pg_fork_copies_new(watch->book);
    if (pg_run_holds(pass->model->header, PG_FACT(SAMPLES)))
        watch->distances = pg_distances_new(watch->residency);
    if (pg_run_holds(pass->model->header, PG_FACT(HEAP)))
        pg_watch_keep_history(watch);
    return watch;
}

void pg_watch_keep_history(PgWatch *watch)
{
    watch->history = watch->history ?: pg_history_new(watch->residency, watch->book);
}

static void observe(void *data, const PgStep *step)
{
    PgWatch *watch = data;
    pg_residency_analysis.observe(watch->residency, step);
    pg_fork_copies_observe(watch->copies, step);
    if (watch->distances)
        pg_distances_observe(watch->distances, step);
    if (watch->history)
        pg_history_observe(watch->history, step);
    const PgItem *item = step->item;
    if (pg_item_note(item, PG_NOTE(KILL)) && step->weight && step->process)
        watch->kill = (PgLatestKill){item->space, item->time_ns, item->note->kill->limit_bytes};
    if (!pg_item_note(item, PG_NOTE(BILL)))
        return;
    watch->latest_bill = watch->residency->now;
    watch->latest_bill.resident_bytes = item->note->bill->current_bytes;
    /* A span that has no note of its own has the last one before it. */
    const PgPass *pass = watch->residency->pass;
    if (!pass->has_begun || (!pass->has_ended && watch->latest_bill.resident_bytes >=
                                                     watch->highest_bill.resident_bytes))
        watch->highest_bill = watch->latest_bill;
}

static void hold_changed(void *data, const PgHold *hold)
{
    pg_residency_analysis.hold_changed(((PgWatch *)data)->residency, hold);
}

static gboolean see_frame(void *data, const Pagein__Frame *frame G_GNUC_UNUSED)
{
    PgWatch *watch = data;
    if (watch->history)
        pg_history_pause(watch->history);
    return TRUE;
}

static void finish(void *data)
{
    PgWatch *watch = data;
    pg_residency_analysis.finish(watch->residency);
    if (watch->distances)
        pg_distances_finish(watch->distances);
}

static void free_watch(void *data)
{
    PgWatch *watch = data;
    g_clear_pointer(&watch->history, pg_history_free);
    g_clear_pointer(&watch->distances, pg_distances_free);
    pg_fork_copies_free(watch->copies);
    pg_owner_book_free(watch->book);
    pg_residency_analysis.free(watch->residency);
    g_free(watch);
}

const PgAnalysis pg_watch_analysis = {.needs = PG_FACT(FRAMES),
                                      .start = start,
                                      .observe = observe,
                                      .hold_changed = hold_changed,
                                      .frame = see_frame,
                                      .finish = finish,
                                      .free = free_watch};

uint64_t pg_watch_choose_idle_ns(const PgModel *model, uint64_t time_ns)
{
    static const uint64_t choices_ms[] = {120000, 60000, 30000, 10000, 5000, 2000,
                                          1000,   500,   200,   100,   50,   20};
    uint64_t half_ns = (time_ns - MIN(model->header->start_time_ns, time_ns)) / 2;
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(choices_ms) && choices_ms[i] * 1000000 > half_ns)
        i++;
    return MAX(choices_ms[i] * 1000000, model->header->sample_interval_ns);
}
