#include "viewer/data/side_replay.h"

#include "lib/model/apply.h"
#include "viewer/data/session.h"

#define PART_ITEMS (1 << 21)
#define LIVE_PERIOD_MS 1000

/* A replay shares nothing with the run's models, and so needs no lock. */
typedef struct {
    PgModel *model;
    PgPass *pass;
    void *result;
    uint64_t position;
} Replay;

struct SideReplay {
    Session *session;
    const SideAnalysis *analysis;
    Job *job;
    void (*changed)(void *data, void *answer);
    void *data;
    gboolean in_use;
    int choice;
    Replay *replay; /* A task owns the replay while it works. */
    void *answer;
    gboolean is_stale; /* The answer is to another question. */
    guint timer;
};

typedef struct {
    const SideAnalysis *analysis;
    Replay *replay;
    uint64_t end;
    SideQuestion question;
    void *answer;
} Task;

static Replay *replay_new(const Session *session, const SideAnalysis *analysis)
{
    g_autoptr(PgFilter) range = session->until_ns ? pg_filter_new() : NULL;
    if (range) {
        range->from = (PgMoment){NULL, TRUE, TRUE, session->from_ns};
        range->until = (PgMoment){NULL, TRUE, TRUE, session->until_ns};
    }
    Replay *replay = g_new0(Replay, 1);
    replay->model = pg_model_new(session->run->head->header);
    replay->model->keeps_only_names = analysis->analysis->reads_only_notes;
    run_trust_replay(replay->model);
    replay->pass = pg_pass_new(replay->model, analysis->follows_range ? range : session->filter);
    replay->result = pg_pass_add(replay->pass, analysis->analysis);
    return replay;
}

static void replay_free(Replay *replay)
{
    pg_pass_free(replay->pass);
    pg_model_free(replay->model);
    g_free(replay);
}

static void task_free(void *data)
{
    Task *task = data;
    g_clear_pointer(&task->replay, replay_free);
    pg_filter_unref((PgFilter *)task->question.processes);
    if (task->answer)
        task->analysis->free_answer(task->answer);
    g_free(task);
}

static void *prepare(void *owner)
{
    SideReplay *side = owner;
    const Run *run = side->session->run;
    uint64_t position = side->replay ? side->replay->position : 0;
    if (!side->in_use || run->position == 0 || (position == run->position && !side->is_stale))
        return NULL;
    side->is_stale = FALSE;
    Replay *replay = g_steal_pointer(&side->replay) ?: replay_new(side->session, side->analysis);
    uint64_t end =
        side->analysis->follows_range ? MIN(run->position, position + PART_ITEMS) : run->position;
    SideQuestion question = {replay->model, pg_filter_ref(side->session->filter), side->choice,
                             (double)end / (double)run->position};
    return g_memdup2(&(Task){side->analysis, replay, end, question, NULL}, sizeof(Task));
}

static void work(Run *run, void *data, GCancellable *cancel)
{
    Task *task = data;
    Replay *replay = task->replay;
    run_replay(run, replay->position, task->end, replay->model, &replay->pass->observer, cancel);
    replay->position = task->end;
    if (!g_cancellable_is_cancelled(cancel))
        task->answer = task->analysis->answer(replay->result, &task->question);
}

static void publish(SideReplay *side, void *answer)
{
    void *old = side->answer;
    side->answer = answer;
    side->changed(side->data, answer);
    if (old)
        side->analysis->free_answer(old);
}

static void finish(void *owner, void *data)
{
    SideReplay *side = owner;
    Task *task = data;
    side->replay = g_steal_pointer(&task->replay);
    if (task->answer)
        publish(side, g_steal_pointer(&task->answer));
    if (task->question.progress < 1)
        job_request(side->job);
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
    gboolean follows_range = side->analysis->follows_range;
    if (changes & (follows_range ? CHANGE_RANGE : CHANGE_FILTER)) {
        job_cancel(side->job);
        g_clear_pointer(&side->replay, replay_free);
    }
    if (changes & (follows_range ? CHANGE_RUN : CHANGE_FILTER))
        publish(side, NULL);
    side->is_stale |= follows_range && changes & (CHANGE_FILTER | CHANGE_RANGE);

    /* A live run is answered only now and then, as rows that always changed could not be read. */
    if (!side->answer || side->is_stale || side->session->run->state != RUN_LIVE)
        job_request(side->job);
    else if (side->in_use && !side->timer)
        side->timer = g_timeout_add(LIVE_PERIOD_MS, refresh, side);
}

SideReplay *side_replay_new(Session *session, const SideAnalysis *analysis,
                            void (*changed)(void *data, void *answer), void *data)
{
    static const JobKind kind = {prepare, work, finish, task_free};
    SideReplay *side = g_new(SideReplay, 1);
    *side =
        (SideReplay){.session = session, .analysis = analysis, .changed = changed, .data = data};
    side->job = job_new(session, &kind, side);
    session_watch(session, CHANGE_DATA | CHANGE_FILTER | CHANGE_RANGE, on_change, side);
    return side;
}

void side_replay_use(SideReplay *side, gboolean in_use)
{
    side->in_use = in_use;
    job_request(side->job);
}

void side_replay_choose(SideReplay *side, int choice)
{
    side->choice = choice;
    side->is_stale = TRUE;
    job_request(side->job);
}
