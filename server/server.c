#include "server/server.h"

void server_log(Server *server, const char *format, ...)
{
    gint64 now_us = g_get_monotonic_time();
    if (now_us >= server->log_window_us) {
        server->log_window_us = now_us + G_TIME_SPAN_MINUTE;
        server->log_count = 0;
    }
    if (server->log_count == LOG_LINES_PER_MINUTE)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    guint hash = g_str_hash(message);
    for (guint i = 0; i < server->log_count; i++)
        if (server->log_hashes[i] == hash)
            return;
    server->log_hashes[server->log_count++] = hash;
    pg_say("%s%s", message,
           server->log_count == LOG_LINES_PER_MINUTE ? " (no more such lines for a minute)" : "");
}

void server_note_write(Server *server, const GError *error)
{
    if (!error && server->store_failure) {
        pg_say("the store can be written again");
        g_clear_pointer(&server->store_failure, g_free);
    } else if (error && !server->store_failure && refusal_cause(error) == CAUSE(STORE)) {
        pg_say("%s (%s); producers keep their runs until it can", error->message,
               server->store_path);
        server->store_failure = g_strdup(error->message);
    }
}
