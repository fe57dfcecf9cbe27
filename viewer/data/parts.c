#include "viewer/data/parts.h"

#include <string.h>

#include "viewer/data/playhead.h"

#define NEWEST UINT64_MAX

struct Parts {
    Session *session;
    Run *next;          /* This is the part that was asked for, until the collector has answered. */
    char *problem;      /* This says why that part has not come, or is NULL. */
    uint64_t from_ns;   /* The part that was last asked for starts from this time. */
    gboolean is_moving; /* The session is in the middle of taking the new part. */
    gboolean is_on_way; /* The session's run has yet to reach `from_ns`. */
    uint64_t length_ns; /* This is the length of the last part that filled up. */
};

static void forget_request(Parts *parts)
{
    g_clear_pointer(&parts->next, run_close);
    g_clear_pointer(&parts->problem, g_free);
}

static gboolean is_same_run(const Run *a, const Run *b)
{
    ProtobufCBinaryData left = a->head->header->id;
    ProtobufCBinaryData right = b->head->header->id;
    return left.len == right.len && (!left.len || !memcmp(left.data, right.data, left.len));
}

static void stay(Session *session)
{
    playhead_go_to_time(session, playhead_time_ns(session));
}

static void on_answer(void *data)
{
    Parts *parts = data;
    Session *session = parts->session;
    Run *next = parts->next;
    run_lock(next);
    gboolean is_open = next->head != NULL;
    gboolean is_over = is_open || next->state == RUN_FAILED;
    g_autofree char *problem =
        g_strdup(is_open ? "the collector now has another run under this number" : next->message);
    run_unlock(next);

    if (is_open && is_same_run(next, session->run)) {
        parts->is_moving = TRUE;
        session_continue(session, g_steal_pointer(&parts->next));
        parts->is_moving = FALSE;
        parts->is_on_way = parts->from_ns != NEWEST;
        session_announce(session, CHANGE_DATA);
        return;
    }
    SESSION_LOCK(session);
    if (is_over) {
        stay(session); /* Otherwise a session that follows the run would ask again at once. */
        forget_request(parts);
    }
    g_free(parts->problem);
    parts->problem = g_steal_pointer(&problem);
    session_announce(session, CHANGE_SLOW);
}

/*
 * Asks the collector for the part at `from_ns`. A request for the newest part stands only while the
 * session follows the run. Any other request stands until the session starts to follow.
 */
static void ask_for(Parts *parts, uint64_t from_ns)
{
    Session *session = parts->session;
    parts->is_on_way = FALSE;
    forget_request(parts);
    if (from_ns != NEWEST)
        stay(session);
    RunOptions options = session->options;
    options.from_time_ns = parts->from_ns = from_ns;
    /* The run is opened by its name, because its source may say `last`. */
    parts->next = run_open(session->run->name, &options, on_answer, parts);
}

static void on_change(void *data, Change changes)
{
    Parts *parts = data;
    Session *session = parts->session;
    const Run *run = session->run;
    if (changes & CHANGE_RUN) {
        forget_request(parts);
        parts->is_on_way = FALSE;
    }
    if (!session_model(session) || parts->is_moving)
        return;
    if (parts->next && (run->is_held || session->following != (parts->from_ns == NEWEST)))
        forget_request(parts);
    if (run->state == RUN_FULL)
        parts->length_ns = run->head->time_ns - run->start_ns;
    gboolean is_there = run->position && run->head->time_ns >= parts->from_ns;
    if (parts->is_on_way && (is_there || run->caught_up || run->state >= RUN_COMPLETE)) {
        parts->is_on_way = FALSE;
        playhead_go_to_time(session, parts->from_ns);
    } else if (run->state == RUN_FULL && session->following && !run->is_held && !parts->next) {
        ask_for(parts, NEWEST);
    }
}

Parts *parts_new(Session *session)
{
    Parts *parts = g_new0(Parts, 1);
    parts->session = session;
    session_watch(session, CHANGE_DATA | CHANGE_TIME, on_change, parts);
    return parts;
}

gboolean parts_has_earlier(const Session *session)
{
    return session->run->has_earlier;
}

gboolean parts_has_later(const Session *session)
{
    return session->run->state == RUN_FULL;
}

const char *parts_problem(const Session *session)
{
    return session->parts->problem;
}

void parts_go_earlier(Session *session)
{
    SESSION_LOCK(session);
    if (!session_model(session) || !parts_has_earlier(session))
        return;
    /* The step back is less than a whole part, so that the two parts are likely to overlap. */
    uint64_t step_ns = session->parts->length_ns / 4 * 3;
    uint64_t checkpoint_ns = session->run->checkpoint_ns;
    ask_for(session->parts, checkpoint_ns - MIN(checkpoint_ns, step_ns + 1));
}

void parts_go_later(Session *session)
{
    SESSION_LOCK(session);
    if (session_model(session) && parts_has_later(session))
        ask_for(session->parts, session->run->head->time_ns);
}

void parts_go_to_start(Session *session)
{
    SESSION_LOCK(session);
    if (session_model(session) && parts_has_earlier(session))
        ask_for(session->parts, 0);
    else
        playhead_go_to_time(session, 0);
}
