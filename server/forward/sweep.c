#include "server/forward/sweep.h"

#include <inttypes.h>

#include "lib/recording/frame.h"
#include "server/forward/replay.h"
#include "server/refusal.h"
#include "server/store/cursor.h"

/*
 * These limit the models that are kept between turns, by total size and by idle time. A model that
 * is not kept is made again from the run's last checkpoint.
 */
#define KEPT_BYTES (UINT64_C(1) << 30)
#define KEPT_US (15 * G_TIME_SPAN_MINUTE)

/*
 * A model never forgets a process, but a checkpoint does. So a model that has grown to twice its
 * first size, plus this much, is made again from a checkpoint.
 */
#define GROWTH_BYTES (UINT64_C(4) << 20)

typedef struct {
    uint64_t run;
    Replay *replay;
    Cursor cursor;
    uint64_t first_bytes; /* the size of its model after its first turn */
    uint64_t kept_bytes;
    gint64 used_us;
} Follower;

struct Sweep {
    PgAddress address;
    const atomic_bool *cancelled;
    /* Follower, by run, kept between its turns */
    GHashTable *followers;
    uint64_t kept_bytes;
    uint64_t last_run;
    gboolean behind;      /* a run of this round has more to forward */
    GHashTable *troubles; /* the messages that have been printed */
};

/* One run's share of an insert. */
typedef struct {
    Run run;
    Progress progress;
    Follower *follower;
    gboolean more;
} Turn;

static void follower_free(void *follower)
{
    replay_free(((Follower *)follower)->replay);
    g_free(follower);
}

Sweep *sweep_new(const PgAddress *address, const atomic_bool *cancelled)
{
    Sweep *sweep = g_new0(Sweep, 1);
    sweep->address = *address;
    sweep->cancelled = cancelled;
    sweep->followers = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, follower_free);
    sweep->troubles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return sweep;
}

void sweep_free(Sweep *sweep)
{
    g_hash_table_unref(sweep->followers);
    g_hash_table_unref(sweep->troubles);
    g_free(sweep);
}

static Follower *take_follower(Sweep *sweep, Database *database, const Turn *turn)
{
    const Run *run = &turn->run;
    uint64_t batch_count = MAX(turn->progress.batch_count, run->trimmed_batch_count);
    Follower *follower = g_hash_table_lookup(sweep->followers, &run->run);
    if (follower) {
        g_hash_table_steal(sweep->followers, &run->run);
        sweep->kept_bytes -= follower->kept_bytes;
        if (follower->cursor.batch_count == batch_count)
            return follower;
        follower_free(follower);
    }
    g_autoptr(Pagein__Frame) info = store_describe(database, run, FALSE);
    follower = g_new0(Follower, 1);
    follower->run = run->run;
    follower->replay = replay_new(run->run, info->run_info->header);
    follower->cursor = cursor_at_batch(database, run, batch_count);
    return follower;
}

static void keep_follower(Sweep *sweep, Follower *follower, const Progress *progress)
{
    follower->kept_bytes = replay_model(follower->replay)->used_bytes;
    if (!follower->first_bytes)
        follower->first_bytes = follower->kept_bytes;
    if (progress->ended || follower->kept_bytes > 2 * follower->first_bytes + GROWTH_BYTES ||
        (sweep->kept_bytes && sweep->kept_bytes + follower->kept_bytes > KEPT_BYTES)) {
        follower_free(follower);
        return;
    }
    follower->cursor.batch_count = progress->batch_count;
    follower->used_us = g_get_monotonic_time();
    sweep->kept_bytes += follower->kept_bytes;
    g_hash_table_insert(sweep->followers, &follower->run, follower);
}

static gboolean is_idle(void *run G_GNUC_UNUSED, void *value, void *data)
{
    const Follower *follower = value;
    if (g_get_monotonic_time() - follower->used_us < KEPT_US)
        return FALSE;
    ((Sweep *)data)->kept_bytes -= follower->kept_bytes;
    return TRUE;
}

