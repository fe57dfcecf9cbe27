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
        snapshots_thin(run->snapshots, run->head, &seek->target);
        plan_snapshot(seek);
    }
    run_unlock(run);
}

static Seek start_seek(Run *run, uint64_t target)
{
    Seek seek = {run, run->cursor, run->cursor_position, target, 0, 0};
    const Snapshot *snapshot = snapshots_before(run->snapshots, target);
    Snapshot start = target < run->position ? *snapshot : (Snapshot){run->head, run->position, 0};
    uint64_t copy_cost = snapshots_copy_cost(start.model);
    if (!seek.model || seek.position > target || seek.position + copy_cost < start.position) {
        seek.model = pg_model_copy(start.model);
        seek.position = start.position;
    }
    run_trust_replay(seek.model);
    seek.target = MAX(seek.target, seek.position);
    seek.min_spacing_items = MAX(MIN_SEEK_SPACING_ITEMS, 2 * copy_cost);
    plan_snapshot(&seek);
    return seek;
}

void seek_cursor(Run *run, uint64_t position, GCancellable *cancel)
{
    run_lock(run);
    Seek seek = start_seek(run, MIN(position, run->position));
    run_unlock(run);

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
