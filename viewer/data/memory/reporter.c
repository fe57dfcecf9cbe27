#include "viewer/data/memory/reporter.h"

#include "viewer/data/memory/replay.h"
#include "viewer/data/playhead.h"

/* A run that grows gets a new report at most this often, so that its text can be read. */
#define LIVE_PERIOD_MS 1000
/* If a report takes long, the pause after it is this many times as long, up to a limit. */
#define PAUSE_FACTOR 2
#define LONGEST_PAUSE_MS 10000
#define PROGRESS_PERIOD_MS 250

struct Reporter {
    Session *session;
    ReporterActions actions;
    Job *job;
    gboolean active;
    MemoryQuestion wishes; /* Its moment is not used. */
    MemoryReplay *replay;  /* A task owns the replay while it works. */
    MemoryReport *report;

    /* These two say what the last task answered. The version is UINT64_MAX if there was none. */
    MemoryQuestion question;
    uint64_t version;
    guint pause_timer;
    guint progress_timer;
    int percent;
};

typedef struct {
    MemoryReplay *replay;
    MemoryRequest request;
    uint64_t version;
    gboolean is_partial;
    gint64 start_us;
    MemoryReport *report;
} Task;

static void *dispose(void *replay)
{
    memory_replay_free(replay);
    return NULL;
}

/* The window must not wait while the models of a large run are freed. */
static void drop_replay(MemoryReplay *replay)
{
    g_thread_unref(g_thread_new("dispose", dispose, replay));
}

static void task_free(void *data)
{
    Task *task = data;
    g_clear_pointer(&task->replay, drop_replay);
    g_clear_pointer(&task->report, memory_report_free);
    g_free(task);
}

static MemoryQuestion question_of(const Reporter *reporter)
{
    const Session *session = reporter->session;
    MemoryQuestion question = reporter->wishes;
    question.at = !session->has_chosen_moment ? PG_AT_PEAK
                  : session->following        ? PG_AT_END
                                              : PG_AT_CHOSEN;
    question.time_ns = question.at == PG_AT_CHOSEN ? playhead_time_ns(session) : 0;
    return question;
}

static gboolean is_same_question(const MemoryQuestion *a, const MemoryQuestion *b)
{
    return a->at == b->at && a->time_ns == b->time_ns && a->idle_ns == b->idle_ns &&
           a->amount == b->amount && a->listing_choice == b->listing_choice;
}

static gboolean tell_progress(void *data)
{
    Reporter *reporter = data;
    SESSION_LOCK(reporter->session);
    gboolean is_busy = job_is_busy(reporter->job);
    reporter->actions.progressed(reporter->actions.data,
                                 is_busy ? g_atomic_int_get(&reporter->percent) : -1);
    reporter->progress_timer = is_busy ? reporter->progress_timer : 0;
    return is_busy;
}

static void *prepare(void *owner)
{
    Reporter *reporter = owner;
    const Run *run = reporter->session->run;
    if (!reporter->active || !pg_run_holds(run->head->header, PG_FACT(FRAMES)))
        return NULL;
    MemoryQuestion question = question_of(reporter);
    gboolean is_answered =
        reporter->version != UINT64_MAX && is_same_question(&question, &reporter->question) &&
        (reporter->version == run_version(run) || (reporter->pause_timer && run_grows(run)));
    gboolean has_begun =
        run->position || !run_grows(run) || (run->caught_up && run->checkpoint->len);
    if (is_answered || !has_begun)
        return NULL;
    g_atomic_int_set(&reporter->percent, 0);
    if (!reporter->progress_timer)
        reporter->progress_timer = g_timeout_add(PROGRESS_PERIOD_MS, tell_progress, reporter);
    Task *task = g_new(Task, 1);
    /* An analysis that has seen no item learns of a checkpoint's pages only when it is finished. */
    *task =
        (Task){.replay = g_steal_pointer(&reporter->replay) ?: memory_replay_new(reporter->session),
               .request = {.run = run,
                           .end = run->position,
                           .is_last = run->pass->is_finished || run->position == 0,
                           .question = question,
                           .percent = &reporter->percent},
               .version = run_version(run),
               .is_partial = !run->pass->is_finished,
               .start_us = g_get_monotonic_time()};
    return task;
}

