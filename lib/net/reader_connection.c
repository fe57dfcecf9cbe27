#include "lib/net/reader_connection.h"

#include "lib/base/error.h"
#include "lib/net/dial.h"

#define PATIENCE_US (5 * G_TIME_SPAN_SECOND)

gboolean pg_reader_connection_open(PgReaderConnection *reader, const PgAddress *address,
                                   const PgSourceOptions *options, GError **error)
{
    *reader = (PgReaderConnection){.target = pg_connection_target(address, PG_MAY_READ, options)};
    if (options)
        reader->options = *options;
    reader->options.key_file = NULL;
    reader->options.cancel = NULL;
    reader->connection = pg_connection_open(&reader->target, error);
    return reader->connection != NULL;
}

void pg_reader_connection_clear(PgReaderConnection *reader)
{
    g_clear_pointer(&reader->connection, pg_connection_free);
}

void pg_reader_connection_tell(PgReaderConnection *reader, PgSourceState state, const char *format,
                               ...)
{
    if (state == reader->state)
        return;
    reader->state = state;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (reader->options.on_state)
        reader->options.on_state(state, message, reader->options.on_state_data);
    else
        pg_say("%s", message);
}

void pg_reader_connection_note_progress(PgReaderConnection *reader)
{
    reader->failure_count = 0;
}

gboolean pg_reader_connection_recover(PgReaderConnection *reader, GError *failure,
                                      PgReaderRequest request, void *data, GError **error)
{
    const char *host = reader->target.address.text;
    if (!reader->failure_count)
        reader->outage_us = g_get_monotonic_time();
    gint64 deadline_us = reader->options.follow ? G_MAXINT64 : reader->outage_us + PATIENCE_US;
    while (g_error_matches(failure, PG_ERROR, PG_ERROR_NETWORK) &&
           g_get_monotonic_time() < deadline_us) {
        pg_reader_connection_tell(reader, PG_SOURCE_RECONNECTING,
                                  "lost the collector at %s: %s; trying again", host,
                                  failure->message);
        g_clear_error(&failure);
        pg_reader_connection_clear(reader);
        if (!pg_back_off(reader->failure_count++, &reader->target.cancel))
            return pg_fail(error, PG_ERROR_CANCELLED, "the wait was cancelled");
        reader->connection = pg_connection_open(&reader->target, &failure);
        if (reader->connection && request(reader->connection, data, &failure)) {
            pg_reader_connection_tell(reader, PG_SOURCE_CONNECTED, "connected to %s again", host);
            return TRUE;
        }
    }
    pg_reader_connection_clear(reader);
    g_propagate_error(error, failure);
    return FALSE;
}
