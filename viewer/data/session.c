#include "viewer/data/session.h"

#include "lib/recording/facts.h"
#include "viewer/data/comparison.h"
#include "viewer/data/page.h"
#include "viewer/data/parts.h"
#include "viewer/data/playhead.h"
#include "viewer/data/recent_events.h"
#include "viewer/data/recorder.h"

#define SLOW_MS 150
#define FLOWING_SLOW_MS 400
#define SCRUBBED_SLOW_US 1000000
#define FAST_CHANGES (CHANGE_DATA | CHANGE_MODEL | CHANGE_RECENT)

typedef struct {
    Change changes;
    Watcher changed;
    void *data;
} Watch;

Session *session_new(const RunOptions *options)
{
    Session *session = g_new0(Session, 1);
    session->options = *options;
    session->following = TRUE;
    session->recent = g_array_new(FALSE, FALSE, sizeof(Event));
    session->jobs = g_ptr_array_new();
    session->watchers = g_array_new(FALSE, FALSE, sizeof(Watch));
    session->playhead = playhead_new(session);
    session->parts = parts_new(session);
    session->comparison = comparison_new(session);
    session->recorder = recorder_new(session);
    recent_events_keep(session);
    return session;
}

Session *session_lock(Session *session)
{
    if (session->lock_depth++ == 0 && session->run)
        run_lock(session->run);
    return session;
}

void session_unlock(Session **session)
{
    if (--(*session)->lock_depth == 0 && (*session)->run)
        run_unlock((*session)->run);
}

void session_watch(Session *session, Change changes, Watcher changed, void *data)
{
    Watch watch = {changes, changed, data};
    g_array_append_val(session->watchers, watch);
}

/* While data flows, lists that changed more often could not be read, and would hold up input. */
static guint slow_delay_ms(const Session *session)
{
    gint64 passed_ms = (g_get_monotonic_time() - session->slow_us) / 1000;
    gboolean flows = session->run && session->following && session->run->state < RUN_COMPLETE;
    return flows ? MAX(SLOW_MS, FLOWING_SLOW_MS - passed_ms) : SLOW_MS;
}

static gboolean announce_slowly(void *data)
{
    Session *session = data;
    session->slow_timer = 0;
    session->slow_us = g_get_monotonic_time();
    SESSION_LOCK(session);
    session_announce(session, CHANGE_SLOW);
    /* Rates go on falling for a while after a live run has gone quiet. */
    if (!session->slow_timer && session_model(session) && playhead_fade(session).goes_on)
        session->slow_timer = g_timeout_add(slow_delay_ms(session), announce_slowly, session);
    return G_SOURCE_REMOVE;
}

void session_announce(Session *session, Change changes)
{
    SESSION_LOCK(session);
    for (guint i = 0; i < session->watchers->len; i++) {
        const Watch *watch = &g_array_index(session->watchers, Watch, i);
        if (watch->changes & changes)
            watch->changed(watch->data, changes);
    }
    /* The lists take as long to draw as three maps, so they wait for a pause in a scrub. */
    gboolean is_put_off = changes & CHANGE_TIME && !session->following && !session->playing &&
                          g_get_monotonic_time() < session->slow_us + SCRUBBED_SLOW_US;
    if (session->slow_timer ? is_put_off : (changes & FAST_CHANGES) != 0) {
        g_clear_handle_id(&session->slow_timer, g_source_remove);
        session->slow_timer = g_timeout_add(slow_delay_ms(session), announce_slowly, session);
    }
}

static void on_run_changed(void *data)
{
    Session *session = data;
    SESSION_LOCK(session);
    if (!session->names && session->run->head) {
        session->names = pg_names_new(session->run->head);
        session_announce(session, CHANGE_ALL);
        return;
    }
    Change moved = playhead_shows_head(session->playhead) ? CHANGE_TIME | CHANGE_MODEL : 0;
    session_announce(session, CHANGE_DATA | moved);
}

static void replace_run(Session *session, Run *run)
{
    g_assert(session->lock_depth == 0);
    for (guint i = 0; i < session->jobs->len; i++)
        job_cancel(session->jobs->pdata[i]);
    Run *old = session->run;
    session->run = run;
    g_clear_pointer(&session->names, pg_names_free);
    g_clear_pointer(&old, run_close);
    g_clear_pointer(&session->filter, pg_filter_unref);
    session->page = (Place){0};
    session->from_ns = session->until_ns = 0;
    session->has_chosen_moment = FALSE;
    session_announce(session, CHANGE_ALL);
}

void session_open_at(Session *session, const char *source, RunSpan span)
{
    RunOptions options = session->options;
    options.span = span;
    replace_run(session, source ? run_open(source, &options, on_run_changed, session) : NULL);
}

void session_open(Session *session, const char *source)
{
    session_open_at(session, source, (RunSpan){0});
}

void session_continue(Session *session, Run *part)
{
    PgFilter *filter = pg_filter_ref(session->filter);
    Place page = session->page;
    gboolean has_chosen_moment = session->has_chosen_moment;
    run_set_listener(part, on_run_changed, session);
    replace_run(session, part);
    session->has_chosen_moment = has_chosen_moment;
    on_run_changed(session);
    session_set_filter(session, filter);
    if (page.kind)
        session_select(session, page);
}

const PgModel *session_model(const Session *session)
{
    if (!session->names)
        return NULL;
    return playhead_shows_head(session->playhead) ? session->run->head : session->run->cursor;
}

uint64_t session_position(const Session *session)
{
    return playhead_shows_head(session->playhead) ? session->run->position
                                                  : session->run->cursor_position;
}

gboolean session_has_faults(const Session *session)
{
    const PgModel *head = session->names ? session->run->head : NULL;
    return head && pg_run_holds(head->header, PG_FACT(FAULTS));
}

gboolean session_is_busy(const Session *session)
{
    for (guint i = 0; i < session->jobs->len; i++)
        if (job_is_busy(session->jobs->pdata[i]))
            return TRUE;
    return session->slow_timer ||
           (session->run && !session->run->is_held && run_has_news(session->run));
}

void session_hold(Session *session)
{
    session->run->is_held = TRUE;
    session_announce(session, CHANGE_DATA | CHANGE_TIME | CHANGE_MODEL);
}

void session_set_filter(Session *session, PgFilter *filter)
{
    if (pg_filter_has_same_spaces(session->filter, filter)) {
        pg_filter_unref(filter);
        return;
    }
    pg_filter_unref(session->filter);
    session->filter = filter;
    session_announce(session, CHANGE_FILTER);
}

void session_set_range(Session *session, uint64_t from_ns, uint64_t until_ns)
{
    session->from_ns = from_ns < until_ns ? from_ns : 0;
    session->until_ns = from_ns < until_ns ? until_ns : 0;
    session_announce(session, CHANGE_RANGE);
}

void session_show_everything(Session *session)
{
    gboolean had_range = session->until_ns != 0;
    session_set_filter(session, NULL);
    if (!had_range)
        return;
    session_set_range(session, 0, 0);
    playhead_follow(session);
    playhead_forget_choice(session);
}

void session_select(Session *session, Place place)
{
    SESSION_LOCK(session);
    const PgModel *model = session_model(session);
    Place page = model ? place_in(model, place, PLACE_PAGE) : place;
    session->page = page.kind ? page : place;
    session_announce(session, CHANGE_PAGE);
}
