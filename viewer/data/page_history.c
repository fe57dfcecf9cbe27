#include "viewer/data/page_history.h"

#include "viewer/data/page.h"

/* A long run is searched in parts, so that the first events are shown early. */
#define PART_ITEMS (1 << 21)

struct PageHistory {
    Session *session;
    Job *job;
    Place place;
    uint64_t searched; /* The run has been searched up to this position. */
    GArray *events;
    void (*found)(void *);
    void *data;
};

typedef struct {
    const PgModel *head; /* Only the page size of this model is read. */
    Place place;
    uint64_t first;
    uint64_t end;
    GArray *events;
} Search;

static void *prepare(void *owner)
{
    PageHistory *history = owner;
    const Run *run = history->session->run;
    if (!history->place.kind || history->searched >= run->position)
        return NULL;
    Search search = {run->head, history->place, history->searched,
                     MIN(run->position, history->searched + PART_ITEMS),
                     g_array_new(FALSE, FALSE, sizeof(Event))};
    return g_memdup2(&search, sizeof search);
}

static void search_free(void *task)
{
    g_array_unref(((Search *)task)->events);
    g_free(task);
}

static gboolean visit(const PgItem *item, uint64_t position, void *data)
{
    Search *search = data;
    if (!pg_kind_is_event(item->kind))
        return TRUE;
    Place place = place_of_event(search->head, item, search->place.kind);
    if (place.kind && place.owner == search->place.owner &&
        search->place.index - place.index <= item->event.extra_pages)
        g_array_append_vals(search->events, &(Event){position, *item}, 1);
    return TRUE;
}

static void work(Run *run, void *task, GCancellable *cancel)
{
    Search *search = task;
    uint64_t spaces = search->place.kind == PLACE_PAGE ? pg_space_bit(search->place.owner) : 0;
    history_walk(run->history, &(Walk){search->first, search->end, FALSE, spaces, visit, search},
                 cancel);
}

static void finish(void *owner, void *task)
{
    PageHistory *history = owner;
    const Search *search = task;
    history->searched = search->end;
    g_array_append_vals(history->events, search->events->data, search->events->len);
    if (history->events->len > PAGE_HISTORY_EVENTS)
        g_array_remove_range(history->events, 0, history->events->len - PAGE_HISTORY_EVENTS);
    if (search->events->len)
        history->found(history->data);
    if (search->end - search->first == PART_ITEMS)
        job_request(history->job);
}

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    PageHistory *history = data;
    if (!place_equal(history->place, history->session->page)) {
        job_cancel(history->job);
        history->place = history->session->page;
        history->searched = 0;
        g_array_set_size(history->events, 0);
    }
    job_request(history->job);
}

PageHistory *page_history_new(Session *session, void (*found)(void *), void *data)
{
    static const JobKind kind = {prepare, work, finish, search_free};
    PageHistory *history = g_new0(PageHistory, 1);
    history->session = session;
    history->job = job_new(session, &kind, history);
    history->events = g_array_new(FALSE, FALSE, sizeof(Event));
    history->found = found;
    history->data = data;
    session_watch(session, CHANGE_PAGE | CHANGE_DATA, on_change, history);
    return history;
}

const GArray *page_history_events(const PageHistory *history)
{
    return history->events;
}

const Event *page_history_cause(const PageHistory *history)
{
    for (guint i = history->events->len; i-- > 0;) {
        const Event *event = &g_array_index(history->events, Event, i);
        Pagein__Kind kind = event->item.kind;
        if (event->position < session_position(history->session) &&
            (kind == PG_KIND(TOUCH) || pg_kind_is_fault(kind) || kind == PG_KIND(MAP) ||
             kind == PG_KIND(CACHE_ADD)))
            return event;
    }
    return NULL;
}
