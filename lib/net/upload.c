#include "lib/net/upload.h"

#include "lib/recording/frame.h"
#include "lib/recording/item.h"

static void take_ack(PgUpload *upload, const Pagein__Ack *ack)
{
    upload->committed.run = ack->run;
    upload->committed.batch_count = ack->batch_count;
    upload->committed.ended = ack->ended;
    upload->committed.missing_event_count = ack->missing_event_count;
}

gboolean pg_upload_open(PgUpload *upload, const PgConnectionTarget *target,
                        const Pagein__RunHeader *header, GError **error)
{
    PgConnectionTarget able = *target;
    able.required_facts = header->required_facts;
    *upload =
        (PgUpload){.connection = pg_connection_open(&able, error), .committed = PAGEIN__ACK__INIT};
    Pagein__Frame opening = PG_FRAME_OF(HEADER, header, (Pagein__RunHeader *)header);
    if (!upload->connection || !pg_connection_send(upload->connection, &opening, error))
        return FALSE;
    g_autoptr(Pagein__Frame) answer =
        pg_connection_expect(upload->connection, PG_FRAME(ACK), error);
    if (!answer)
        return FALSE;
    take_ack(upload, answer->ack);
    upload->sent_batch_count = answer->ack->batch_count;
    return TRUE;
}

void pg_upload_clear(PgUpload *upload)
{
    g_clear_pointer(&upload->connection, pg_connection_free);
}

gboolean pg_upload_send(PgUpload *upload, const Pagein__Frame *frame, GError **error)
{
    gboolean is_batch = frame->body_case == PG_FRAME(BATCH);
    if (upload->committed.ended || (is_batch && frame->batch->number <= upload->sent_batch_count))
        return TRUE;
    uint64_t before = is_batch ? frame->batch->number - 1 : frame->end->batch_count;
    if (before > upload->sent_batch_count) {
        Pagein__Gap gap = PAGEIN__GAP__INIT;
        upload->missing_batch_count += before - upload->sent_batch_count;
        if (!pg_connection_send(upload->connection, &PG_FRAME_OF(GAP, gap, &gap), error))
            return FALSE;
    }
    upload->sent_batch_count = before + is_batch;
    upload->end_sent = !is_batch;
    return pg_connection_send(upload->connection, frame, error);
}

gboolean pg_upload_collect(PgUpload *upload, GError **error)
{
    for (;;) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(Pagein__Frame) frame =
            upload->committed.ended ? NULL
                                    : pg_connection_try_receive(upload->connection, &failure);
        if (failure) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        if (!frame)
            return TRUE;
        if (frame->body_case == PG_FRAME(ACK))
            take_ack(upload, frame->ack);
    }
}

gboolean pg_upload_await(PgUpload *upload, GError **error)
{
    while (!upload->committed.ended &&
           (upload->end_sent || upload->committed.batch_count < upload->sent_batch_count)) {
        g_autoptr(Pagein__Frame) frame =
            pg_connection_expect(upload->connection, PG_FRAME(ACK), error);
        if (!frame)
            return FALSE;
        take_ack(upload, frame->ack);
    }
    return TRUE;
}
