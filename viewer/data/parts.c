#include "viewer/data/parts.h"

#include <inttypes.h>

#include "lib/recording/bytes.h"
#include "viewer/data/playhead.h"

#define NEWEST UINT64_MAX

struct Parts {
    Session *session;
    Run *next;          /* This is the part that was asked for, until its source has answered. */
    char *problem;      /* This says why that part has not come, or is NULL. */
    uint64_t from_ns;   /* The part that was last asked for starts from this time. */
    gboolean is_moving; /* The session is in the middle of taking the new part. */
    gboolean is_on_way; /* The session's run has yet to reach `from_ns`. */
    uint64_t length_ns; /* This is the length of the last part that filled up. */
    uint64_t span_ns;   /* Once the user has asked a long run for a time, each part is this long. */
};

static void forget_request(Parts *parts)
{
    g_clear_pointer(&parts->next, run_close);
    g_clear_pointer(&parts->problem, g_free);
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
        g_strdup(is_open ? "another run now has the name of this one" : next->message);
    run_unlock(next);

    if (is_open && pg_bytes_equal(next->head->header->id, session->run->head->header->id)) {
        parts->is_moving = TRUE;
        session_continue(session, g_steal_pointer(&parts->next));
        parts->is_moving = FALSE;
        parts->is_on_way = parts->from_ns != NEWEST && !session->run->place.from_ns;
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
 * Asks the source for another part. A request for the newest part stands only while the session
 * follows the run. Any other request stands until the session starts to follow.
 */
static void ask(Parts *parts, uint64_t from_ns, RunSpan span)
{
    Session *session = parts->session;
    parts->is_on_way = session->run->is_awaited = FALSE;
    forget_request(parts);
    if (from_ns != NEWEST)
        stay(session);
    RunOptions options = session->options;
    options.from_time_ns = parts->from_ns = from_ns;
    options.span = span;
    /* The run is opened by its name, because its source may say `last`. */
    parts->next = run_open(session->run->name, &options, on_answer, parts);
}

static const char *spell(uint64_t time_ns)
{
    g_autofree char *text = g_strdup_printf("@%" PRIu64, time_ns);
    return g_intern_string(text);
}

static void ask_for(Parts *parts, uint64_t from_ns)
{
    if (parts->span_ns && from_ns != NEWEST)
        ask(parts, 0, (RunSpan){.from = spell(from_ns), .length_ns = parts->span_ns});
    else
        ask(parts, from_ns, (RunSpan){0});
}

/* Goes to the span for which the run was opened, once the run has come that far. */
static void go_to_place(Parts *parts)
{
    Session *session = parts->session;
    Run *run = session->run;
    RunPlace place = run->place;
    parts->span_ns = place.length_ns;
    if (run->head->time_ns < MAX(place.from_ns, place.until_ns) && !run->caught_up &&
        run->state < RUN_COMPLETE)
        return;
    run->is_awaited = FALSE;
    if (run->state == RUN_FULL && run->head->time_ns < place.from_ns &&
        place.read_from_ns < place.from_ns) {
        ask(parts, 0,
            (RunSpan){spell(place.from_ns), place.until_ns ? spell(place.until_ns) : NULL,
                      place.length_ns, TRUE});
        return;
    }
    playhead_go_to_time(session, MAX(place.from_ns, place.until_ns));
    if (place.until_ns)
        session_set_range(session, MAX(place.from_ns, run->start_ns),
                          MIN(place.until_ns, playhead_end_ns(session)));
}

static void on_change(void *data, Change changes)
{
    Parts *parts = data;
    Session *session = parts->session;
    const Run *run = session->run;
    if (changes & CHANGE_RUN) {
        forget_request(parts);
        parts->is_on_way = FALSE;
        parts->span_ns = parts->is_moving ? parts->span_ns : 0;
    }
    if (!session_model(session) || parts->is_moving)
        return;
    if (parts->next && (run->is_held || session->following != (parts->from_ns == NEWEST)))
        forget_request(parts);
    if (run->state == RUN_FULL)
        parts->length_ns = run->head->time_ns - run->start_ns;
    gboolean is_there = run->position && run->head->time_ns >= parts->from_ns;
    if (run->is_awaited) {
        go_to_place(parts);
    } else if (parts->is_on_way && (is_there || run->caught_up || run->state >= RUN_COMPLETE)) {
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
    uint64_t step_ns = session->parts->span_ns ?: session->parts->length_ns / 4 * 3;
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

void parts_go_to(Session *session, const char *when)
{
    SESSION_LOCK(session);
    Parts *parts = session->parts;
    const Run *run = session->run;
    if (!session_model(session))
        return;
    forget_request(parts);
    /* Only a part that reaches the run's end knows its marks, and which 03:00 is the latest. */
    gboolean knows_end = !run->has_parts || (run->caught_up && run->state <= RUN_COMPLETE);
    g_autoptr(GError) error = NULL;
    uint64_t time_ns;
    if (!knows_end)
        ask(parts, 0, (RunSpan){.from = g_intern_string(when), .length_ns = parts->span_ns});
    else if (!run_span_find(when, run->head, &time_ns, &error))
        parts->problem = g_strdup(error->message);
    else if (time_ns < run->start_ns && run->has_earlier)
        ask(parts, 0, (RunSpan){.from = spell(time_ns), .length_ns = parts->span_ns});
    else
        playhead_go_to_time(session, time_ns);
    session_announce(session, CHANGE_SLOW);
}
