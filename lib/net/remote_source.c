#include "lib/net/remote_source.h"

#include "lib/base/error.h"
#include "lib/net/reader_connection.h"
#include "lib/recording/file_source.h"
#include "lib/recording/frame.h"

typedef struct {
    PgReaderConnection reader;
    char *name;
    uint64_t run;
    Pagein__Frame *info; /* the first RunInfo */
    gboolean header_given;
    gboolean done;

    uint64_t first_batch_count;    /* the batches that precede the point where reading started */
    uint64_t batch_count;          /* the batches that the frames given out so far stand for */
    Pagein__Checkpoint checkpoint; /* the latest part given out, without its body */
} RemoteSource;

static void remote_source_free(void *state)
{
    RemoteSource *remote = state;
    pg_reader_connection_clear(&remote->reader);
    pg_frame_free(remote->info);
    g_free(remote->name);
    g_free(remote);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RemoteSource, remote_source_free)

static gboolean is_within_checkpoint(const RemoteSource *remote)
{
    return remote->checkpoint.part + 1 < remote->checkpoint.part_count;
}

static gboolean request(PgConnection *connection, void *data, GError **error)
{
    RemoteSource *remote = data;
    Pagein__ReadRun read = PAGEIN__READ_RUN__INIT;
    read.run = remote->run;
    read.wait = remote->reader.options.wait_for_run;
    read.follow = remote->reader.options.follow;
    read.after_batch = remote->batch_count;
    read.from_time_ns = is_within_checkpoint(remote) ? MAX(remote->checkpoint.time_ns, 1)
                                                     : remote->reader.options.from_time_ns;
    /*
     * The run is asked for by its id, since its number may mean another run on a collector that
     * came back with another store.
     */
    if (remote->info)
        read.id = remote->info->run_info->header->id;
    return pg_connection_send(connection, &PG_FRAME_OF(READ_RUN, read_run, &read), error);
}

static Pagein__Frame *receive(RemoteSource *remote, GError **error)
{
    for (;;) {
        GError *failure = NULL;
        Pagein__Frame *frame = pg_connection_receive(remote->reader.connection, &failure);
        if (frame)
            return frame;
        if (!pg_reader_connection_recover(&remote->reader, failure, request, remote, error)) {
            remote->done = TRUE;
            return NULL;
        }
    }
}

/* After an outage in the middle of a checkpoint, its first parts come again. */
static gboolean is_repeat(const RemoteSource *remote, const Pagein__Frame *frame)
{
    return frame->body_case == PG_FRAME(CHECKPOINT) && remote->checkpoint.part_count &&
           frame->checkpoint->batch_count == remote->checkpoint.batch_count &&
           frame->checkpoint->part <= remote->checkpoint.part;
}

static void note_state(RemoteSource *remote, Pagein__RunInfo__State state)
{
    if (!remote->reader.options.follow)
        remote->done = TRUE;
    else if (state == PAGEIN__RUN_INFO__STATE__INTERRUPTED)
        pg_reader_connection_tell(&remote->reader, PG_SOURCE_INTERRUPTED,
                                  "the producer of %s is away; waiting for it", remote->name);
    else
        pg_reader_connection_tell(&remote->reader, PG_SOURCE_CONNECTED,
                                  "the producer of %s is back", remote->name);
}

static gboolean note_frame(RemoteSource *remote, const Pagein__Frame *frame, GError **error)
{
    gboolean is_part = frame->body_case == PG_FRAME(CHECKPOINT);
    if (is_within_checkpoint(remote) &&
        !(is_part && frame->checkpoint->batch_count == remote->checkpoint.batch_count))
        return pg_fail(error, PG_ERROR_REFUSED,
                       "the checkpoint that was being read is gone; read the run again");
    if (is_part) {
        remote->checkpoint = *frame->checkpoint;
        remote->checkpoint.body = (ProtobufCBinaryData){0};
        if (!is_within_checkpoint(remote))
            remote->first_batch_count = remote->batch_count = frame->checkpoint->batch_count;
    } else if (frame->body_case == PG_FRAME(BATCH)) {
        remote->batch_count = frame->batch->number;
    } else if (frame->body_case == PG_FRAME(CAUGHT_UP)) {
        note_state(remote, frame->caught_up->state);
    }
    return TRUE;
}

