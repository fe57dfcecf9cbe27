#include "server/store/store.h"

#include <inttypes.h>
#include <string.h>

#include "lib/recording/frame.h"
#include "server/refusal.h"

#define SWEEP_BYTES (1u << 20)

#define SELECT_RUN                                                                                 \
    "SELECT id, run, ended, batch_count, event_count, missing_count, lost_count, size_bytes,"      \
    " last_time_ns, updated_s, trimmed_batch_count, tail_after_batch, tail_event_count,"           \
    " tail_bytes, tail_since_s, checkpoint_bytes FROM runs "

uint64_t store_now_s(void)
{
    return g_get_real_time() / G_USEC_PER_SEC;
}

static Run read_run(Database *database, sqlite3_stmt *statement)
{
    Run run = {0};
    if (!database_step(database, statement) || sqlite3_column_bytes(statement, 0) != sizeof run.id)
        return run;
    memcpy(&run.id, sqlite3_column_blob(statement, 0), sizeof run.id);
    int column = 1;
    run.run = sqlite3_column_int64(statement, column++);
    run.ended = sqlite3_column_int(statement, column++);
    run.batch_count = sqlite3_column_int64(statement, column++);
    run.event_count = sqlite3_column_int64(statement, column++);
    run.missing_count = sqlite3_column_int64(statement, column++);
    run.lost_count = sqlite3_column_int64(statement, column++);
    run.size_bytes = sqlite3_column_int64(statement, column++);
    run.last_time_ns = sqlite3_column_int64(statement, column++);
    run.updated_s = sqlite3_column_int64(statement, column++);
    run.trimmed_batch_count = sqlite3_column_int64(statement, column++);
    run.tail.after_batch = sqlite3_column_int64(statement, column++);
    run.tail.event_count = sqlite3_column_int64(statement, column++);
    run.tail.size_bytes = sqlite3_column_int64(statement, column++);
    run.tail.since_s = sqlite3_column_int64(statement, column++);
    run.tail.checkpoint_bytes = sqlite3_column_int64(statement, column);
    sqlite3_reset(statement);
    return run;
}

Run store_run(Database *database, uint64_t run)
{
    return read_run(database, database_query(database, SELECT_RUN "WHERE run = ?", "i", run));
}

Run store_run_by_id(Database *database, const RunId *id)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(id, sizeof *id);
    return read_run(database, database_query(database, SELECT_RUN "WHERE id = ?", "b", bytes));
}

Run store_run_before(Database *database, uint64_t run)
{
    return read_run(
        database,
        database_query(database, SELECT_RUN "WHERE run < ? ORDER BY run DESC LIMIT 1", "i", run));
}

Run store_find_run(Database *database, uint64_t run, GError **error)
{
    Run found = run ? store_run(database, run) : store_run_before(database, UINT64_MAX);
    if (!found.run && run)
        refuse(error, CAUSE(NO_SUCH_RUN),
               "the collector has no run %" PRIu64 "; `pagein runs` lists those that it has", run);
    else if (!found.run)
        refuse(error, CAUSE(NO_SUCH_RUN),
               "the collector has no runs yet; `pagein record --host` sends one");
    return found;
}

uint64_t store_highest_run(Database *database)
{
    return database_run(
        database,
        database_query(database, "SELECT seq FROM sqlite_sequence WHERE name = 'runs'", ""));
}

void store_reserve_runs(Database *database, uint64_t run)
{
    if (store_highest_run(database) >= run)
        return;
    database_run(database,
                 database_query(database, "DELETE FROM sqlite_sequence WHERE name = 'runs'", ""));
    database_run(
        database,
        database_query(database, "INSERT INTO sqlite_sequence VALUES ('runs', ?)", "i", run));
}

void store_update_run(Database *database, const Run *run)
{
    sqlite3_stmt *update = database_query(
        database,
        "UPDATE runs SET ended = ?, batch_count = ?, event_count = ?, missing_count = ?,"
        " lost_count = ?, size_bytes = ?, last_time_ns = ?, updated_s = ?, trimmed_batch_count = ?,"
        " tail_after_batch = ?, tail_event_count = ?, tail_bytes = ?, tail_since_s = ?,"
        " checkpoint_bytes = ? WHERE run = ?",
        "iiiiiiiiiiiiiii", (uint64_t)run->ended, run->batch_count, run->event_count,
        run->missing_count, run->lost_count, run->size_bytes, run->last_time_ns, run->updated_s,
        run->trimmed_batch_count, run->tail.after_batch, run->tail.event_count,
        run->tail.size_bytes, run->tail.since_s, run->tail.checkpoint_bytes, run->run);
    database_run(database, update);
}

Run store_open_run(Database *database, const RunId *id, GBytes *header, GError **error)
{
    Run run = store_run_by_id(database, id);
    if (run.run || !database_claim_room(database, g_bytes_get_size(header), error))
        return run;
    g_autoptr(Pagein__Frame) frame = pg_frame_decode_bytes(header, NULL);
    if (frame && frame->header->required_facts)
        database_bar_older_collectors(database);
    g_autoptr(GBytes) id_bytes = g_bytes_new_static(id, sizeof *id);
    database_run(database, database_query(database,
                                          "INSERT INTO runs (id, size_bytes, updated_s,"
                                          " tail_since_s) VALUES (?1, ?2, ?3, ?3)",
                                          "bii", id_bytes, (uint64_t)g_bytes_get_size(header),
                                          store_now_s()));
    run = store_run_by_id(database, id);
    database_run(database, database_query(database, "INSERT INTO headers VALUES (?, ?)", "ib",
                                          run.run, header));
    database_run(database, database_query(database, "INSERT INTO unforwarded (run) VALUES (?)", "i",
                                          run.run));
    return run;
}

