#include "viewer/data/recent_events.h"

typedef struct {
    Session *session;
    Job *job;
    uint64_t position; /* The session's recent events lead up to this position. */
    gboolean is_stale; /* The session's recent events were found with another filter. */
} Keeper;

typedef struct {
    uint64_t first;
    uint64_t end;
    PgFilter *filter;
    GArray *found; /* Event, newest first */
} Search;

static void *prepare(void *owner)
{
    Keeper *keeper = owner;
    uint64_t position = session_position(keeper->session);
    if (position == keeper->position && !keeper->is_stale)
        return NULL;
    Search *search = g_new0(Search, 1);
    search->first = keeper->is_stale || position < keeper->position ? 0 : keeper->position;
    search->end = position;
    search->filter = pg_filter_ref(keeper->session->filter);
    search->found = g_array_sized_new(FALSE, FALSE, sizeof(Event),
                                      MIN(position - search->first, RECENT_EVENTS));
    return search;
}

static void search_free(void *task)
{
    Search *search = task;
    pg_filter_unref(search->filter);
    g_array_unref(search->found);
    g_free(search);
}

static gboolean visit(const PgItem *item, uint64_t position, void *data)
{
    Search *search = data;
    if (pg_kind_is_event(item->kind) && pg_filter_takes_space(search->filter, item->space))
        g_array_append_vals(search->found, &(Event){position, *item}, 1);
    return search->found->len < RECENT_EVENTS;
}

static void work(Run *run, void *task, GCancellable *cancel)
{
    Search *search = task;
    uint64_t spaces = search->filter ? search->filter->space_bits : 0;
    history_walk(run->history, &(Walk){search->first, search->end, TRUE, spaces, visit, search},
                 cancel);
}

static void finish(void *owner, void *task)
{
    Keeper *keeper = owner;
    const Search *search = task;
    GArray *recent = keeper->session->recent;
    guint count = search->found->len;
    guint kept = search->first ? MIN(recent->len, RECENT_EVENTS - count) : 0;
    g_array_remove_range(recent, 0, recent->len - kept);
    g_array_set_size(recent, kept + count);
    for (guint i = 0; i < count; i++)
        g_array_index(recent, Event, recent->len - 1 - i) = g_array_index(search->found, Event, i);
    keeper->session->recent_is_all = recent->len < RECENT_EVENTS;
    keeper->position = search->end;
    keeper->is_stale = FALSE;
    session_announce(keeper->session, CHANGE_RECENT);
}

static void on_change(void *data, Change changes)
{
    Keeper *keeper = data;
    if (changes & CHANGE_RUN)
        g_array_set_size(keeper->session->recent, 0);
    if (changes & CHANGE_FILTER) {
        keeper->is_stale = TRUE;
        job_cancel(keeper->job);
    }
    job_request(keeper->job);
}

void recent_events_keep(Session *session)
{
    static const JobKind kind = {prepare, work, finish, search_free};
    Keeper *keeper = g_new0(Keeper, 1);
    keeper->session = session;
    keeper->job = job_new(session, &kind, keeper);
    session_watch(session, CHANGE_MODEL | CHANGE_FILTER, on_change, keeper);
}
