/* Takes a producer's frames to the writer, and acknowledges and publishes them once committed. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "lib/recording/batch_reader.h"
#include "server/net/roles.h"
#include "server/store/checkpointer.h"

#define MAX_HEADER_BYTES (1u << 20)
#define MAX_COUNT (UINT64_C(1) << 62)
#define MIN_PAGE_SIZE (1u << 12)
#define MAX_PAGE_SIZE (1u << 21)

/*
 * Past either of these limits, a producer is not read until the writer has caught up. The first
 * is twice what one commit takes, so that the next commit's frames arrive during this one.
 */
#define PRODUCER_UNCOMMITTED_BYTES (8u << 20)
#define SERVER_UNCOMMITTED_BYTES (24u << 20)
#define JOB_OVERHEAD_BYTES 512

/* A producer's host that acknowledges no ping for this long is gone. */
#define DEAD_PEER_MS 30000

typedef struct {
    RunId id;
    uint64_t run;         /* 0 until the header is committed */
    uint64_t batch_count; /* the run's count once all that was submitted is committed */
    gboolean after_gap;
    gboolean held;
    size_t uncommitted_bytes;
} Ingest;

typedef struct {
    Job job;
    Connection *connection;
    Piece piece;
    uint64_t expected_batch_count;
    Run run; /* the job is given the run's number or id, and fills in the rest */
    Run before;
    uint64_t highest_run; /* the highest run number that any store in the folder has had */
    gboolean is_new;
} IngestJob;

static void hold(Connection *connection)
{
    Ingest *ingest = connection->state;
    connection_pause(connection);
    if (!ingest->held)
        g_queue_push_tail(&connection->server->held, connection_ref(connection));
    ingest->held = TRUE;
}

static void throttle(Connection *connection)
{
    const Ingest *ingest = connection->state;
    if (!ingest->run || ingest->uncommitted_bytes >= PRODUCER_UNCOMMITTED_BYTES ||
        !connection_has_room(connection))
        connection_pause(connection);
    else if (connection->server->uncommitted_bytes >= SERVER_UNCOMMITTED_BYTES)
        hold(connection);
    else if (!ingest->held)
        connection_unpause(connection);
}

static void release_held(Server *server)
{
    while (server->held.length && server->uncommitted_bytes < SERVER_UNCOMMITTED_BYTES) {
        g_autoptr(Connection) connection = g_queue_pop_head(&server->held);
        ((Ingest *)connection->state)->held = FALSE;
        throttle(connection);
    }
}

static void publish(Server *server, const IngestJob *job)
{
    const Run *run = &job->run;
    News news = {.frame = job->piece.is_end ? NULL : job->piece.frame,
                 .batches_before = job->before.batch_count,
                 .number = run->batch_count};
    hub_publish(server->hub, &run->id, &news);
    server->totals.batches += !job->piece.is_end;
    server->totals.events += job->piece.event_count;
    server->totals.bytes += g_bytes_get_size(job->piece.frame);
    server->totals.lost_events +=
        run->lost_count + run->missing_count - job->before.lost_count - job->before.missing_count;
    checkpointer_consider(server->checkpointer, run);
}

static void acknowledge(Connection *connection, const Run *run)
{
    Pagein__Ack ack = PAGEIN__ACK__INIT;
    ack.run = run->run;
    ack.batch_count = run->batch_count;
    ack.ended = run->ended;
    ack.missing_event_count = run->missing_count;
    connection_send(connection, &PG_FRAME_OF(ACK, ack, &ack));
    throttle(connection);
}

static void job_done(Job *base)
{
    g_autofree IngestJob *job = (IngestJob *)base;
    g_autoptr(Connection) connection = job->connection;
    g_autoptr(GError) error = base->error;
    g_autoptr(GBytes) frame G_GNUC_UNUSED = job->piece.frame;
    Server *server = connection->server;
    Ingest *ingest = connection->state;
    ingest->uncommitted_bytes -= base->size_bytes;
    server->uncommitted_bytes -= base->size_bytes;

    if (error || job->is_new)
        server_note_write(server, error);
    if (error) {
        connection_refuse(connection, error);
    } else {
        if (!ingest->run) {
            ingest->run = job->run.run;
            ingest->batch_count = job->run.batch_count;
            folder_raise_high_water(server->folder, ingest->run);
            hub_publish(server->hub, NULL, &(News){0});
        } else if (job->is_new) {
            publish(server, job);
        }
        acknowledge(connection, &job->run);
    }
    release_held(server);
}

static void open_run(Job *base, Database *database)
{
    IngestJob *job = (IngestJob *)base;
    RunId id = job->run.id;
    store_reserve_runs(database, job->highest_run);
    job->run = store_open_run(database, &id, job->piece.frame, &base->error);
}

