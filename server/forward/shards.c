#include "server/forward/shards.h"

#include "lib/clickhouse/schema.h"

#define REQUEST_TIMEOUT_S 60
#define FIRST_PAUSE_US (G_TIME_SPAN_SECOND / 2)
#define LONGEST_PAUSE_US (30 * G_TIME_SPAN_SECOND)
#define EXPIRY_INTERVAL_US G_TIME_SPAN_HOUR

/*
 * A failed server's pause is at least this many times as long as its failure took, so that the
 * other servers get most of the time.
 */
#define PAUSE_PER_WAIT 4

typedef struct {
    const char *url;
    PgClickhouse *server; /* NULL until its tables are checked, and after a failure */
    char *failure;        /* the latest failure that was printed, or NULL */
    gint64 pause_us;
    gint64 retry_us;
    gint64 expiry_us;
} Shard;

struct Shards {
    const ForwardSettings *settings;
    PgClickhouseOptions options;
    guint count;
    guint turn;
    gint64 start_us; /* when the request under way began */
    uint64_t failure_count;
    Shard all[];
};

Shards *shards_new(const ForwardSettings *settings, const atomic_bool *cancelled)
{
    guint count = g_strv_length(settings->urls);
    Shards *shards = g_malloc0(sizeof(Shards) + count * sizeof(Shard));
    shards->settings = settings;
    shards->options = settings->connection;
    shards->options.timeout_s = REQUEST_TIMEOUT_S;
    shards->options.cancelled = cancelled;
    shards->count = count;
    shards->turn = g_random_int_range(0, count);
    for (guint i = 0; i < count; i++)
        shards->all[i].url = settings->urls[i];
    return shards;
}

void shards_free(Shards *shards)
{
    for (guint i = 0; i < shards->count; i++) {
        g_clear_pointer(&shards->all[i].server, pg_clickhouse_free);
        g_free(shards->all[i].failure);
    }
    g_free(shards);
}

static void note_failure(Shards *shards, Shard *shard, const GError *error)
{
    g_clear_pointer(&shard->server, pg_clickhouse_free);
    if (*shards->options.cancelled)
        return;
    gint64 now_us = g_get_monotonic_time();
    shards->failure_count++;
    shard->pause_us = CLAMP(2 * shard->pause_us, FIRST_PAUSE_US, LONGEST_PAUSE_US);
    shard->retry_us =
        now_us +
        MAX(shard->pause_us, shards->count > 1 ? PAUSE_PER_WAIT * (now_us - shards->start_us) : 0);
    if (g_strcmp0(shard->failure, error->message) != 0)
        pg_say("cannot forward: %s (ingest goes on, and forwarding will be tried again)",
               error->message);
    g_free(shard->failure);
    shard->failure = g_strdup(error->message);
}

/* The credentials are read each time, so that correcting them takes no restart. */
static void reconnect(Shards *shards, Shard *shard)
{
    g_autoptr(GError) error = NULL;
    shards->start_us = g_get_monotonic_time();
    shard->expiry_us = 0;
    shard->server = pg_clickhouse_new(shard->url, &shards->options, &error);
    if (!shard->server || !pg_clickhouse_create_tables(shard->server, shards->count > 1, &error))
        note_failure(shards, shard, error);
}

static void expire(Shards *shards, Shard *shard)
{
    g_autoptr(GError) error = NULL;
    shard->expiry_us = g_get_monotonic_time() + EXPIRY_INTERVAL_US;
    if (!pg_clickhouse_expire(shard->server, shards->settings->max_age_s, &error) &&
        !*shards->options.cancelled)
        pg_say("cannot apply --clickhouse-max-age: %s", error->message);
}

GPtrArray *shards_ready(Shards *shards)
{
    GPtrArray *ready = g_ptr_array_new();
    for (guint i = 0; i < shards->count; i++) {
        Shard *shard = &shards->all[(shards->turn + i) % shards->count];
        if (!shard->server && g_get_monotonic_time() >= shard->retry_us)
            reconnect(shards, shard);
        if (shard->server && g_get_monotonic_time() >= shard->expiry_us)
            expire(shards, shard);
        if (shard->server)
            g_ptr_array_add(ready, shard->server);
    }
    shards->start_us = g_get_monotonic_time();
    return ready;
}

void shards_note(Shards *shards, PgClickhouse *server, const GError *error)
{
    guint index = 0;
    while (shards->all[index].server != server)
        index++;
    Shard *shard = &shards->all[index];
    shards->turn = index + 1;
    if (error) {
        note_failure(shards, shard, error);
        return;
    }
    if (shard->failure)
        pg_say("forwarding to %s works again", pg_clickhouse_access(server)->url);
    g_clear_pointer(&shard->failure, g_free);
    shard->pause_us = 0;
}

guint shards_up_count(const Shards *shards)
{
    guint count = 0;
    for (guint i = 0; i < shards->count; i++)
        count += shards->all[i].server != NULL;
    return count;
}

uint64_t shards_failure_count(const Shards *shards)
{
    return shards->failure_count;
}
