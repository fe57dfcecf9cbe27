#include "server/forward/forwarder.h"

#include <inttypes.h>

#include "server/forward/shards.h"
#include "server/forward/sweep.h"

#define RETRY_US (G_TIME_SPAN_SECOND / 2)

typedef enum {
    TICKET_UNREAD,   /* an earlier start of the collector may have used the ticket */
    TICKET_DOUBTFUL, /* its insert failed */
    TICKET_FRESH,
    TICKET_SETTLED, /* its insert is acknowledged or void, which the store has yet to learn */
} TicketState;

struct Forwarder {
    Job job;
    Server *server;
    Worker *worker;
    gboolean working;
    atomic_bool stopping;
    gint64 next_us;

    /* The fields below belong to the job while it is under way. */
    Shards *shards;
    Sweep *sweep;
    Rows *rows; /* NULL unless there is a backlog */
    TicketState state;
    Ticket ticket;
    Ticket next_ticket;
    GArray *progress; /* Progress, once the ticket is settled */
    uint64_t event_count;
    gboolean more;
};

/* Rows from after this store's ticket can only mean that the store was put back from a backup. */
static gboolean adopt_progress(Forwarder *forwarder, Database *database, PgClickhouse *server,
                               const Ticket *ticket, gboolean *is_restored, GError **error)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT copy, max(batch_count), max(event_count), max(sequence) FROM {db}.runs"
        " WHERE store = %" PRIu64 " AND sequence >= %" PRIu64 " GROUP BY copy",
        ticket->store, ticket->sequence);
    g_autoptr(GPtrArray) rows = pg_clickhouse_select(server, sql, 4, error);
    if (!rows)
        return FALSE;
    database_begin(database);
    for (guint i = 0; i < rows->len; i++) {
        Progress progress = forward_progress_find(database, pg_clickhouse_number(rows, i, 0));
        progress.batch_count = pg_clickhouse_number(rows, i, 1);
        progress.event_count = pg_clickhouse_number(rows, i, 2);
        g_array_append_val(forwarder->progress, progress);
        uint64_t sequence = pg_clickhouse_number(rows, i, 3);
        *is_restored |= sequence > ticket->sequence;
        forwarder->ticket.sequence = MAX(forwarder->ticket.sequence, sequence);
    }
    return database_end(database, error);
}

static void read_ticket(Forwarder *forwarder, Database *database, const GPtrArray *servers)
{
    database_begin(database);
    Ticket ticket = forwarder->ticket = forward_progress_ticket(database);
    if (!database_end(database, &forwarder->job.error))
        return;
    gboolean is_restored = FALSE;
    for (guint i = 0; i < servers->len; i++) {
        g_autoptr(GError) error = NULL;
        if (!adopt_progress(forwarder, database, servers->pdata[i], &ticket, &is_restored,
                            &error)) {
            shards_note(forwarder->shards, servers->pdata[i], error);
            return;
        }
    }
    if (is_restored)
        pg_say("ClickHouse is ahead of this store, as after a backup is put back; forwarding goes "
               "on from what ClickHouse has");
    forwarder->state = is_restored ? TICKET_SETTLED : TICKET_DOUBTFUL;
}

static void void_ticket(Forwarder *forwarder, PgClickhouse *server)
{
    g_autoptr(GError) error = NULL;
    if (rows_void(forwarder->ticket.insert_id, server, &error))
        forwarder->state = TICKET_SETTLED;
    else
        shards_note(forwarder->shards, server, error);
}

static void use_ticket(Forwarder *forwarder, Database *database, PgClickhouse *server)
{
    if (!forwarder->rows)
        forwarder->rows = rows_new();
    Rows *rows = forwarder->rows;
    rows_start(rows, &forwarder->ticket, server);
    forwarder->more = sweep_fill(forwarder->sweep, database, rows, forwarder->progress);
    if (forwarder->stopping)
        return;
    g_autoptr(GError) error = NULL;
    if (forwarder->progress->len)
        forwarder->state = rows_send(rows, &error) ? TICKET_SETTLED : TICKET_DOUBTFUL;
    forwarder->event_count = error ? 0 : rows_event_count(rows);
    forwarder->more |= error != NULL;
    shards_note(forwarder->shards, server, error);
    if (!forwarder->more)
        g_clear_pointer(&forwarder->rows, rows_free);
}

