#include "server/store/checkpoint_store.h"

#include "lib/model/checkpoint/series.h"
#include "lib/recording/frame.h"

typedef struct {
    uint64_t batch_count;
    uint64_t span_bytes;
    uint64_t stored_s;
} Stored;

/* The newest two always stay: a reader may have just begun with either. */
static void thin_out(Database *database, const Settings *settings, Run *run)
{
    sqlite3_stmt *rows = database_query(
        database,
        "SELECT batch_count, span_bytes, stored_s FROM checkpoints WHERE run = ? AND part = 0"
        " ORDER BY batch_count DESC LIMIT 3 OFFSET 1",
        "i", run->run);
    Stored after;
    Stored candidate;
    Stored before;
    Stored *const order[] = {&after, &candidate, &before};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        if (!database_step(database, rows))
            return;
        *order[i] = (Stored){sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
                             sqlite3_column_int64(rows, 2)};
    }
    sqlite3_reset(rows);
    uint64_t size_bytes = database_run(
        database,
        database_query(
            database,
            "SELECT sum(length(frame)) FROM checkpoints WHERE run = ? AND batch_count = ?", "ii",
            run->run, candidate.batch_count));
    if (candidate.span_bytes >= PG_CHECKPOINT_SPAN_PER_SIZE * size_bytes ||
        (settings->max_age_s &&
         candidate.stored_s >= before.stored_s + settings->max_age_s / CUTS_PER_LIMIT))
        return;
    database_run(database,
                 database_query(database,
                                "DELETE FROM checkpoints WHERE run = ? AND batch_count = ?", "ii",
                                run->run, candidate.batch_count));
    database_run(database,
                 database_query(database,
                                "UPDATE checkpoints SET span_bytes = span_bytes + ?"
                                " WHERE run = ? AND batch_count = ? AND part = 0",
                                "iii", candidate.span_bytes, run->run, after.batch_count));
    run->size_bytes -= size_bytes;
}

gboolean checkpoint_store_add(Database *database, const Settings *settings, Run *run,
                              const NewCheckpoint *checkpoint, GError **error)
{
    uint64_t part_count = checkpoint->parts->len;
    uint64_t size_bytes = checkpoint->size_bytes;
    if (!database_claim_room(database, size_bytes, error))
        return FALSE;

    uint64_t stored_s = database_run(
        database,
        database_query(database, "SELECT stored_s FROM batches WHERE run = ? AND number = ?", "ii",
                       run->run, checkpoint->batch_count));
    for (uint64_t part = 0; part < part_count; part++) {
        GBytes *frame = checkpoint->parts->pdata[part];
        database_run(database,
                     database_query(database,
                                    "INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                                    "iiiiiiiib", run->run, checkpoint->batch_count, part,
                                    part_count, checkpoint->time_ns, checkpoint->event_count,
                                    checkpoint->covered.size_bytes, stored_s, frame));
    }
    run->size_bytes += size_bytes;
    run->tail = (RunTail){.after_batch = checkpoint->batch_count,
                          .event_count = run->tail.event_count - checkpoint->covered.event_count,
                          .size_bytes = run->tail.size_bytes - checkpoint->covered.size_bytes,
                          .since_s = stored_s,
                          .checkpoint_bytes = size_bytes};
    thin_out(database, settings, run);
    store_update_run(database, run);
    return TRUE;
}

uint64_t checkpoint_store_tail_start_ns(Database *database, const Run *run)
{
    if (run->tail.after_batch)
        return database_run(
            database,
            database_query(database,
                           "SELECT time_ns FROM checkpoints WHERE run = ? AND batch_count = ?"
                           " AND part = 0",
                           "ii", run->run, run->tail.after_batch));
    g_autoptr(Pagein__Frame) info = store_describe(database, run, FALSE);
    return info->run_info->header->start_time_ns ?: UINT64_MAX;
}
