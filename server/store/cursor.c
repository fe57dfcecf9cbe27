#include "server/store/cursor.h"

#include <inttypes.h>

#include "server/refusal.h"

#define READ_BYTES (256u << 10)

#define SELECT_CHECKPOINT                                                                          \
    "SELECT batch_count, part_count, event_count FROM checkpoints WHERE run = ?1 AND part = 0"

static Cursor at_checkpoint(Database *database, sqlite3_stmt *statement)
{
    if (!database_step(database, statement))
        return (Cursor){0};
    return (Cursor){.batch_count = sqlite3_column_int64(statement, 0),
                    .part_count = sqlite3_column_int64(statement, 1),
                    .events_before = sqlite3_column_int64(statement, 2)};
}

Cursor cursor_at_time(Database *database, const Run *run, uint64_t time_ns)
{
    sqlite3_stmt *statement = database_query(
        database,
        SELECT_CHECKPOINT
        " AND (batch_count = ?2 OR (?3 > 0 AND time_ns <= ?3)) ORDER BY batch_count DESC LIMIT 1",
        "iii", run->run, run->trimmed_batch_count, time_ns);
    return at_checkpoint(database, statement);
}

Cursor cursor_at_batch(Database *database, const Run *run, uint64_t batch_count)
{
    sqlite3_stmt *statement = database_query(
        database, SELECT_CHECKPOINT " AND batch_count <= ?2 ORDER BY batch_count DESC LIMIT 1",
        "ii", run->run, batch_count);
    return at_checkpoint(database, statement);
}

/*
 * Appends the frames of a statement's rows, up to about READ_BYTES. Each row holds the position
 * after it, and a frame. Returns TRUE if rows may be left.
 */
static gboolean read_rows(Database *database, sqlite3_stmt *statement, uint64_t *position,
                          GPtrArray *frames)
{
    for (size_t size_bytes = 0; size_bytes < READ_BYTES;) {
        if (!database_step(database, statement))
            return FALSE;
        *position = sqlite3_column_int64(statement, 0);
        g_ptr_array_add(frames, database_bytes(statement, 1));
        size_bytes += sqlite3_column_bytes(statement, 1);
    }
    return TRUE;
}

gboolean cursor_read(Cursor *cursor, Database *database, const Run *run, uint64_t last_batch,
                     GPtrArray *frames, gboolean *more, GError **error)
{
    if (cursor->batch_count < run->trimmed_batch_count)
        return refuse(error, CAUSE(OTHER),
                      "retention has removed the run up to batch %" PRIu64
                      ", ahead of this reader; read it again",
                      run->trimmed_batch_count);
    *more = cursor->next_part < cursor->part_count &&
            read_rows(database,
                      database_query(database,
                                     "SELECT part + 1, frame FROM checkpoints WHERE run = ?"
                                     " AND batch_count = ? AND part >= ? ORDER BY part",
                                     "iii", run->run, cursor->batch_count, cursor->next_part),
                      &cursor->next_part, frames);
    if (!*more && cursor->next_part < cursor->part_count)
        return refuse(error, CAUSE(OTHER),
                      "the checkpoint that was being read is gone; read the run again");
    if (!*more)
        *more = read_rows(database,
                          database_query(database,
                                         "SELECT number, frame FROM batches WHERE run = ?"
                                         " AND number > ? AND number <= ? ORDER BY number",
                                         "iii", run->run, cursor->batch_count, last_batch),
                          &cursor->batch_count, frames);
    return TRUE;
}

void cursor_read_end(Database *database, const Run *run, GPtrArray *frames)
{
    sqlite3_stmt *statement =
        database_query(database, "SELECT frame FROM ends WHERE run = ?", "i", run->run);
    if (database_step(database, statement))
        g_ptr_array_add(frames, database_bytes(statement, 0));
}
