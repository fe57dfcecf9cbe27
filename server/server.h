/* What the parts of the collector share. All of it belongs to the event loop's thread. */
#pragma once

#include "lib/clickhouse/client.h"
#include "server/forward/progress.h"
#include "server/net/gate.h"
#include "server/net/hub.h"
#include "server/refusal.h"
#include "server/store/folder.h"
#include "server/worker.h"

#define LOG_LINES_PER_MINUTE 20

typedef struct {
    GStrv urls; /* NULL if nothing is forwarded */
    PgClickhouseOptions connection;
    uint64_t interval_s;
    uint64_t max_age_s;
} ForwardSettings;

typedef struct {
    uint64_t max_age_s;      /* 0: no limit */
    uint64_t max_size_bytes; /* 0: no limit */
    guint max_connections;
    ForwardSettings forward;
} Settings;

/* What the collector has counted since it started. */
typedef struct {
    uint64_t connections;
    uint64_t batches;
    uint64_t events;
    uint64_t lost_events;
    uint64_t bytes;
    uint64_t checkpoints;
    uint64_t checkpoint_failures;
    uint64_t expired_runs;
    uint64_t forwarded_events;
    uint64_t forward_failures;
    uint64_t dropped_events; /* events that retention dropped before they were forwarded */
    uint64_t refusals[CAUSE_COUNT];
} Totals;

typedef struct {
    Settings settings;
    struct event_base *base;
    Gate *gate;
    Hub *hub;
    Folder *folder;
    char *store_path;
    Worker *writer;
    Worker *reader;
    struct Checkpointer *checkpointer;
    struct Janitor *janitor;
    gboolean stopping; /* no more jobs may be submitted */

    GQueue strangers; /* Connection, not yet admitted, oldest first */
    GQueue clients;   /* Connection, once admitted */
    GQueue held;      /* Connection, paused until there are fewer uncommitted bytes */
    size_t uncommitted_bytes;
    size_t partial_bytes; /* promised to large frames that are still arriving */

    char *store_failure; /* NULL while writing works */
    Totals totals;
    Lag lag;
    guint shards_up;
    gint64 log_window_us;
    guint log_count;
    guint log_hashes[LOG_LINES_PER_MINUTE]; /* the hashes of this minute's lines */
} Server;

/*
 * Prints a line, unless the same line or LOG_LINES_PER_MINUTE others have been printed in this
 * minute. The limits are there because clients with no key can cause some of the lines.
 */
void server_log(Server *server, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Keeps track of whether the store can be written, from the outcome of a job that wrote. */
void server_note_write(Server *server, const GError *error);
