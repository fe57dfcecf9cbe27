#include "server/forward/rows.h"

#include "lib/base/printable.h"
#include "lib/base/thread.h"
#include "lib/clickhouse/binary.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"
#include "server/forward/events.h"

#define FULL_BYTES (64u << 20)
#define FULL_EVENTS (1u << 22)
#define PIECE_EVENTS (1u << 18)
#define NS_PER_SECOND UINT64_C(1000000000)
#define SECONDS_PER_DAY 86400

struct Rows {
    Ticket ticket;
    /*
     * This is the day of forwarding, not that of the events, so that an insert lies in one
     * partition whatever the hosts' clocks say.
     */
    uint16_t day;
    GString *runs;
    CountRows *counts;
    EventRows *events;
    EventRows *light_events; /* These are few, so they are sent in one piece. */
    uint64_t event_count;

    PgClickhouse *server;
    GThread *sender; /* has `piece` and `server` to itself while it runs */
    EventRows *piece;
    GError *failure;

    /* These fields belong to the run whose rows are being added. */
    const Pagein__RunHeader *header;
    uint64_t copy;
    GString *origin; /* the run's host and label, encoded */
};

Rows *rows_new(void)
{
    Rows *rows = g_new0(Rows, 1);
    *rows = (Rows){.runs = g_string_new(NULL),
                   .counts = count_rows_new(),
                   .events = event_rows_new(FALSE),
                   .light_events = event_rows_new(TRUE),
                   .piece = event_rows_new(FALSE),
                   .origin = g_string_new(NULL)};
    return rows;
}

void rows_start(Rows *rows, const Ticket *ticket, PgClickhouse *server)
{
    rows->ticket = *ticket;
    rows->server = server;
    rows->day = store_now_s() / SECONDS_PER_DAY;
    rows->event_count = 0;
    g_string_truncate(rows->runs, 0);
    count_rows_start(rows->counts, rows->day, ticket->insert_id);
    event_rows_clear(rows->events);
    event_rows_clear(rows->light_events);
}

static gboolean send_events(Rows *rows, EventRows *events, GError **error)
{
    return pg_clickhouse_insert(
        rows->server, events == rows->light_events ? "light_events" : "events", "Native",
        event_rows_encode(events, rows->day, rows->ticket.insert_id), error);
}

/* Sends the piece of events. Returns a new GError on failure, and otherwise NULL. */
static void *send_piece(void *data)
{
    Rows *rows = data;
    GError *error = NULL;
    send_events(rows, rows->piece, &error);
    return error;
}

static void wait_for_piece(Rows *rows)
{
    if (rows->sender)
        rows->failure = g_thread_join(g_steal_pointer(&rows->sender));
}

/* The server works on one piece of the events while the next is made. */
static void hand_over_piece(Rows *rows)
{
    wait_for_piece(rows);
    EventRows *full = rows->events;
    rows->events = rows->piece;
    rows->piece = full;
    event_rows_clear(rows->events);
    event_rows_begin_run(rows->events, rows->copy);
    if (!rows->failure && !(rows->sender = pg_thread_new("insert", send_piece, rows, NULL)))
        rows->failure = send_piece(rows);
}

void rows_free(Rows *rows)
{
    wait_for_piece(rows);
    g_clear_error(&rows->failure);
    g_string_free(rows->runs, TRUE);
    count_rows_free(rows->counts);
    event_rows_free(rows->events);
    event_rows_free(rows->light_events);
    event_rows_free(rows->piece);
    g_string_free(rows->origin, TRUE);
    g_free(rows);
}

gboolean rows_are_full(const Rows *rows)
{
    return rows->failure || rows->event_count >= FULL_EVENTS ||
           event_rows_count(rows->light_events) >= PIECE_EVENTS ||
           rows->runs->len + count_rows_bytes(rows->counts) >= FULL_BYTES;
}

static EventRows *events_of_run(const Rows *rows)
{
    return pg_run_is_counted(rows->header) ? rows->light_events : rows->events;
}

