/* Gives the list of runs, a frame at a time, and again after each change if the client watches. */
#include "lib/recording/frame.h"
#include "server/net/roles.h"

#define PAGE_BYTES (128u << 10)
#define WATCH_INTERVAL_US (400 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    uint64_t before_run; /* the list goes on below this run; 0 if no list is under way */
    uint64_t left_count;
} Position;

typedef struct {
    gboolean watch;
    uint64_t limit;
    Position position;
    gboolean fetching;
    uint64_t hub_version; /* the hub's version when the latest list began */
    gint64 next_us;
} Listing;

typedef struct {
    Job job;
    Connection *connection;
    Hub *hub;
    Position position;
    GBytes *frame;
} Page;

static void page_work(Job *job, Database *database)
{
    Page *page = (Page *)job;
    Position *position = &page->position;
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)pg_frame_free);
    g_autoptr(GPtrArray) infos = g_ptr_array_new();
    for (size_t size_bytes = 0; position->before_run && size_bytes < PAGE_BYTES;) {
        Run run = store_run_before(database, position->before_run);
        position->before_run = --position->left_count ? run.run : 0;
        if (!run.run)
            break;
        Pagein__Frame *frame = store_describe(database, &run, hub_is_live(page->hub, &run.id));
        g_ptr_array_add(frames, frame);
        g_ptr_array_add(infos, frame->run_info);
        size_bytes += pagein__frame__get_packed_size(frame);
    }
    Pagein__RunList list = PAGEIN__RUN_LIST__INIT;
    list.n_runs = infos->len;
    list.runs = (Pagein__RunInfo **)infos->pdata;
    list.more = position->before_run != 0;
    page->frame = pg_frame_encode(&PG_FRAME_OF(RUN_LIST, run_list, &list));
}

static void resume(Connection *connection);

static void page_done(Job *job)
{
    g_autofree Page *page = (Page *)job;
    g_autoptr(Connection) connection = page->connection;
    g_autoptr(GError) error = job->error;
    g_autoptr(GBytes) frame = page->frame;
    Listing *listing = connection->state;
    listing->fetching = FALSE;
    listing->position = page->position;
    listing->next_us = g_get_monotonic_time() + WATCH_INTERVAL_US;
    if (error)
        connection_refuse(connection, error);
    connection_send_encoded(connection, frame);
    if (!listing->position.before_run && !listing->watch)
        connection_finish(connection);
    resume(connection);
}

static void begin_list(Listing *listing, const Hub *hub)
{
    listing->position = (Position){UINT64_MAX, listing->limit ? listing->limit : UINT64_MAX};
    listing->hub_version = hub_version(hub);
}

static void resume(Connection *connection)
{
    Listing *listing = connection->state;
    Hub *hub = connection->server->hub;
    if (listing->fetching || !connection_has_room(connection))
        return;
    if (!listing->position.before_run) {
        if (listing->hub_version == hub_version(hub) || g_get_monotonic_time() < listing->next_us)
            return;
        begin_list(listing, hub);
    }
    listing->fetching = TRUE;
    Page *page = g_new0(Page, 1);
    page->job = (Job){.work = page_work, .done = page_done};
    page->connection = connection_ref(connection);
    page->hub = hub;
    page->position = listing->position;
    worker_submit(connection->server->reader, &page->job);
}

static gboolean start(Connection *connection, const Pagein__Frame *frame,
                      GBytes *encoded G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    Listing *listing = connection->state = g_new0(Listing, 1);
    listing->watch = frame->list_runs->watch;
    listing->limit = frame->list_runs->limit;
    begin_list(listing, connection->server->hub);
    resume(connection);
    return TRUE;
}

static void listing_free(Connection *connection)
{
    g_free(connection->state);
}

const Role listing_role = {
    .request = PG_FRAME(LIST_RUNS),
    .rights = PG_MAY_READ,
    .start = start,
    .resume = resume,
    .free = listing_free,
};
