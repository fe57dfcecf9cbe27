#include "data/profile.h"

#include "model/replay.h"

#define PART_ITEMS (1 << 21)
#define LIVE_PERIOD_MS 1000

/* A replay of its own, which shares nothing with the run's models, and so needs no lock. */
typedef struct {
    PgModel *model;
    PgSummary *summary;
    uint64_t position;
} Replay;

typedef struct ProfilePrivate {
    Session *session;
    Job *job;
    ProfileUser users;
    PgView view;
    Replay *replay; /* a task has it while it works */
    gboolean is_stale;
    guint timer;
} Inner;

typedef struct {
    Replay *replay;
    GPtrArray *checkpoint;
    PgWindow window;
    uint64_t end;
    uint64_t run_end;
    GHashTable *spaces;
    Profile results;
} Task;

static void replay_free(Replay *replay)
{
    g_clear_pointer(&replay->summary, pg_summary_free);
    pg_model_free(replay->model);
    g_free(replay);
}

static void clear_results(Profile *profile)
{
    g_clear_pointer(&profile->rows, pg_rows_free);
    g_clear_pointer(&profile->flame, flame_free);
    g_clear_pointer(&profile->intervals, g_array_unref);
}

static void task_free(void *data)
{
    Task *task = data;
    g_clear_pointer(&task->replay, replay_free);
    g_clear_pointer(&task->spaces, g_hash_table_unref);
    clear_results(&task->results);
    g_free(task);
}

static void *prepare(void *owner)
{
    Inner *inner = ((Profile *)owner)->inner;
    const Session *session = inner->session;
    const Run *run = session->run;
    uint64_t position = inner->replay ? inner->replay->position : 0;
    if (!inner->users || run->position == 0 || (position == run->position && !inner->is_stale))
        return NULL;
    inner->is_stale = FALSE;
    Task *task = g_new0(Task, 1);
    task->replay = g_steal_pointer(&inner->replay);
    if (!task->replay) {
        task->replay = g_new0(Replay, 1);
        task->replay->model = pg_model_new(run->head->header);
        run_trust_replay(task->replay->model);
    }
    task->checkpoint = run->checkpoint; /* which is complete once there are items */
    task->window = (PgWindow){session->from_ns, session->until_ns, NULL, NULL};
    task->run_end = run->position;
    task->end = MIN(run->position, position + PART_ITEMS);
    task->results.view = inner->view;
    task->spaces = session->filter ? g_hash_table_new(NULL, NULL) : NULL;
    for (guint i = 0; task->spaces && i < session->filter->count; i++)
        g_hash_table_add(task->spaces, GUINT_TO_POINTER(session->filter->spaces[i]));
    return task;
}

static gboolean visit(const PgItem *item, uint64_t position G_GNUC_UNUSED, void *data)
{
    Task *task = data;
    if (!pg_model_apply(task->replay->model, item, NULL))
        return FALSE;
    pg_summary_add(task->replay->model, item, task->replay->summary);
    return TRUE;
}

static void work(Run *run, void *data, GCancellable *cancel)
{
    Task *task = data;
    Replay *replay = task->replay;
    if (!replay->summary) {
        for (guint i = 0; i < task->checkpoint->len; i++)
            pg_replay_frame(task->checkpoint->pdata[i], replay->model, NULL, NULL);
        replay->summary = pg_summary_new(replay->model, &task->window);
    }
    history_walk(run->history, &(Walk){replay->position, task->end, FALSE, 0, visit, task}, cancel);
    replay->position = task->end;
    if (g_cancellable_is_cancelled(cancel))
        return;

    PgQuery query = {.view = task->results.view, .spaces = task->spaces};
    task->results.rows = pg_summary_rows(replay->summary, &query);
    query.view = g_hash_table_size(replay->model->stacks) ? PG_VIEW_STACK : PG_VIEW_FUNCTION;
    g_autoptr(PgRows) code = pg_summary_rows(replay->summary, &query);
    task->results.flame = flame_new(code);
    task->results.intervals = pg_summary_intervals(replay->summary, task->spaces);
    task->results.progress = (double)task->end / (double)task->run_end;
}

static void finish(void *owner, void *data)
{
    Profile *profile = owner;
    Task *task = data;
    Profile old = *profile;
    task->results.inner = profile->inner;
    *profile = task->results;
    task->results = old;
    profile->inner->replay = g_steal_pointer(&task->replay);
    session_announce(profile->inner->session, CHANGE_PROFILE);
    if (task->end < task->run_end)
        job_request(profile->inner->job);
}

static gboolean refresh(void *data)
{
    Inner *inner = data;
    inner->timer = 0;
    job_request(inner->job);
    return G_SOURCE_REMOVE;
}

static void on_change(void *data, Change changes)
{
    Profile *profile = data;
    Inner *inner = profile->inner;
    if (changes & CHANGE_RUN)
        clear_results(profile);
    if (changes & CHANGE_RANGE) {
        job_cancel(inner->job);
        g_clear_pointer(&inner->replay, replay_free);
    }
    inner->is_stale |= (changes & (CHANGE_FILTER | CHANGE_RANGE)) != 0;
    /* Rows that changed all the time could not be read. */
    if (inner->is_stale || !inner->session->run || inner->session->run->state != RUN_LIVE)
        job_request(inner->job);
    else if (inner->users && !inner->timer)
        inner->timer = g_timeout_add(LIVE_PERIOD_MS, refresh, inner);
}

Profile *profile_new(Session *session)
{
    static const JobKind kind = {prepare, work, finish, task_free};
    Profile *profile = g_new0(Profile, 1);
    profile->inner = g_new0(Inner, 1);
    profile->inner->session = session;
    profile->inner->view = PG_VIEW_FUNCTION;
    profile->inner->job = job_new(session, &kind, profile);
    session_watch(session, CHANGE_DATA | CHANGE_FILTER | CHANGE_RANGE, on_change, profile);
    return profile;
}

void profile_use(Profile *profile, ProfileUser user, gboolean in_use)
{
    Inner *inner = profile->inner;
    ProfileUser users = in_use ? inner->users | user : inner->users & ~user;
    if (users == inner->users)
        return;
    inner->users = users;
    job_request(inner->job);
}

void profile_set_view(Profile *profile, PgView view)
{
    profile->inner->view = view;
    profile->inner->is_stale = TRUE;
    job_request(profile->inner->job);
}