static gboolean check_place(const Run *run, const Piece *piece, GError **error)
{
    const char *name = piece->is_end ? "the run's end" : "a batch";
    if (run->ended)
        return refuse(error, CAUSE(MALFORMED), "a batch comes after the run's end");
    gboolean skips = piece->batches_before > run->batch_count;
    if (piece->batches_before < run->batch_count || (skips && !piece->after_gap))
        return refuse(error, CAUSE(MALFORMED),
                      "%s comes after batch %" PRIu64 ", but the run has %" PRIu64 " batches", name,
                      piece->batches_before, run->batch_count);
    if (skips ? piece->events_before < run->event_count : piece->events_before != run->event_count)
        return refuse(error, CAUSE(MALFORMED),
                      "%s comes after %" PRIu64 " events, but the run has %" PRIu64, name,
                      piece->events_before, run->event_count);
    return TRUE;
}

gboolean store_append(Database *database, Run *run, const Piece *piece, GError **error)
{
    if (piece->is_end ? run->ended : piece->batches_before < run->batch_count)
        return FALSE;
    uint64_t size_bytes = g_bytes_get_size(piece->frame);
    if (!check_place(run, piece, error) || !database_claim_room(database, size_bytes, error))
        return FALSE;

    run->ended = piece->is_end;
    run->batch_count = piece->batches_before + !piece->is_end;
    run->missing_count += piece->events_before - run->event_count;
    run->event_count = piece->events_before + piece->event_count;
    run->lost_count += MIN(piece->lost_count, INT64_MAX - run->lost_count);
    run->size_bytes += size_bytes;
    run->last_time_ns = MAX(run->last_time_ns, piece->time_ns);
    run->updated_s = store_now_s();
    run->tail.event_count += piece->event_count;
    run->tail.size_bytes += size_bytes;
    store_update_run(database, run);
    database_run(database,
                 piece->is_end
                     ? database_query(database, "INSERT INTO ends VALUES (?, ?)", "ib", run->run,
                                      piece->frame)
                     : database_query(database, "INSERT INTO batches VALUES (?, ?, ?, ?)", "iiib",
                                      run->run, run->batch_count, run->updated_s, piece->frame));
    return TRUE;
}

void store_remove_run(Database *database, uint64_t run)
{
    static const char *const steps[] = {
        "DELETE FROM runs WHERE run = ?", "DELETE FROM headers WHERE run = ?",
        "DELETE FROM ends WHERE run = ?", "DELETE FROM unforwarded WHERE run = ?",
        "INSERT INTO removed VALUES (?)",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        database_run(database, database_query(database, steps[i], "i", run));
}

gboolean store_sweep(Database *database)
{
    /* The newest rows lie at the file's end, where freeing them moves no others. */
    static const char *const steps[] = {
        "DELETE FROM batches WHERE rowid = (SELECT rowid FROM batches WHERE run = ?"
        " ORDER BY number DESC LIMIT 1) RETURNING length(frame)",
        "DELETE FROM checkpoints WHERE rowid = (SELECT rowid FROM checkpoints WHERE run = ?"
        " LIMIT 1) RETURNING length(frame)",
        "DELETE FROM removed WHERE run = ?",
    };
    uint64_t swept_bytes = 0;
    for (uint64_t run;
         swept_bytes < SWEEP_BYTES &&
         (run = database_run(database, database_query(database, "SELECT run FROM removed", "")));) {
        uint64_t size_bytes = 0;
        for (size_t i = 0; i < G_N_ELEMENTS(steps) && !size_bytes; i++)
            size_bytes = database_run(database, database_query(database, steps[i], "i", run));
        swept_bytes += MAX(size_bytes, 1024);
    }
    return swept_bytes > 0;
}

Pagein__Frame *store_describe(Database *database, const Run *run, gboolean is_live)
{
    sqlite3_stmt *statement =
        database_query(database, "SELECT frame FROM headers WHERE run = ?", "i", run->run);
    g_autoptr(Pagein__Frame) header = NULL;
    if (database_step(database, statement) &&
        sqlite3_column_bytes(statement, 0) >= PG_FRAME_HEAD_BYTES)
        header = pg_frame_decode(sqlite3_column_blob(statement, 0),
                                 sqlite3_column_bytes(statement, 0), NULL);
    Pagein__RunHeader unreadable = PAGEIN__RUN_HEADER__INIT;
    unreadable.id = (ProtobufCBinaryData){sizeof run->id, (uint8_t *)run->id.bytes};

    Pagein__RunInfo info = PAGEIN__RUN_INFO__INIT;
    info.run = run->run;
    info.header = header && header->body_case == PG_FRAME(HEADER) ? header->header : &unreadable;
    info.state = run->ended ? PAGEIN__RUN_INFO__STATE__COMPLETE
                 : is_live  ? PAGEIN__RUN_INFO__STATE__LIVE
                            : PAGEIN__RUN_INFO__STATE__INTERRUPTED;
    info.batch_count = run->batch_count;
    info.event_count = run->event_count - run->missing_count;
    info.lost_count = MIN(run->lost_count + run->missing_count, INT64_MAX);
    info.size_bytes = run->size_bytes;
    info.last_time_ns = run->last_time_ns;
    info.trimmed_batch_count = run->trimmed_batch_count;
    return pg_frame_copy(&PG_FRAME_OF(RUN_INFO, run_info, &info));
}