static void step_work(Job *job, Database *database)
{
    Forwarder *forwarder = (Forwarder *)job;
    g_array_set_size(forwarder->progress, 0);
    forwarder->event_count = 0;
    forwarder->more = TRUE;
    g_autoptr(GPtrArray) servers = shards_ready(forwarder->shards);
    if (!servers->len)
        return;
    if (forwarder->state == TICKET_UNREAD)
        read_ticket(forwarder, database, servers);
    else if (forwarder->state == TICKET_DOUBTFUL)
        void_ticket(forwarder, servers->pdata[0]);
    else
        use_ticket(forwarder, database, servers->pdata[0]);
}

static void commit_work(Job *job, Database *database)
{
    Forwarder *forwarder = (Forwarder *)job;
    forwarder->next_ticket =
        forward_progress_commit(database, forwarder->progress, forwarder->ticket.sequence + 1);
}

static void start_job(Forwarder *forwarder);

static void job_done(Job *job)
{
    Forwarder *forwarder = (Forwarder *)job;
    Server *server = forwarder->server;
    g_autoptr(GError) error = g_steal_pointer(&job->error);
    if (error) {
        server_log(server, "cannot forward: %s", error->message);
    } else if (job->work == commit_work) {
        forwarder->ticket = forwarder->next_ticket;
        forwarder->state = TICKET_FRESH;
        server->totals.forwarded_events += forwarder->event_count;
    }
    server->shards_up = shards_up_count(forwarder->shards);
    server->totals.forward_failures = shards_failure_count(forwarder->shards);

    forwarder->working = FALSE;
    gint64 interval_us = MIN(server->settings.forward.interval_s, INT32_MAX) * G_TIME_SPAN_SECOND;
    if (error || !server->shards_up)
        forwarder->next_us = g_get_monotonic_time() + RETRY_US;
    else if (forwarder->state == TICKET_SETTLED || forwarder->more)
        start_job(forwarder);
    else
        forwarder->next_us = g_get_monotonic_time() + interval_us;
}

static void start_job(Forwarder *forwarder)
{
    gboolean commits = forwarder->state == TICKET_SETTLED;
    if (forwarder->stopping)
        return;
    forwarder->working = TRUE;
    forwarder->job = (Job){.work = commits ? commit_work : step_work, .done = job_done};
    worker_submit(commits ? forwarder->server->writer : forwarder->worker, &forwarder->job);
}

void forwarder_tick(Forwarder *forwarder)
{
    if (!forwarder->working && g_get_monotonic_time() >= forwarder->next_us)
        start_job(forwarder);
}

Forwarder *forwarder_new(Server *server, const PgAddress *address, GError **error)
{
    Worker *worker = worker_new(WORKER_BACKGROUND, server->base, server->store_path, error);
    if (!worker)
        return NULL;
    Forwarder *forwarder = g_new0(Forwarder, 1);
    forwarder->server = server;
    forwarder->worker = worker;
    forwarder->shards = shards_new(&server->settings.forward, &forwarder->stopping);
    forwarder->sweep = sweep_new(address, &forwarder->stopping);
    forwarder->progress = g_array_new(FALSE, FALSE, sizeof(Progress));
    return forwarder;
}

void forwarder_stop(Forwarder *forwarder)
{
    forwarder->stopping = TRUE;
    worker_free(forwarder->worker);
}

void forwarder_free(Forwarder *forwarder)
{
    g_array_unref(forwarder->progress);
    g_clear_pointer(&forwarder->rows, rows_free);
    sweep_free(forwarder->sweep);
    shards_free(forwarder->shards);
    g_free(forwarder);
}
