#include "viewer/data/playhead.h"

#include "viewer/data/seek.h"

#define TICK_MS 25
#define FLASH_NS 1.2e9          /* A flash lasts this long by the wall clock. */
#define SHORTEST_REPLAY_NS 1e10 /* A shorter run is slowed down to take this long. */
#define LONGEST_REPLAY_NS 6e10

typedef struct {
    Run *run;
    uint64_t time_ns;
    uint64_t position; /* UINT64_MAX stands for the position after all items up to `time_ns`. */
    int steps;
    PgFilter *filter;
    uint64_t limit;
    Place stepped_to;
    guint serial;
} Target;

struct Playhead {
    Session *session;
    Job *job;
    gboolean shows_head;
    Target wanted;
    guint timer;
    gint64 tick_us;
    uint64_t arrived_position;
    gint64 arrived_us;
    gboolean is_opening; /* The run has been neither complete nor live yet. */
};

static void *prepare(void *owner)
{
    Playhead *playhead = owner;
    Target *target = g_memdup2(&playhead->wanted, sizeof *target);
    target->filter = pg_filter_ref(playhead->session->filter);
    target->limit = playhead->session->run->position;
    playhead->wanted.steps = 0;
    return target;
}

static void target_free(void *task)
{
    pg_filter_unref(((Target *)task)->filter);
    g_free(task);
}

static gboolean visit_step(const PgItem *item, uint64_t position, void *data)
{
    Target *target = data;
    if (!pg_kind_is_event(item->kind) || !pg_filter_takes_space(target->filter, item->space))
        return TRUE;
    target->position = position + 1;
    target->time_ns = item->time_ns;
    target->stepped_to =
        item->space && !pg_run_is_counted(target->run->head->header)
            ? (Place){PLACE_PAGE, item->space, item->event.address >> target->run->head->page_shift}
            : (Place){item->event.frame ? PLACE_FRAME : PLACE_NONE, 0, item->event.frame};
    target->steps += target->steps < 0 ? 1 : -1;
    return target->steps != 0;
}

static void work(Run *run, void *task, GCancellable *cancel)
{
    Target *target = task;
    target->run = run;
    if (target->position == UINT64_MAX)
        target->position = history_position_after(run->history, target->time_ns);
    target->position = MIN(target->position, target->limit);
    if (target->steps) {
        Walk walk = {target->position, target->limit, FALSE, 0, visit_step, target};
        if (target->steps < 0)
            walk = (Walk){0, MAX(target->position, 1) - 1, TRUE, 0, visit_step, target};
        walk.spaces = target->filter ? target->filter->space_bits : 0;
        history_walk(run->history, &walk, cancel);
    }
    seek_cursor(run, target->position, cancel);
}

static void finish(void *owner, void *task)
{
    Playhead *playhead = owner;
    const Target *target = task;
    playhead->shows_head = FALSE;
    if (target->serial == playhead->wanted.serial) {
        playhead->wanted.time_ns = target->time_ns;
        playhead->wanted.position = target->position;
    }
    session_announce(playhead->session, CHANGE_TIME | CHANGE_MODEL);
    if (target->stepped_to.kind)
        session_select(playhead->session, target->stepped_to);
}

static void stop_playing(Playhead *playhead)
{
    playhead->session->playing = FALSE;
    g_clear_handle_id(&playhead->timer, g_source_remove);
}

static void on_change(void *data, Change changes)
{
    Playhead *playhead = data;
    Session *session = playhead->session;
    if (changes & CHANGE_RUN) {
        stop_playing(playhead);
        session->following = playhead->shows_head = TRUE;
        playhead->arrived_position = 0;
        playhead->is_opening = TRUE;
    }
    /*
     * The last moment of a run whose processes have all exited shows an empty machine, so such a
     * run opens at its fullest moment.
     */
    if (playhead->is_opening && session->names && session->run->caught_up) {
        const Run *run = session->run;
        playhead->is_opening = FALSE;
        if (session->following && run->state == RUN_COMPLETE && run->head->memory.frames.table &&
            ledger_fullest_time_ns(run->ledger))
            playhead_suggest(session, ledger_fullest_time_ns(run->ledger));
    }
    if (session->run && session->run->position != playhead->arrived_position) {
        playhead->arrived_position = session->run->position;
        playhead->arrived_us = g_get_monotonic_time();
    }
}

Playhead *playhead_new(Session *session)
{
    static const JobKind kind = {prepare, work, finish, target_free};
    Playhead *playhead = g_new0(Playhead, 1);
    playhead->session = session;
    playhead->job = job_new(session, &kind, playhead);
    playhead->shows_head = TRUE;
    session_watch(session, CHANGE_DATA, on_change, playhead);
    return playhead;
}

gboolean playhead_shows_head(const Playhead *playhead)
{
    return playhead->shows_head;
}

