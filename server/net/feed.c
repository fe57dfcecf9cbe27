/*
 * Gives a run to a reader. One that keeps up gets each batch as it is committed. One that is
 * behind has only a cursor, and is fed from the store as fast as it reads.
 */
#include <string.h>

#include "lib/recording/facts.h"
#include "lib/recording/frame.h"
#include "server/net/roles.h"
#include "server/store/cursor.h"

/* A reader's place in its run. The worker gets a copy, which is all that it needs or may change. */
typedef struct {
    Pagein__ReadRun request; /* a copy of the request, with its pointers cleared */
    gboolean has_id;
    RunId id;
    uint64_t run; /* 0 until the run has been found */
    Cursor cursor;
    uint64_t asked_batch_count; /* how many batches the run had when it was found */
    gboolean caught_up;
} Position;

typedef struct {
    Subscriber subscriber;
    Connection *connection;
    Position position;
    gboolean fetching;
    gboolean behind; /* the store may hold something that the last fetch did not see */
    Pagein__RunInfo__State told_state;
} Feed;

typedef struct {
    Job job;
    Connection *connection;
    Hub *hub;
    PgFacts known_facts;
    Position position;
    GPtrArray *frames;
    gboolean more;
    gboolean ended;
} Fetch;

static Run find_run(Fetch *fetch, Database *database, GError **error)
{
    Position *position = &fetch->position;
    Run run = position->has_id ? store_run_by_id(database, &position->id)
                               : store_find_run(database, position->request.run, error);
    if (!run.run) {
        if (position->has_id)
            refuse(error, CAUSE(NO_SUCH_RUN), "the collector no longer has the run");
        return run;
    }
    g_autoptr(Pagein__Frame) info =
        store_describe(database, &run, hub_is_live(fetch->hub, &run.id));
    PgFacts unknown = info->run_info->header->required_facts & ~fetch->known_facts;
    if (unknown) {
        refuse(error, CAUSE(VERSION),
               "the run %s that this pagein would count wrongly; read it with a newer pagein",
               unknown == PG_FACT(COUNTED) ? "was recorded with --light, and holds events"
                                           : "holds events");
        return (Run){0};
    }
    g_ptr_array_add(fetch->frames, pg_frame_encode(info));
    position->run = run.run;
    position->id = run.id;
    position->asked_batch_count = run.batch_count;
    position->cursor = position->request.after_batch
                           ? (Cursor){.batch_count = position->request.after_batch}
                           : cursor_at_time(database, &run, position->request.from_time_ns);
    return run;
}

static void fetch_work(Job *job, Database *database)
{
    Fetch *fetch = (Fetch *)job;
    Position *position = &fetch->position;
    Run run =
        position->run ? store_run(database, position->run) : find_run(fetch, database, &job->error);
    if (!run.run) {
        if (!job->error)
            refuse(&job->error, CAUSE(NO_SUCH_RUN), "the run has been removed");
        return;
    }
    uint64_t last_batch =
        position->caught_up || run.ended ? run.batch_count : position->asked_batch_count;
    if (!cursor_read(&position->cursor, database, &run, last_batch, fetch->frames, &fetch->more,
                     &job->error))
        return;
    fetch->ended = run.ended && !fetch->more;
    if (fetch->ended)
        cursor_read_end(database, &run, fetch->frames);
}

static void resume(Connection *connection);

static void tell_state(Feed *feed)
{
    Position *position = &feed->position;
    Pagein__CaughtUp caught_up = PAGEIN__CAUGHT_UP__INIT;
    if (!hub_is_live(feed->connection->server->hub, &position->id)) {
        if (feed->behind)
            return; /* the producer may have left because the run has ended */
        caught_up.state = PAGEIN__RUN_INFO__STATE__INTERRUPTED;
    }
    if (position->caught_up && caught_up.state == feed->told_state)
        return;
    connection_send(feed->connection, &PG_FRAME_OF(CAUGHT_UP, caught_up, &caught_up));
    feed->told_state = caught_up.state;
    feed->behind |= !position->caught_up;
    position->caught_up = TRUE;
    if (!position->request.follow)
        connection_finish(feed->connection);
}

