#include "lib/producer/uplink.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/thread.h"
#include "lib/net/dial.h"
#include "lib/net/upload.h"
#include "lib/recording/frame.h"

/* The end of a run waits this long for a collector that is away, and for one that is slow. */
#define AWAY_PATIENCE_US (3 * G_TIME_SPAN_SECOND)
#define SLOW_PATIENCE_US (9 * G_TIME_SPAN_SECOND)

/* The user is told of a shorter outage only if it lasts until the end of the run. */
#define QUIET_OUTAGE_US (30 * G_TIME_SPAN_SECOND)

/* A batch, and the spool's position after it. */
typedef struct {
    uint64_t number;
    uint64_t position;
} Milestone;

struct PgUplink {
    PgConnectionTarget target;
    Pagein__Frame *header;
    PgSpool *spool;
    PgUplinkReport report;
    void *report_data;
    GThread *thread;
    int wake_fd;

    /* Only the uplink's thread uses these three fields. */
    Milestone committed;
    guint failure_count;
    gboolean outage_reported;

    GMutex lock;
    GCond changed;
    gint64 progress_us;
    gint64 outage_us; /* the time of the first failure since the last progress, or 0 */
    GError *failure;
    gboolean ended;
};

static void note_progress(PgUplink *uplink, gboolean ended)
{
    if (uplink->outage_reported) {
        g_autofree char *message =
            g_strdup_printf("sending to %s again", uplink->target.address.text);
        uplink->report(message, uplink->report_data);
    }
    uplink->outage_reported = FALSE;
    uplink->failure_count = 0;

    g_mutex_lock(&uplink->lock);
    uplink->progress_us = g_get_monotonic_time();
    uplink->outage_us = 0;
    uplink->ended = ended;
    g_clear_error(&uplink->failure);
    g_cond_signal(&uplink->changed);
    g_mutex_unlock(&uplink->lock);
}

static void note_failure(PgUplink *uplink, const GError *failure)
{
    gint64 now_us = g_get_monotonic_time();
    g_mutex_lock(&uplink->lock);
    if (!uplink->outage_us)
        uplink->outage_us = now_us;
    g_clear_error(&uplink->failure);
    uplink->failure = g_error_copy(failure);
    g_cond_signal(&uplink->changed);
    g_mutex_unlock(&uplink->lock);

    if (!uplink->outage_reported && now_us - uplink->outage_us >= QUIET_OUTAGE_US) {
        g_autofree char *message =
            g_strdup_printf("cannot send to %s: %s; keeping the run on disk, and trying on",
                            uplink->target.address.text, failure->message);
        uplink->report(message, uplink->report_data);
        uplink->outage_reported = TRUE;
    }
}

/* `in_flight` holds the Milestone of each batch that was sent and is not known to be committed. */
static gboolean settle(PgUplink *uplink, PgUpload *upload, GQueue *in_flight, GError **error)
{
    gboolean connected = pg_upload_collect(upload, error);
    gboolean progressed = upload->committed.ended;
    for (Milestone *oldest; (oldest = g_queue_peek_head(in_flight)) &&
                            oldest->number <= upload->committed.batch_count;) {
        uplink->committed = *oldest;
        g_free(g_queue_pop_head(in_flight));
        progressed = TRUE;
    }
    if (progressed) {
        pg_spool_release(uplink->spool, uplink->committed.position);
        note_progress(uplink, upload->committed.ended);
    }
    return connected;
}

static gboolean send_or_wait(PgUplink *uplink, PgUpload *upload, GQueue *in_flight,
                             uint64_t *position, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GBytes) encoded = pg_spool_read(uplink->spool, position, &failure);
    if (failure) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (!encoded) {
        /* If there is nothing to catch up on, connecting has ended the outage. */
        if (uplink->failure_count && in_flight->length == 0 && !upload->end_sent)
            note_progress(uplink, FALSE);
        gboolean connected = pg_connection_wait(upload->connection, uplink->wake_fd, error);
        eventfd_read(uplink->wake_fd, &(eventfd_t){0});
        return connected;
    }
    g_autoptr(Pagein__Frame) frame = pg_frame_decode_bytes(encoded, error);
    if (frame && frame->body_case == PG_FRAME(BATCH)) {
        Milestone sent = {frame->batch->number, *position};
        g_queue_push_tail(in_flight, g_memdup2(&sent, sizeof sent));
    }
    return frame && pg_upload_send(upload, frame, error);
}