uint64_t playhead_end_ns(const Session *session)
{
    uint64_t start_ns = session->run->start_ns;
    return MAX(session->run->head->time_ns, start_ns + (start_ns < UINT64_MAX));
}

uint64_t playhead_time_ns(const Session *session)
{
    return session->following ? playhead_end_ns(session) : session->playhead->wanted.time_ns;
}

gboolean playhead_is_moving(const Session *session)
{
    return session->playing || (session->following && session->run->state < RUN_COMPLETE);
}

static void move(Session *session, uint64_t time_ns, uint64_t position)
{
    Playhead *playhead = session->playhead;
    session->following = FALSE;
    playhead->wanted.time_ns = CLAMP(time_ns, session->run->start_ns, playhead_end_ns(session));
    playhead->wanted.position = position;
    playhead->wanted.serial++;
    job_request(playhead->job);
    session_announce(session, CHANGE_TIME);
}

static void go(Session *session, uint64_t time_ns, uint64_t position)
{
    session->has_chosen_moment = TRUE;
    move(session, time_ns, position);
}

void playhead_suggest(Session *session, uint64_t time_ns)
{
    move(session, time_ns, UINT64_MAX);
}

void playhead_forget_choice(Session *session)
{
    stop_playing(session->playhead);
    session->has_chosen_moment = FALSE;
    session_announce(session, CHANGE_TIME);
}

void playhead_follow(Session *session)
{
    stop_playing(session->playhead);
    job_cancel(session->playhead->job);
    session->following = session->playhead->shows_head = session->has_chosen_moment = TRUE;
    session_announce(session, CHANGE_TIME | CHANGE_MODEL);
}

void playhead_go_to_time(Session *session, uint64_t time_ns)
{
    SESSION_LOCK(session);
    stop_playing(session->playhead);
    if (session_model(session))
        go(session, time_ns, UINT64_MAX);
}

void playhead_go_to_event(Session *session, const Event *event)
{
    SESSION_LOCK(session);
    stop_playing(session->playhead);
    if (session_model(session))
        go(session, event->item.time_ns, event->position + 1);
}

void playhead_step(Session *session, int direction)
{
    SESSION_LOCK(session);
    Playhead *playhead = session->playhead;
    if (!session_model(session))
        return;
    stop_playing(playhead);
    playhead->wanted.steps += direction;
    if (session->following)
        go(session, playhead_end_ns(session), session->run->position);
    else
        job_request(playhead->job);
}

static uint64_t replay_start_ns(const Session *session)
{
    return session->until_ns ? session->from_ns : session->run->start_ns;
}

static uint64_t replay_end_ns(const Session *session)
{
    return session->until_ns ? session->until_ns : playhead_end_ns(session);
}

static double replay_speed(const Session *session)
{
    double span_ns = (double)(replay_end_ns(session) - replay_start_ns(session));
    return span_ns / CLAMP(span_ns, SHORTEST_REPLAY_NS, LONGEST_REPLAY_NS);
}

static gboolean tick(void *data)
{
    Session *session = data;
    Playhead *playhead = session->playhead;
    SESSION_LOCK(session);
    gint64 now_us = g_get_monotonic_time();
    double step_ns = (double)(now_us - playhead->tick_us) * 1000 * replay_speed(session);
    playhead->tick_us = now_us;
    uint64_t time_ns = playhead->wanted.time_ns + (uint64_t)MAX(step_ns, 1);
    if (time_ns < replay_end_ns(session))
        go(session, time_ns, UINT64_MAX);
    else if (session->until_ns || session->run->state == RUN_FULL)
        playhead_go_to_time(session, replay_end_ns(session));
    else
        playhead_follow(session);
    return G_SOURCE_CONTINUE;
}

void playhead_toggle(Session *session)
{
    SESSION_LOCK(session);
    Playhead *playhead = session->playhead;
    if (!session_model(session))
        return;
    uint64_t time_ns = playhead_time_ns(session);
    if (playhead_is_moving(session)) {
        playhead_go_to_time(session, time_ns);
        return;
    }
    session->playing = TRUE;
    playhead->tick_us = g_get_monotonic_time();
    playhead->timer = g_timeout_add(TICK_MS, tick, session);
    gboolean within = time_ns >= replay_start_ns(session) && time_ns < replay_end_ns(session);
    go(session, within ? time_ns : replay_start_ns(session), UINT64_MAX);
}

Fade playhead_fade(const Session *session)
{
    const Run *run = session->run;
    double now_ns = (double)(playhead_time_ns(session) - run->origin_ns);
    if (!session->following)
        return (Fade){now_ns, FLASH_NS * replay_speed(session) / (session->playing ? 2 : 4), FALSE};
    if (run->state != RUN_LIVE)
        return (Fade){0};
    double quiet_ns = (double)(g_get_monotonic_time() - session->playhead->arrived_us) * 1000;
    return (Fade){now_ns + quiet_ns, FLASH_NS, quiet_ns < FLASH_NS};
}
