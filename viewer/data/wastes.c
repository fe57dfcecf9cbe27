#include "data/wastes.h"

static void *new_state(void)
{
    return pg_used_bytes_new();
}

static void add(void *used, const PgModel *model, const PgItem *item, const Filter *filter)
{
    if (filter_passes(filter, item->space))
        pg_used_bytes_add(model, item, used);
}

static void *conclude(void *used, const PgModel *model G_GNUC_UNUSED,
                      const Filter *filter G_GNUC_UNUSED)
{
    return pg_waste_list(used);
}

const SideAnalysis wastes_analysis = {new_state, (GDestroyNotify)pg_used_bytes_free, add,
                                      conclude,  (GDestroyNotify)g_ptr_array_unref,  FALSE};
