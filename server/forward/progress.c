#include "server/forward/progress.h"

#include "server/store/store.h"

#define SELECT_PROGRESS "SELECT run, copy, sent_batches, sent_events FROM unforwarded "

Ticket forward_progress_ticket(Database *database)
{
    sqlite3_stmt *row =
        database_query(database, "SELECT store, sequence, insert_id FROM ticket", "");
    if (!database_step(database, row))
        return (Ticket){0};
    return (Ticket){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                    sqlite3_column_int64(row, 2)};
}

Ticket forward_progress_commit(Database *database, const GArray *progress, uint64_t sequence)
{
    for (guint i = 0; i < progress->len; i++) {
        const Progress *each = &g_array_index(progress, Progress, i);
        database_run(
            database,
            each->ended
                ? database_query(database, "DELETE FROM unforwarded WHERE run = ?", "i", each->run)
                : database_query(database,
                                 "UPDATE unforwarded SET sent_batches = max(sent_batches, ?),"
                                 " sent_events = max(sent_events, ?) WHERE run = ?",
                                 "iii", each->batch_count, each->event_count, each->run));
    }
    database_run(database,
                 database_query(database, "UPDATE ticket SET sequence = ?, insert_id = " RANDOM_ID,
                                "i", sequence));
    return forward_progress_ticket(database);
}

static Progress read_progress(Database *database, sqlite3_stmt *row)
{
    if (!database_step(database, row))
        return (Progress){0};
    return (Progress){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                      sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3), FALSE};
}

Progress forward_progress_next(Database *database, uint64_t run)
{
    return read_progress(database, database_query(database,
                                                  SELECT_PROGRESS
                                                  "CROSS JOIN runs USING (run) WHERE run > ? AND"
                                                  " (ended OR batch_count > sent_batches)"
                                                  " ORDER BY run LIMIT 1",
                                                  "i", run));
}

Progress forward_progress_find(Database *database, uint64_t copy)
{
    return read_progress(database,
                         database_query(database, SELECT_PROGRESS "WHERE copy = ?", "i", copy));
}

Lag forward_progress_lag(Database *database)
{
    sqlite3_stmt *row = database_query(
        database,
        "SELECT total(max(0, event_count - max(sent_events, dropped_events))),"
        " total(1.0 * size_bytes * (batch_count - max(sent_batches, trimmed_batch_count))"
        "  / (batch_count - trimmed_batch_count)),"
        " min((SELECT stored_s FROM batches WHERE batches.run = runs.run AND number > sent_batches"
        "  ORDER BY number LIMIT 1))"
        " FROM unforwarded CROSS JOIN runs USING (run) WHERE batch_count > sent_batches",
        "");
    if (!database_step(database, row))
        return (Lag){0};
    uint64_t now_s = store_now_s();
    uint64_t oldest_s = sqlite3_column_int64(row, 2);
    return (Lag){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                 oldest_s ? now_s - MIN(oldest_s, now_s) : 0};
}

uint64_t forward_progress_drop(Database *database, uint64_t run, uint64_t event_count)
{
    uint64_t waiting_count =
        database_run(database, database_query(database,
                                              "SELECT max(0, ? - max(sent_events, dropped_events))"
                                              " FROM unforwarded WHERE run = ?",
                                              "ii", event_count, run));
    database_run(database,
                 database_query(database, "UPDATE unforwarded SET dropped_events = ? WHERE run = ?",
                                "ii", event_count, run));
    return waiting_count;
}