static void take_results(Feed *feed, const Fetch *fetch)
{
    Hub *hub = feed->connection->server->hub;
    if (!feed->position.run) {
        hub_unsubscribe(hub, NULL, &feed->subscriber);
        hub_subscribe(hub, &fetch->position.id, &feed->subscriber);
        feed->behind = TRUE;
    }
    feed->position = fetch->position;
    feed->behind |= fetch->more;
    for (guint i = 0; i < fetch->frames->len; i++)
        connection_send_encoded(feed->connection, fetch->frames->pdata[i]);
    if (fetch->ended)
        connection_finish(feed->connection);
    else if (!fetch->more)
        tell_state(feed);
}

static void fetch_done(Job *job)
{
    g_autofree Fetch *fetch = (Fetch *)job;
    g_autoptr(Connection) connection = fetch->connection;
    g_autoptr(GError) error = job->error;
    Feed *feed = connection->state;
    feed->fetching = FALSE;
    gboolean waits = feed->position.request.wait && !feed->position.run &&
                     !feed->position.request.run && !feed->position.has_id;
    if (!error)
        take_results(feed, fetch);
    else if (!waits || refusal_cause(error) != CAUSE(NO_SUCH_RUN))
        connection_refuse(connection, error);
    g_ptr_array_unref(fetch->frames);
    resume(connection);
}

static void resume(Connection *connection)
{
    Feed *feed = connection->state;
    if (!feed->behind || feed->fetching || !connection_has_room(connection))
        return;
    feed->behind = FALSE;
    feed->fetching = TRUE;
    Fetch *fetch = g_new0(Fetch, 1);
    fetch->job = (Job){.work = fetch_work, .done = fetch_done};
    fetch->connection = connection_ref(connection);
    fetch->hub = connection->server->hub;
    fetch->known_facts = connection->known_facts;
    fetch->position = feed->position;
    fetch->frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    worker_submit(connection->server->reader, &fetch->job);
}

static void hear(Subscriber *subscriber, const News *news)
{
    Feed *feed = (Feed *)subscriber;
    Cursor *cursor = &feed->position.cursor;
    if (news->frame && feed->position.caught_up && !feed->behind && !feed->fetching &&
        cursor->batch_count == news->batches_before && connection_has_room(feed->connection)) {
        connection_send_encoded(feed->connection, news->frame);
        cursor->batch_count = news->number;
    } else {
        feed->behind = TRUE;
        resume(feed->connection);
    }
}

static gboolean start(Connection *connection, const Pagein__Frame *frame,
                      GBytes *encoded G_GNUC_UNUSED, GError **error)
{
    const Pagein__ReadRun *request = frame->read_run;
    if (request->id.len && request->id.len != PG_RUN_ID_BYTES)
        return refuse(error, CAUSE(MALFORMED), "a run's id must have %d bytes", PG_RUN_ID_BYTES);
    Feed *feed = connection->state = g_new0(Feed, 1);
    feed->subscriber.hear = hear;
    feed->connection = connection;
    feed->position.request = *request;
    feed->position.request.base = (ProtobufCMessage){0};
    feed->position.request.id = (ProtobufCBinaryData){0};
    feed->position.has_id = request->id.len > 0;
    if (request->id.len)
        memcpy(&feed->position.id, request->id.data, sizeof(RunId));
    feed->behind = TRUE;
    hub_subscribe(connection->server->hub, NULL, &feed->subscriber);
    resume(connection);
    return TRUE;
}

static void feed_free(Connection *connection)
{
    g_autofree Feed *feed = connection->state;
    hub_unsubscribe(connection->server->hub, feed->position.run ? &feed->position.id : NULL,
                    &feed->subscriber);
}

const Role feed_role = {
    .request = PG_FRAME(READ_RUN),
    .rights = PG_MAY_READ,
    .start = start,
    .resume = resume,
    .free = feed_free,
};
