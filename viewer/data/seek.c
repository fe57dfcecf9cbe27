#include "viewer/data/seek.h"

#include "lib/model/apply.h"
#include "lib/model/copy.h"
#include "lib/model/replay.h"

#define MIN_SEEK_SPACING_ITEMS 8192

typedef struct {
    Run *run;
    PgModel *model;
    uint64_t position;
    uint64_t target;
    uint64_t min_spacing_items;
    uint64_t next_snapshot;
} Seek;

/* Each snapshot halves the way that is left, so a scrub backwards always finds one nearby. */
static void plan_snapshot(Seek *seek)
{
    uint64_t half = (seek->target - seek->position) / 2;
    seek->next_snapshot = half >= seek->min_spacing_items ? seek->position + half : UINT64_MAX;
}

static void replay_slice(Seek *seek, const Items *items, uint64_t end)
{
    Run *run = seek->run;
    run_lock(run);
    pg_replay_items(&items->items[seek->position - items->position], end - seek->position,
                    seek->model, NULL, NULL);
    seek->position = end;
    if (seek->model == run->cursor)
        run->cursor_position = seek->position;
    if (seek->position >= seek->next_snapshot) {
        snapshots_take(run->snapshots, seek->model, seek->position);
        snapshots_thin(run->snapshots, run->head, &seek->target, trail_bytes(run->trail));
        plan_snapshot(seek);
    }
    run_unlock(run);
}

/*
 * Returns a new model and its position, from going back along the trail. The model is NULL if that
 * is no better than a replay from `start`, or was cancelled. It lets go of the lock meanwhile.
 */
static Snapshot go_back(Run *run, uint64_t target, const Snapshot *start, GCancellable *cancel)
{
    Rewind *rewind = trail_rewind(run->trail, target, start);
    if (!rewind)
        return (Snapshot){0};
    while (!g_cancellable_is_cancelled(cancel) && rewind_step(rewind)) {
        run_unlock(run);
        run_lock(run);
    }
    return rewind_finish(rewind);
}

/* Returns the model to replay from, which is either the cursor or one that must be copied first. */
static Snapshot choose_start(const Run *run, uint64_t target)
{
    Snapshot start = target < run->position ? *snapshots_before(run->snapshots, target)
                                            : (Snapshot){run->head, run->position, 0};
    gboolean is_cursor_near =
        run->cursor && run->cursor_position <= target &&
        run->cursor_position + snapshots_copy_cost(start.model) >= start.position;
    return is_cursor_near ? (Snapshot){run->cursor, run->cursor_position, 0} : start;
}

/* Returns a seek without a model if it was cancelled before it had one. */
static Seek start_seek(Run *run, uint64_t target, GCancellable *cancel)
{
    Snapshot start = choose_start(run, target);
    Snapshot rewound = go_back(run, target, &start, cancel);
    if (rewound.model) {
        start = rewound;
        snapshots_take(run->snapshots, start.model, start.position);
    } else if (g_cancellable_is_cancelled(cancel)) {
        return (Seek){0};
    } else if (start.model != run->cursor) {
        start.model = pg_model_copy(start.model);
    }
    trail_focus(run->trail, target);
    run_trust_replay(start.model);
    Seek seek = {run,
                 start.model,
                 start.position,
                 MAX(target, start.position),
                 MAX(MIN_SEEK_SPACING_ITEMS, 2 * snapshots_copy_cost(start.model)),
                 0};
    plan_snapshot(&seek);
    return seek;
}

void seek_cursor(Run *run, uint64_t position, GCancellable *cancel)
{
    run_lock(run);
    Seek seek = start_seek(run, MIN(position, run->position), cancel);
    run_unlock(run);
    if (!seek.model)
        return;

    while (seek.position < seek.target && !g_cancellable_is_cancelled(cancel)) {
        g_autoptr(Items) items = history_fetch(run->history, seek.position);
        if (!items)
            break;
        for (uint64_t end = MIN(seek.target, items->position + items->count); seek.position < end;)
            replay_slice(&seek, items, MIN(end, seek.position + RUN_SLICE_ITEMS));
    }

    run_lock(run);
    if (run->cursor != seek.model)
        g_clear_pointer(&run->cursor, pg_model_free);
    run->cursor = seek.model;
    run->cursor_position = seek.position;
    run_unlock(run);
}
