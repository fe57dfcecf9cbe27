#include "server/store/janitor.h"

#include <inttypes.h>

#define ROUND_INTERVAL_US G_TIME_SPAN_SECOND

/* A round shares its transaction with producers' batches, so it must be short. */
#define ROUND_BYTES (8u << 20)
#define ROUND_STEPS 64

/* While the store cannot be written, a write of this size tells whether it has healed. */
#define TRIAL_BYTES (256u << 10)

struct Janitor {
    Job job;
    Server *server;
    gboolean working;
    gboolean wanted;
    gint64 next_us;

    /* The fields below belong to the round while it is under way. */
    gboolean on_trial;
    gboolean more;
    GArray *removed; /* Run */
    uint64_t unforwarded_count;
};

/* Returns the run that ended, or lost its producer, longest ago. Its `run` is 0 if none has. */
static Run oldest_run(Hub *hub, Database *database)
{
    sqlite3_stmt *statement =
        database_query(database, "SELECT run FROM runs ORDER BY updated_s, run", "");
    while (database_step(database, statement)) {
        Run run = store_run(database, sqlite3_column_int64(statement, 0));
        if (run.ended || !hub_is_live(hub, &run.id))
            return run;
    }
    return (Run){0};
}

typedef struct {
    uint64_t run;
    uint64_t batch_count;
    uint64_t stored_s;
    uint64_t event_count;
} Cut;

static Cut oldest_cut(Database *database)
{
    sqlite3_stmt *statement =
        database_query(database,
                       "SELECT run, checkpoints.batch_count, stored_s, checkpoints.event_count"
                       " FROM checkpoints CROSS JOIN runs USING (run)"
                       " WHERE part = 0 AND checkpoints.batch_count > trimmed_batch_count"
                       " ORDER BY stored_s, checkpoints.rowid LIMIT 1",
                       "");
    if (!database_step(database, statement))
        return (Cut){0};
    return (Cut){sqlite3_column_int64(statement, 0), sqlite3_column_int64(statement, 1),
                 sqlite3_column_int64(statement, 2), sqlite3_column_int64(statement, 3)};
}

/* Drops the batches and checkpoints that a checkpoint stands for, and returns their size. */
static uint64_t cut_run(Database *database, const Cut *cut)
{
    static const char *const steps[] = {
        "DELETE FROM batches WHERE run = ? AND number <= ? RETURNING length(frame)",
        "DELETE FROM checkpoints WHERE run = ? AND batch_count < ? RETURNING length(frame)",
    };
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        sqlite3_stmt *rows = database_query(database, steps[i], "ii", cut->run, cut->batch_count);
        while (database_step(database, rows))
            size_bytes += sqlite3_column_int64(rows, 0);
    }
    Run run = store_run(database, cut->run);
    run.trimmed_batch_count = cut->batch_count;
    run.size_bytes -= size_bytes;
    store_update_run(database, &run);
    return size_bytes;
}

/* The warning is printed within the transaction, so that no event is dropped before it. */
static void warn_of_drop(Janitor *janitor, Database *database, uint64_t run, uint64_t event_count)
{
    uint64_t count = forward_progress_drop(database, run, event_count);
    if (!count || !janitor->server->settings.forward.urls)
        return;
    pg_say("retention is about to drop %" PRIu64 " events of run %" PRIu64 " that have not been "
           "forwarded to ClickHouse; a larger --max-age or --max-size outlasts a longer outage",
           count, run);
    janitor->unforwarded_count += count;
}

/*
 * Drops the oldest data, while it is too old or there is too much. Returns TRUE if it dropped any,
 * so that another round should follow.
 */