/* Uses one connection, until it fails or the run's end is committed. */
static gboolean deliver(PgUplink *uplink, GError **error)
{
    g_auto(PgUpload) upload = {0};
    if (!pg_upload_open(&upload, &uplink->target, uplink->header->header, error))
        return FALSE;
    /*
     * A collector that has less than it acknowledged has lost its store, so it is sent all that the
     * spool still has.
     */
    if (upload.committed.batch_count < uplink->committed.number)
        uplink->committed = (Milestone){.position = pg_spool_start(uplink->spool)};

    uint64_t position = uplink->committed.position;
    GQueue in_flight = G_QUEUE_INIT;
    while (settle(uplink, &upload, &in_flight, error) && !upload.committed.ended &&
           send_or_wait(uplink, &upload, &in_flight, &position, error)) {
    }
    g_queue_clear_full(&in_flight, g_free);
    return upload.committed.ended;
}

static void *work(void *data)
{
    PgUplink *uplink = data;
    for (;;) {
        g_autoptr(GError) failure = NULL;
        if (deliver(uplink, &failure) || g_error_matches(failure, PG_ERROR, PG_ERROR_CANCELLED))
            return NULL;
        note_failure(uplink, failure);
        if (!pg_back_off(uplink->failure_count++, &uplink->target.cancel))
            return NULL;
    }
}

PgUplink *pg_uplink_new(const PgConnectionTarget *target, const Pagein__RunHeader *header,
                        PgSpool *spool, PgUplinkReport report, void *data)
{
    PgUplink *uplink = g_new0(PgUplink, 1);
    uplink->target = *target;
    uplink->header = pg_frame_copy(&PG_FRAME_OF(HEADER, header, (Pagein__RunHeader *)header));
    uplink->spool = spool;
    uplink->report = report;
    uplink->report_data = data;
    g_mutex_init(&uplink->lock);
    g_cond_init(&uplink->changed);
    uplink->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    uplink->target.cancel = (GPollFD){.fd = eventfd(0, EFD_CLOEXEC), .events = G_IO_IN};

    g_autoptr(GError) failure = NULL;
    if (uplink->wake_fd < 0 || uplink->target.cancel.fd < 0)
        pg_fail(&failure, PG_ERROR_IO, "%s", g_strerror(errno));
    else
        uplink->thread = pg_thread_new("uplink", work, uplink, &failure);
    if (failure)
        note_failure(uplink, failure);
    return uplink;
}

void pg_uplink_wake(PgUplink *uplink)
{
    eventfd_write(uplink->wake_fd, 1);
}

gboolean pg_uplink_is_away(PgUplink *uplink)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&uplink->lock);
    return uplink->failure != NULL;
}

static void wait_for_end(PgUplink *uplink)
{
    gint64 asked_us = g_get_monotonic_time();
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&uplink->lock);
    while (!uplink->ended) {
        gint64 deadline_us = MAX(asked_us, uplink->progress_us) + SLOW_PATIENCE_US;
        if (uplink->failure && !g_error_matches(uplink->failure, PG_ERROR, PG_ERROR_NETWORK))
            return; /* Waiting mends only a network failure, and not one such as a refused key. */
        if (uplink->failure)
            deadline_us = MIN(deadline_us, MAX(asked_us, uplink->outage_us) + AWAY_PATIENCE_US);
        if (g_get_monotonic_time() >= deadline_us)
            return;
        g_cond_wait_until(&uplink->changed, &uplink->lock, deadline_us);
    }
}

gboolean pg_uplink_finish(PgUplink *uplink, GError **error)
{
    if (uplink->thread) {
        wait_for_end(uplink);
        eventfd_write(uplink->target.cancel.fd, 1);
        g_thread_join(uplink->thread);
    }
    gboolean ended = uplink->ended;
    if (!ended && uplink->failure)
        g_propagate_error(error, g_steal_pointer(&uplink->failure));
    else if (!ended)
        pg_fail(error, PG_ERROR_NETWORK, "it does not answer");

    g_clear_error(&uplink->failure);
    close(uplink->wake_fd);
    close(uplink->target.cancel.fd);
    pg_frame_free(uplink->header);
    g_cond_clear(&uplink->changed);
    g_mutex_clear(&uplink->lock);
    g_free(uplink);
    return ended;
}