static void append(Job *base, Database *database)
{
    IngestJob *job = (IngestJob *)base;
    job->before = job->run = store_run(database, job->run.run);
    if (!job->run.run)
        refuse(&base->error, CAUSE(NO_SUCH_RUN), "the run has been removed");
    else if (job->run.batch_count < job->expected_batch_count)
        refuse(&base->error, CAUSE(OTHER), "an earlier batch was not stored");
    else
        job->is_new = store_append(database, &job->run, &job->piece, &base->error);
}

static void submit(Connection *connection, void (*work)(Job *, Database *), Piece piece)
{
    Ingest *ingest = connection->state;
    IngestJob *job = g_new0(IngestJob, 1);
    job->job = (Job){.work = work,
                     .done = job_done,
                     .size_bytes = g_bytes_get_size(piece.frame) + JOB_OVERHEAD_BYTES};
    job->connection = connection_ref(connection);
    job->piece = piece;
    g_bytes_ref(piece.frame);
    job->expected_batch_count = ingest->batch_count;
    job->run = (Run){.run = ingest->run, .id = ingest->id};
    job->highest_run = folder_high_water(connection->server->folder);
    ingest->uncommitted_bytes += job->job.size_bytes;
    connection->server->uncommitted_bytes += job->job.size_bytes;
    worker_submit(connection->server->writer, &job->job);
    throttle(connection);
}

static gboolean start(Connection *connection, const Pagein__Frame *frame, GBytes *encoded,
                      GError **error)
{
    const Pagein__RunHeader *header = frame->header;
    uint32_t page_size = header->page_size ? header->page_size : MIN_PAGE_SIZE;
    if (g_bytes_get_size(encoded) > MAX_HEADER_BYTES)
        return refuse(error, CAUSE(LIMIT), "a header of %zu bytes passes the limit of %u",
                      g_bytes_get_size(encoded), MAX_HEADER_BYTES);
    if (header->id.len != PG_RUN_ID_BYTES)
        return refuse(error, CAUSE(MALFORMED), "a run's id must have %d bytes", PG_RUN_ID_BYTES);
    if (page_size < MIN_PAGE_SIZE || page_size > MAX_PAGE_SIZE || (page_size & (page_size - 1)))
        return refuse(error, CAUSE(MALFORMED), "no machine has pages of %u bytes", page_size);

    Ingest *ingest = connection->state = g_new0(Ingest, 1);
    memcpy(&ingest->id, header->id.data, sizeof ingest->id);
    hub_add_producer(connection->server->hub, &ingest->id);
    setsockopt(bufferevent_getfd(connection->stream), IPPROTO_TCP, TCP_USER_TIMEOUT,
               &(int){DEAD_PEER_MS}, sizeof(int));
    submit(connection, open_run, (Piece){.frame = encoded});
    return TRUE;
}

static gboolean describe(const Pagein__Frame *frame, Piece *piece, GError **error)
{
    if (frame->body_case == PG_FRAME(END)) {
        piece->is_end = TRUE;
        piece->batches_before = frame->end->batch_count;
        piece->events_before = frame->end->event_count;
        piece->time_ns = frame->end->time_ns;
        return TRUE;
    }
    if (frame->body_case != PG_FRAME(BATCH))
        return refuse(error, CAUSE(MALFORMED), "a producer may send only batches, gaps and an end");
    const Pagein__Batch *batch = frame->batch;
    if (batch->event_count > PG_MAX_BATCH_ITEMS)
        return refuse(error, CAUSE(LIMIT), "a batch of %u events passes the limit of %u",
                      batch->event_count, PG_MAX_BATCH_ITEMS);
    piece->batches_before = batch->number - 1;
    piece->events_before = batch->events_before;
    piece->event_count = batch->event_count;
    piece->lost_count = batch->lost_count;
    piece->time_ns = batch->last_time_ns;
    return pg_batch_body_check(batch->body, error);
}

static gboolean receive(Connection *connection, const Pagein__Frame *frame, GBytes *encoded,
                        GError **error)
{
    Ingest *ingest = connection->state;
    if (frame->body_case == PG_FRAME(GAP)) {
        ingest->after_gap = TRUE;
        return TRUE;
    }
    Piece piece = {.frame = encoded, .after_gap = ingest->after_gap};
    if (!describe(frame, &piece, error))
        return FALSE;
    if (piece.batches_before >= MAX_COUNT || piece.events_before >= MAX_COUNT)
        return refuse(error, CAUSE(MALFORMED), "batches count from 1, and counts end at 2^62");
    submit(connection, append, piece);
    ingest->after_gap = FALSE;
    ingest->batch_count = MAX(ingest->batch_count, piece.batches_before + !piece.is_end);
    return TRUE;
}

static void ingest_free(Connection *connection)
{
    g_autofree Ingest *ingest = connection->state;
    hub_remove_producer(connection->server->hub, &ingest->id);
}

const Role ingest_role = {
    .request = PG_FRAME(HEADER),
    .rights = PG_MAY_SEND,
    .start = start,
    .receive = receive,
    .resume = throttle,
    .free = ingest_free,
};