static gboolean retain(Janitor *janitor, Database *database)
{
    const Settings *settings = &janitor->server->settings;
    uint64_t now_s = store_now_s();
    uint64_t oldest_s = settings->max_age_s ? now_s - MIN(settings->max_age_s, now_s) : 0;
    uint64_t total_bytes =
        settings->max_size_bytes
            ? database_run(database,
                           database_query(database, "SELECT sum(size_bytes) FROM runs", ""))
            : 0;
    uint64_t dropped_bytes = 0;
    for (int step = 0; step < ROUND_STEPS && dropped_bytes < ROUND_BYTES; step++) {
        gboolean too_much = total_bytes > settings->max_size_bytes + dropped_bytes;
        Run run = oldest_run(janitor->server->hub, database);
        Cut cut = oldest_cut(database);
        gboolean run_expired = run.run && run.updated_s < oldest_s;
        gboolean run_is_older = run.run && (!cut.run || run.updated_s < cut.stored_s ||
                                            (run.updated_s == cut.stored_s && run.run < cut.run));
        if (run_expired || (too_much && run_is_older)) {
            warn_of_drop(janitor, database, run.run, run.event_count);
            store_remove_run(database, run.run);
            g_array_append_val(janitor->removed, run);
            dropped_bytes += run.size_bytes;
        } else if (cut.run && (too_much || cut.stored_s < oldest_s)) {
            warn_of_drop(janitor, database, cut.run, cut.event_count);
            dropped_bytes += cut_run(database, &cut);
        } else {
            return step > 0;
        }
    }
    return TRUE;
}

static void try_writing(Database *database, GError **error)
{
    if (!database_claim_room(database, TRIAL_BYTES, error))
        return;
    /* Run 0 is no run, and the sweep takes it away again. */
    database_run(database,
                 database_query(database, "REPLACE INTO batches VALUES (0, 0, 0, zeroblob(?))", "i",
                                (uint64_t)TRIAL_BYTES));
    database_run(database, database_query(database, "REPLACE INTO removed VALUES (0)", ""));
}

static void round_work(Job *job, Database *database)
{
    Janitor *janitor = (Janitor *)job;
    const Settings *settings = &janitor->server->settings;
    if (janitor->on_trial) {
        try_writing(database, &job->error);
        janitor->more = TRUE;
        return;
    }
    gboolean had_more = janitor->more;
    janitor->more = store_sweep(database) || ((settings->max_age_s || settings->max_size_bytes) &&
                                              retain(janitor, database));
    job->compacts = had_more && !janitor->more;
}

static void start_round(Janitor *janitor, gboolean on_trial)
{
    if (janitor->working || janitor->server->stopping)
        return;
    janitor->working = TRUE;
    janitor->wanted = FALSE;
    janitor->on_trial = on_trial;
    janitor->job.size_bytes = on_trial ? TRIAL_BYTES : 0;
    worker_submit(janitor->server->writer, &janitor->job);
}

static void round_done(Job *job)
{
    Janitor *janitor = (Janitor *)job;
    Server *server = janitor->server;
    g_autoptr(GError) error = g_steal_pointer(&job->error);
    janitor->working = FALSE;
    if (error || janitor->on_trial)
        server_note_write(server, error);
    for (guint i = 0; !error && i < janitor->removed->len; i++) {
        const Run *run = &g_array_index(janitor->removed, Run, i);
        server->totals.expired_runs++;
        pg_say("retention removed run %" PRIu64, run->run);
        hub_publish(server->hub, &run->id, &(News){0});
    }
    g_array_set_size(janitor->removed, 0);
    server->totals.dropped_events += error ? 0 : janitor->unforwarded_count;
    janitor->unforwarded_count = 0;
    if (janitor->on_trial || (!error && (janitor->more || janitor->wanted)))
        start_round(janitor, FALSE);
}

Janitor *janitor_new(Server *server)
{
    Janitor *janitor = g_new0(Janitor, 1);
    janitor->job = (Job){.work = round_work, .done = round_done};
    janitor->server = server;
    janitor->removed = g_array_new(FALSE, FALSE, sizeof(Run));
    janitor_wake(janitor);
    return janitor;
}

void janitor_free(Janitor *janitor)
{
    g_array_unref(janitor->removed);
    g_free(janitor);
}

void janitor_wake(Janitor *janitor)
{
    janitor->wanted = TRUE;
    start_round(janitor, FALSE);
}

void janitor_tick(Janitor *janitor)
{
    const Server *server = janitor->server;
    if (g_get_monotonic_time() < janitor->next_us)
        return;
    janitor->next_us = g_get_monotonic_time() + ROUND_INTERVAL_US;
    if (server->store_failure || server->settings.max_age_s || server->settings.max_size_bytes)
        start_round(janitor, server->store_failure != NULL);
}