static void work(Run *run G_GNUC_UNUSED, void *data, GCancellable *cancel)
{
    Task *task = data;
    task->request.cancel = cancel;
    task->report = memory_replay_answer(task->replay, &task->request);
    if (task->report)
        task->report->is_partial = task->is_partial;
}

static gboolean end_pause(void *data)
{
    Reporter *reporter = data;
    reporter->pause_timer = 0;
    job_request(reporter->job);
    return G_SOURCE_REMOVE;
}

/* Takes over `report`, which may be NULL. */
static void publish(Reporter *reporter, MemoryReport *report)
{
    MemoryReport *old = reporter->report;
    reporter->report = report;
    g_clear_handle_id(&reporter->pause_timer, g_source_remove);
    g_clear_handle_id(&reporter->progress_timer, g_source_remove);
    reporter->actions.progressed(reporter->actions.data, -1);
    reporter->actions.changed(reporter->actions.data, report);
    g_clear_pointer(&old, memory_report_free);
}

/* Brings the other tabs to the peak too, unless that would stop them from following the run. */
static void go_to_peak(const Reporter *reporter)
{
    Session *session = reporter->session;
    const MemoryReport *report = reporter->report;
    if (report && report->peak.resident_bytes && reporter->active && !session->has_chosen_moment &&
        (!session->following ||
         (session->run->state == RUN_COMPLETE && reporter->version == run_version(session->run))))
        playhead_suggest(session, report->peak.time_ns);
}

static void finish(void *owner, void *data)
{
    Reporter *reporter = owner;
    Task *task = data;
    if (task->request.end)
        reporter->replay = g_steal_pointer(&task->replay);
    reporter->question = task->request.question;
    reporter->version = task->version;
    publish(reporter, g_steal_pointer(&task->report));
    gint64 pause_ms = PAUSE_FACTOR * (g_get_monotonic_time() - task->start_us) / 1000;
    if (run_grows(reporter->session->run))
        reporter->pause_timer =
            g_timeout_add(CLAMP(pause_ms, LIVE_PERIOD_MS, LONGEST_PAUSE_MS), end_pause, reporter);
    go_to_peak(reporter);
}

static void on_change(void *data, Change changes)
{
    Reporter *reporter = data;
    if (changes & (CHANGE_FILTER | CHANGE_RANGE)) {
        job_cancel(reporter->job);
        g_clear_pointer(&reporter->replay, drop_replay);
        reporter->version = UINT64_MAX;
        publish(reporter, NULL);
    }
    job_request(reporter->job);
}

Reporter *reporter_new(Session *session, const ReporterActions *actions)
{
    static const JobKind kind = {prepare, work, finish, task_free};
    Reporter *reporter = g_new(Reporter, 1);
    *reporter = (Reporter){.session = session, .actions = *actions, .version = UINT64_MAX};
    reporter->job = job_new(session, &kind, reporter);
    session_watch(session, CHANGE_DATA | CHANGE_TIME | CHANGE_FILTER | CHANGE_RANGE, on_change,
                  reporter);
    return reporter;
}

void reporter_set_active(Reporter *reporter, gboolean active)
{
    SESSION_LOCK(reporter->session);
    reporter->active = active;
    go_to_peak(reporter);
    job_request(reporter->job);
}

void reporter_set_idle(Reporter *reporter, uint64_t idle_ns)
{
    reporter->wishes.idle_ns = idle_ns;
    job_request(reporter->job);
}

void reporter_set_amount(Reporter *reporter, PgAmount amount)
{
    reporter->wishes.amount = amount;
    job_request(reporter->job);
}

void reporter_set_listing(Reporter *reporter, int choice)
{
    reporter->wishes.listing_choice = choice;
    job_request(reporter->job);
}

gboolean reporter_has_failed(const Reporter *reporter)
{
    return !reporter->report && reporter->version != UINT64_MAX;
}