/* What cannot be decoded is passed over, and then counts as lost, like a gap. */
static void play(Turn *turn, GBytes *encoded, Rows *rows)
{
    size_t size_bytes = g_bytes_get_size(encoded);
    g_autoptr(Pagein__Frame) frame =
        size_bytes < PG_FRAME_HEAD_BYTES ? NULL : pg_frame_decode_bytes(encoded, NULL);
    gboolean is_batch = frame && frame->body_case == PG_FRAME(BATCH);
    if (is_batch && frame->batch->number > turn->progress.batch_count)
        replay_forward(turn->follower->replay, frame->batch, rows, &turn->progress);
    else if (is_batch || (frame && frame->body_case == PG_FRAME(CHECKPOINT)))
        replay_recall(turn->follower->replay, frame);
}

static gboolean fetch(Turn *turn, Database *database, GPtrArray *frames, GError **error)
{
    database_begin(database);
    Run now = store_find_run(database, turn->run.run, error);
    gboolean fetched = now.run && cursor_read(&turn->follower->cursor, database, &now,
                                              turn->run.batch_count, frames, &turn->more, error);
    return database_end(database, fetched ? error : NULL) && fetched;
}

static gboolean advance(Sweep *sweep, Turn *turn, Database *database, Rows *rows, GError **error)
{
    for (turn->more = TRUE; turn->more;) {
        g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        if (!fetch(turn, database, frames, error))
            return FALSE;
        for (guint i = 0; i < frames->len; i++) {
            if (*sweep->cancelled || rows_are_full(rows))
                return turn->more = TRUE;
            play(turn, frames->pdata[i], rows);
        }
    }
    replay_skip(turn->follower->replay, turn->run.event_count, rows, &turn->progress);
    turn->progress.batch_count = MAX(turn->progress.batch_count, turn->run.batch_count);
    turn->progress.ended = turn->run.ended;
    return TRUE;
}

static void say_once(Sweep *sweep, uint64_t run, const GError *error)
{
    char *message =
        g_strdup_printf("forwarding passes over run %" PRIu64 " for now: %s", run, error->message);
    if (g_hash_table_add(sweep->troubles, message))
        pg_say("%s", message);
}

static void take_turn(Sweep *sweep, Turn *turn, Database *database, Rows *rows, GArray *progress)
{
    Replay *replay = turn->follower->replay;
    g_autofree char *source = pg_url_new(&sweep->address, turn->run.run);
    g_autoptr(GError) error = NULL;
    rows_begin_run(rows, replay_model(replay)->header, turn->progress.copy);
    advance(sweep, turn, database, rows, &error);
    rows_end_run(rows, &turn->run, &turn->progress, source);
    replay_forget_rows(replay);
    g_array_append_val(progress, turn->progress);
    if (error) {
        if (refusal_cause(error) != CAUSE(NO_SUCH_RUN))
            say_once(sweep, turn->run.run, error);
        follower_free(turn->follower);
        return;
    }
    sweep->behind |= turn->more;
    keep_follower(sweep, turn->follower, &turn->progress);
}

gboolean sweep_fill(Sweep *sweep, Database *database, Rows *rows, GArray *progress)
{
    while (!rows_are_full(rows) && !*sweep->cancelled) {
        database_begin(database);
        Turn turn = {.progress = forward_progress_next(database, sweep->last_run)};
        turn.run = store_run(database, turn.progress.run);
        if (turn.run.run)
            turn.follower = take_follower(sweep, database, &turn);
        g_autoptr(GError) error = NULL;
        if (!database_end(database, &error)) {
            say_once(sweep, turn.progress.run, error);
            g_clear_pointer(&turn.follower, follower_free);
        }
        sweep->last_run = turn.progress.run;
        if (turn.follower) {
            take_turn(sweep, &turn, database, rows, progress);
        } else if (!turn.progress.run) {
            g_hash_table_foreach_remove(sweep->followers, is_idle, sweep);
            gboolean behind = sweep->behind;
            sweep->behind = FALSE;
            return behind;
        }
    }
    return TRUE;
}
