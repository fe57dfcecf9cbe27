#include "viewer/data/snapshots.h"

#include <math.h>

#include "lib/model/apply.h"
#include "lib/model/copy.h"

#define MAX_SNAPSHOTS 256
#define MIN_SPACING_ITEMS (1 << 15)
#define BYTES_PER_PART 256 /* A part is a region, a process or a shared frame in a copy. */
#define ITEMS_PER_PART 8
/*
 * After a snapshot, the head copies what it writes to. Snapshots are spaced so that this costs at
 * most this many bytes for each item.
 */
#define COPIED_BYTES_PER_ITEM 128

struct Snapshots {
    GArray *list; /* Snapshot, by position */
    uint64_t budget_bytes;
    uint64_t overhead_bytes;
    uint64_t head_position;
    uint64_t next_offer;
    uint64_t spacing_items; /* This grows whenever the budget is passed. */
};

static void snapshot_clear(void *snapshot)
{
    pg_model_free(((Snapshot *)snapshot)->model);
}

Snapshots *snapshots_new(uint64_t budget_bytes)
{
    Snapshots *snapshots = g_new0(Snapshots, 1);
    snapshots->list = g_array_new(FALSE, FALSE, sizeof(Snapshot));
    g_array_set_clear_func(snapshots->list, snapshot_clear);
    snapshots->budget_bytes = budget_bytes;
    snapshots->spacing_items = MIN_SPACING_ITEMS;
    return snapshots;
}

void snapshots_free(Snapshots *snapshots)
{
    g_array_unref(snapshots->list);
    g_free(snapshots);
}

static Snapshot *at(const Snapshots *snapshots, guint index)
{
    return &g_array_index(snapshots->list, Snapshot, index);
}

static guint count_up_to(const Snapshots *snapshots, uint64_t position)
{
    guint count = snapshots->list->len;
    while (count > 0 && at(snapshots, count - 1)->position > position)
        count--;
    return count;
}

static uint64_t count_parts(const PgModel *model)
{
    uint64_t parts = model->marks->len + model->losses->len;
    if (model->memory.frames.sharers)
        parts += g_hash_table_size(model->memory.frames.sharers);
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        parts += 4 + (process->ended ? 0 : pg_address_space_region_count(process->mappings));
    }
    return parts;
}

uint64_t snapshots_copy_cost(const PgModel *model)
{
    return count_parts(model) * ITEMS_PER_PART;
}

uint64_t snapshots_overhead_bytes(const PgModel *model)
{
    return count_parts(model) * BYTES_PER_PART;
}

void snapshots_take(Snapshots *snapshots, PgModel *model, uint64_t position)
{
    guint index = count_up_to(snapshots, position);
    if (index > 0 && at(snapshots, index - 1)->position == position)
        return;
    Snapshot snapshot = {pg_model_copy(model), position, snapshots_overhead_bytes(model)};
    snapshots->overhead_bytes += snapshot.overhead_bytes;
    g_array_insert_val(snapshots->list, index, snapshot);
}

void snapshots_offer(Snapshots *snapshots, PgModel *head, uint64_t position)
{
    snapshots->head_position = position;
    if (position < snapshots->next_offer)
        return;
    snapshots_take(snapshots, head, position);
    snapshots->next_offer =
        position + MAX(MAX(snapshots->spacing_items, head->used_bytes / COPIED_BYTES_PER_ITEM),
                       8 * snapshots_copy_cost(head));
}

static gboolean is_over_budget(const Snapshots *snapshots, uint64_t models_bytes,
                               uint64_t other_bytes)
{
    return snapshots->list->len > MAX_SNAPSHOTS ||
           pg_table_total_bytes + snapshots->overhead_bytes + other_bytes >
               models_bytes + snapshots->budget_bytes;
}

void snapshots_thin(Snapshots *snapshots, const PgModel *head, const uint64_t *focus,
                    uint64_t other_bytes)
{
    /* Looking back at all takes room for a second model, however large that is. */
    uint64_t models_bytes = (focus ? 2 : 1) * head->used_bytes;
    while (snapshots->list->len > 1 && is_over_budget(snapshots, models_bytes, other_bytes)) {
        guint victim = 1;
        double least = INFINITY;
        for (guint i = 1; i < snapshots->list->len; i++) {
            uint64_t next = i + 1 < snapshots->list->len ? at(snapshots, i + 1)->position
                                                         : snapshots->next_offer;
            double gap = (double)next - (double)at(snapshots, i - 1)->position;
            double ahead = focus ? (double)at(snapshots, i)->position - (double)*focus : 0;
            double worth = gap / pow((ahead > 0 ? 4 * ahead : -ahead) + 1, 1.25);
            if (worth < least) {
                least = worth;
                victim = i;
            }
        }
        snapshots->overhead_bytes -= at(snapshots, victim)->overhead_bytes;
        g_array_remove_index(snapshots->list, victim);
        snapshots->spacing_items =
            MAX(MIN_SPACING_ITEMS, snapshots->head_position / snapshots->list->len);
    }
}

const Snapshot *snapshots_before(const Snapshots *snapshots, uint64_t position)
{
    guint count = count_up_to(snapshots, position);
    return count ? at(snapshots, count - 1) : NULL;
}
