#include "data/side_replay.h"

#include "model/replay.h"

#define LIVE_PERIOD_MS 1000

/* It shares nothing with the run's models, and so needs no lock. */
typedef struct {
    const SideAnalysis *analysis;
    PgModel *model;
    void *state;
    Filter *filter;
    uint64_t position;
} Replay;

struct SideReplay {
    Session *session;
    const SideAnalysis *analysis;
    Job *job;
    void (*changed)(void *data, void *result);
    void *data;
    gboolean in_use;
    Replay *replay; /* a task has it while it works */
    void *result;
    guint timer;
};

typedef struct {
    const SideAnalysis *analysis;
    Replay *replay;
    GPtrArray *checkpoint;
    uint64_t end;
    void *result;
} Task;

static void replay_free(Replay *replay)
{
    replay->analysis->free_state(replay->state);
    filter_unref(replay->filter);
    pg_model_free(replay->model);
    g_free(replay);
}

static void task_free(void *data)
{
    Task *task = data;
    g_clear_pointer(&task->replay, replay_free);
    if (task->result)
        task->analysis->free_result(task->result);
    g_free(task);
}

static void *prepare(void *owner)
{
    SideReplay *side = owner;
    const Run *run = side->session->run;
    if (!side->in_use || run->position == (side->replay ? side->replay->position : 0))
        return NULL;
    Task *task = g_new0(Task, 1);
    *task = (Task){side->analysis, g_steal_pointer(&side->replay), run->checkpoint, run->position,
                   NULL};
    if (!task->replay) {
        task->replay = g_new0(Replay, 1);
        *task->replay = (Replay){side->analysis, pg_model_new(run->head->header),
                                 side->analysis->new_state(), filter_ref(side->session->filter), 0};
        run_trust_replay(task->replay->model);
    }
    return task;
}

static gboolean visit(const PgItem *item, uint64_t position G_GNUC_UNUSED, void *data)
{
    Replay *replay = data;
    if (replay->analysis->only_notes && item->kind != PG_KIND(NOTE))
        return TRUE;
    if (!pg_model_apply(replay->model, item, NULL))
        return FALSE;
    replay->analysis->add(replay->state, replay->model, item, replay->filter);
    return TRUE;
}

static void work(Run *run, void *data, GCancellable *cancel)
{
    Task *task = data;
    Replay *replay = task->replay;
    for (guint i = 0; replay->position == 0 && i < task->checkpoint->len; i++)
        pg_replay_frame(task->checkpoint->pdata[i], replay->model, NULL, NULL);
    history_walk(run->history, &(Walk){replay->position, task->end, FALSE, 0, visit, replay},
                 cancel);
    replay->position = task->end;
    if (!g_cancellable_is_cancelled(cancel))
        task->result = task->analysis->conclude(replay->state, replay->model, replay->filter);
}

static void publish(SideReplay *side, void *result)
{
    side->changed(side->data, result);
    if (side->result)
        side->analysis->free_result(side->result);
    side->result = result;
}

static void finish(void *owner, void *data)
{
    SideReplay *side = owner;
    Task *task = data;
    side->replay = g_steal_pointer(&task->replay);
    if (task->result)
        publish(side, g_steal_pointer(&task->result));
}

static gboolean refresh(void *data)
{
    SideReplay *side = data;
    side->timer = 0;
    job_request(side->job);
    return G_SOURCE_REMOVE;
}

static void on_change(void *data, Change changes)
{
    SideReplay *side = data;
    if (changes & CHANGE_FILTER) {
        job_cancel(side->job);
        g_clear_pointer(&side->replay, replay_free);
        publish(side, NULL);
    }
    if (!side->result || side->session->run->state != RUN_LIVE)
        job_request(side->job);
    else if (side->in_use && !side->timer)
        side->timer = g_timeout_add(LIVE_PERIOD_MS, refresh, side);
}

SideReplay *side_replay_new(Session *session, const SideAnalysis *analysis,
                            void (*changed)(void *data, void *result), void *data)
{
    static const JobKind kind = {prepare, work, finish, task_free};
    SideReplay *side = g_new(SideReplay, 1);
    *side =
        (SideReplay){.session = session, .analysis = analysis, .changed = changed, .data = data};
    side->job = job_new(session, &kind, side);
    session_watch(session, CHANGE_DATA | CHANGE_FILTER, on_change, side);
    return side;
}

void side_replay_use(SideReplay *side, gboolean in_use)
{
    side->in_use = in_use;
    job_request(side->job);
}
