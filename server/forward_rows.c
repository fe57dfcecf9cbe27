#include "forward_rows.h"

#include "forward_events.h"
#include "stream/bytes.h"
#include "stream/clickhouse/binary.h"
#include "stream/thread.h"

#define FULL_BYTES (64u << 20)
#define FULL_EVENTS (1u << 22)
#define PIECE_EVENTS (1u << 18)
#define NS_PER_SECOND UINT64_C(1000000000)
#define SECONDS_PER_DAY 86400

typedef struct {
    Counts counts;
    uint32_t minute;
    GString *names; /* encoded */
} Tally;

struct Rows {
    Ticket ticket;
    /* Of forwarding, so that an insert lies in one partition whatever hosts' clocks say. */
    uint16_t day;
    GString *runs;
    GString *counts;
    EventRows *events;
    uint64_t event_count;

    PgClickhouse *server;
    GThread *sender; /* has `piece` and `server` to itself while it runs */
    EventRows *piece;
    GError *failure;

    /* The present run's. */
    const Pagein__RunHeader *header;
    uint64_t copy;
    GString *origin; /* its host and label, encoded */
    GHashTable *tallies;
    size_t tally_bytes;
};

static guint tally_hash(const void *data)
{
    const Tally *tally = data;
    return tally->counts.site + tally->minute;
}

static gboolean tally_equal(const void *one, const void *other)
{
    const Tally *a = one;
    const Tally *b = other;
    return a->minute == b->minute && g_string_equal(a->names, b->names);
}

static void tally_free(void *data)
{
    g_string_free(((Tally *)data)->names, TRUE);
    g_free(data);
}

Rows *rows_new(void)
{
    Rows *rows = g_new0(Rows, 1);
    *rows = (Rows){.runs = g_string_new(NULL),
                   .counts = g_string_new(NULL),
                   .events = event_rows_new(),
                   .piece = event_rows_new(),
                   .origin = g_string_new(NULL),
                   .tallies = g_hash_table_new_full(tally_hash, tally_equal, tally_free, NULL)};
    return rows;
}

void rows_start(Rows *rows, const Ticket *ticket, PgClickhouse *server)
{
    rows->ticket = *ticket;
    rows->server = server;
    rows->day = store_now_s() / SECONDS_PER_DAY;
    rows->event_count = 0;
    g_string_truncate(rows->runs, 0);
    g_string_truncate(rows->counts, 0);
    event_rows_clear(rows->events);
}

static gboolean send_events(Rows *rows, EventRows *events, GError **error)
{
    return pg_clickhouse_insert(rows->server, "events", "Native",
                                event_rows_encode(events, rows->day, rows->ticket.insert_id),
                                error);
}

/* Returns its GError. */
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
    g_string_free(rows->counts, TRUE);
    event_rows_free(rows->events);
    event_rows_free(rows->piece);
    g_string_free(rows->origin, TRUE);
    g_hash_table_unref(rows->tallies);
    g_free(rows);
}

gboolean rows_are_full(const Rows *rows)
{
    return rows->failure || rows->event_count >= FULL_EVENTS ||
           rows->runs->len + rows->counts->len + rows->tally_bytes >= FULL_BYTES;
}

void rows_begin_run(Rows *rows, const Pagein__RunHeader *header, uint64_t copy)
{
    g_autofree char *host = pg_bytes_dup(header->host);
    g_autofree char *label = pg_bytes_dup(header->label);
    rows->header = header;
    rows->copy = copy;
    event_rows_begin_run(rows->events, copy);
    pg_binary_put_text(g_string_truncate(rows->origin, 0), host);
    pg_binary_put_text(rows->origin, label);
}

static uint64_t wall_ns(const Rows *rows, uint64_t time_ns)
{
    return time_ns - rows->header->start_time_ns + rows->header->start_wall_ns;
}

uint32_t rows_minute(const Rows *rows, uint64_t time_ns)
{
    return MIN(wall_ns(rows, time_ns) / (60 * NS_PER_SECOND), UINT32_MAX / 60);
}

/* FNV-1a. */
static uint64_t hash_of(const GString *bytes)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < bytes->len; i++)
        hash = (hash ^ (guchar)bytes->str[i]) * UINT64_C(0x100000001b3);
    return hash;
}

Counts *rows_counts(Rows *rows, uint32_t minute, const Site *site)
{
    g_autoptr(GString) names = g_string_new(NULL);
    pg_binary_put_text(names, site->program);
    pg_binary_put_text(names, site->file);
    pg_binary_put_text(names, site->function);
    pg_binary_put_text(names, site->object);
    Tally wanted = {{.site = hash_of(names)}, minute, names};
    Tally *tally = g_hash_table_lookup(rows->tallies, &wanted);
    if (!tally) {
        rows->tally_bytes += sizeof wanted + rows->origin->len + names->len;
        wanted.names = g_steal_pointer(&names);
        tally = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(rows->tallies, tally);
    }
    return &tally->counts;
}

void rows_add_event(Rows *rows, const PgItem *item, uint64_t number, uint32_t pid, uint64_t site)
{
    const PgEvent *event = &item->event;
    if (event_rows_count(rows->events) == PIECE_EVENTS)
        hand_over_piece(rows);
    rows->event_count++;
    *event_rows_add(rows->events) = (EventRow){.number = number,
                                               .time_ns = wall_ns(rows, item->time_ns),
                                               .site = site,
                                               .address = event->address,
                                               .ip = event->ip,
                                               .latency_ns = event->latency_ns,
                                               .pid = pid,
                                               .tid = event->tid,
                                               .pages = event->extra_pages + 1,
                                               .kind = item->kind,
                                               .access = event->access};
}

static void put_tally(void *key, void *value G_GNUC_UNUSED, void *data)
{
    const Tally *tally = key;
    const Counts *counts = &tally->counts;
    Rows *rows = data;
    PG_BINARY_PUT(rows->counts, uint16_t, rows->day);
    PG_BINARY_PUT(rows->counts, uint64_t, rows->ticket.insert_id);
    PG_BINARY_PUT(rows->counts, uint64_t, rows->copy);
    PG_BINARY_PUT(rows->counts, uint32_t, tally->minute * 60);
    PG_BINARY_PUT(rows->counts, uint64_t, counts->site);
    g_string_append_len(rows->counts, rows->origin->str, rows->origin->len);
    g_string_append_len(rows->counts, tally->names->str, tally->names->len);
    const uint64_t numbers[] = {counts->touches,    counts->minor_faults, counts->major_faults,
                                counts->latency_ns, counts->swap_ins,     counts->swap_outs,
                                counts->lost};
    g_string_append_len(rows->counts, (const char *)numbers, sizeof numbers);
}

void rows_end_run(Rows *rows, const Run *run, const Progress *progress, const char *source)
{
    g_hash_table_foreach(rows->tallies, put_tally, rows);
    g_hash_table_remove_all(rows->tallies);
    rows->tally_bytes = 0;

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
           pg_clickhouse_insert(rows->server, "counts", "RowBinary", rows->counts, error) &&
           send_events(rows, rows->events, error);
}

gboolean rows_void(uint64_t insert_id, PgClickhouse *server, GError **error)
{
    g_autoptr(GString) row = g_string_new(NULL);
    PG_BINARY_PUT(row, uint64_t, insert_id);
    return pg_clickhouse_insert(server, "voided", "RowBinary", row, error);
}