void rows_begin_run(Rows *rows, const Pagein__RunHeader *header, uint64_t copy)
{
    g_autofree char *host = pg_bytes_dup(header->host);
    g_autofree char *label = pg_bytes_dup(header->label);
    rows->header = header;
    rows->copy = copy;
    event_rows_begin_run(events_of_run(rows), copy);
    pg_binary_put_text(g_string_truncate(rows->origin, 0), host);
    pg_binary_put_text(rows->origin, label);
    count_rows_begin_run(rows->counts, copy, rows->origin);
}

static uint64_t wall_ns(const Rows *rows, uint64_t time_ns)
{
    return time_ns - rows->header->start_time_ns + rows->header->start_wall_ns;
}

Site *rows_site(Rows *rows, const SiteNames *names)
{
    return count_rows_site(rows->counts, names);
}

Counts *rows_counts(Rows *rows, Site *site, uint64_t time_ns)
{
    return count_rows_at(rows->counts, site, wall_ns(rows, time_ns));
}

void rows_add_event(Rows *rows, const PgItem *item, uint64_t number, uint32_t pid, uint64_t site)
{
    const PgEvent *event = &item->event;
    if (event_rows_count(rows->events) == PIECE_EVENTS)
        hand_over_piece(rows);
    rows->event_count++;
    *event_rows_add(events_of_run(rows)) = (EventRow){.number = number,
                                                      .time_ns = wall_ns(rows, item->time_ns),
                                                      .site = site,
                                                      .address = event->address,
                                                      .ip = event->ip,
                                                      .latency_ns = event->latency_ns,
                                                      .pid = pid,
                                                      .tid = event->tid,
                                                      .count = pg_event_count(item),
                                                      .pages = event->extra_pages + 1,
                                                      .kind = item->kind,
                                                      .access = event->access};
}

void rows_end_run(Rows *rows, const Run *run, const Progress *progress, const char *source)
{
    count_rows_end_run(rows->counts);
    const Pagein__RunHeader *header = rows->header;
    g_auto(GStrv) words = pg_bytes_dup_all(header->command, header->n_command);
    g_autofree char *command = pg_printable_command((const char *const *)words);
    PG_BINARY_PUT(rows->runs, uint16_t, rows->day);
    PG_BINARY_PUT(rows->runs, uint64_t, rows->copy);
    g_string_append_len(rows->runs, (const char *)&run->id, sizeof run->id);
    PG_BINARY_PUT(rows->runs, uint64_t, rows->ticket.store);
    PG_BINARY_PUT(rows->runs, uint64_t, rows->ticket.sequence);
    PG_BINARY_PUT(rows->runs, uint64_t, progress->batch_count);
    PG_BINARY_PUT(rows->runs, uint64_t, progress->event_count);
    PG_BINARY_PUT(rows->runs, uint32_t, MIN(header->start_wall_ns / NS_PER_SECOND, UINT32_MAX));
    pg_binary_put_text(rows->runs, source);
    g_string_append_len(rows->runs, rows->origin->str, rows->origin->len);
    pg_binary_put_text(rows->runs, command);
}

uint64_t rows_event_count(const Rows *rows)
{
    return rows->event_count;
}

gboolean rows_send(Rows *rows, GError **error)
{
    wait_for_piece(rows);
    if (rows->failure) {
        g_propagate_error(error, g_steal_pointer(&rows->failure));
        return FALSE;
    }
    /* Runs go before counts, so that a query knows the run of each count that it sees. */
    return pg_clickhouse_insert(rows->server, "runs", "RowBinary", rows->runs, error) &&
           pg_clickhouse_insert(rows->server, "counts", "RowBinary",
                                count_rows_encoded(rows->counts), error) &&
           send_events(rows, rows->events, error) && send_events(rows, rows->light_events, error);
}

gboolean rows_void(uint64_t insert_id, PgClickhouse *server, GError **error)
{
    g_autoptr(GString) row = g_string_new(NULL);
    PG_BINARY_PUT(row, uint64_t, insert_id);
    return pg_clickhouse_insert(server, "voided", "RowBinary", row, error);
}