static Pagein__Frame *remote_source_read(void *state, GError **error)
{
    RemoteSource *remote = state;
    if (!remote->header_given) {
        remote->header_given = TRUE;
        return pg_frame_copy(&PG_FRAME_OF(HEADER, header, remote->info->run_info->header));
    }
    while (!remote->done) {
        g_autoptr(Pagein__Frame) frame = receive(remote, error);
        if (frame && (frame->body_case == PG_FRAME(RUN_INFO) || is_repeat(remote, frame)))
            continue;
        if (frame && note_frame(remote, frame, error)) {
            pg_reader_connection_note_progress(&remote->reader);
            return g_steal_pointer(&frame);
        }
        g_prefix_error(error, "cannot read %s: ", remote->name);
        remote->done = TRUE;
    }
    return NULL;
}

static double remote_source_progress(const void *state)
{
    const RemoteSource *remote = state;
    uint64_t stored = remote->info->run_info->batch_count;
    if (remote->batch_count >= stored)
        return 1;
    return (double)(remote->batch_count - remote->first_batch_count) /
           (double)(stored - remote->first_batch_count);
}

static uint64_t remote_source_last_time_ns(const void *state)
{
    return ((const RemoteSource *)state)->info->run_info->last_time_ns;
}

/*
 * This connects a second time. Only the answer to the first request tells that a run is live, and a
 * connection takes only one request.
 */
static gboolean join_live_end(RemoteSource *remote, GError **error)
{
    PgReaderConnection *reader = &remote->reader;
    reader->options.from_time_ns = UINT64_MAX;
    pg_reader_connection_clear(reader);
    reader->connection = pg_connection_open(&reader->target, error);
    return reader->connection && request(reader->connection, remote, error);
}

static gboolean start(RemoteSource *remote, const PgAddress *address,
                      const PgSourceOptions *options, GError **error)
{
    if (!pg_reader_connection_open(&remote->reader, address, options, error) ||
        !request(remote->reader.connection, remote, error) ||
        !(remote->info = receive(remote, error)))
        return FALSE;
    if (remote->info->body_case != PG_FRAME(RUN_INFO) || !remote->info->run_info->header)
        return pg_fail(error, PG_ERROR_DAMAGED, "the collector did not describe the run");
    remote->name = pg_url_new(address, remote->info->run_info->run);
    return !remote->reader.options.join_live ||
           remote->info->run_info->state != PAGEIN__RUN_INFO__STATE__LIVE ||
           join_live_end(remote, error);
}

static PgSource *open_url(const char *url, const PgSourceOptions *options, GError **error)
{
    static const PgSourceKind kind = {remote_source_read, remote_source_progress,
                                      remote_source_free, remote_source_last_time_ns};
    g_autoptr(RemoteSource) remote = g_new0(RemoteSource, 1);
    PgAddress address;
    if (!pg_url_parse(url, &address, &remote->run, error))
        return NULL;
    if (!start(remote, &address, options, error)) {
        g_prefix_error(error, "cannot read %s: ", url);
        return NULL;
    }
    const char *name = remote->name;
    return pg_source_new(name, &kind, g_steal_pointer(&remote), error);
}

PgSource *pg_source_open(const char *name, const PgSourceOptions *options, GError **error)
{
    const PgSourceOptions defaults = {0};
    if (!options)
        options = &defaults;
    return pg_is_url(name) ? open_url(name, options, error)
                           : pg_file_source_open(name, options, error);
}
