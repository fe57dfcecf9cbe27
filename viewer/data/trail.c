#include "viewer/data/trail.h"

#include "lib/base/compare.h"
#include "lib/model/apply.h"
#include "lib/model/copy.h"
#include "lib/model/model_patch.h"

/*
 * The newest two links are whole, so the head's writes cost memory for two spacings. At about 160
 * bytes for each item, this spacing keeps that to a half of the budget.
 */
#define BUDGET_BYTES_PER_SPACED_ITEM 640
#define COPIES_PER_SPACING 8

/* These weigh going back against a replay, as numbers of replayed items. */
#define ITEMS_PER_CHUNK 2
#define GROWN_BYTES_PER_ITEM 256

typedef struct {
    uint64_t position;
    uint64_t used_bytes; /* This was the model's size while it was whole. */
    uint64_t size_bytes;
    PgModel *model;      /* It is hollow once the link has a patch. */
    PgModelPatch *patch; /* This leads here from the next link. */
} Link;

struct Trail {
    uint64_t budget_bytes;
    uint64_t size_bytes;
    GPtrArray *links; /* Link, by position */
    /* The latest rewind ended here, so that a scrub backwards need not start at the head again. */
    Snapshot rewound;

    /* Only the thread that offers uses these. */
    uint64_t next_offer;
    GThread *patcher; /* It compares the two models of `pair`, which are the last two links'. */
    const PgModel *pair[2];
    PgModelPatch *patch;
};

struct Rewind {
    Trail *trail;
    Snapshot result;
    GPtrArray *links; /* Their patches have yet to be applied, the last one first. */
};

static void link_clear(void *data)
{
    Link *link = data;
    pg_model_free(link->model);
    g_clear_pointer(&link->patch, pg_model_patch_free);
}

static void link_unref(void *link)
{
    g_rc_box_release_full(link, link_clear);
}

static Link *link_at(const Trail *trail, guint index)
{
    return trail->links->pdata[index];
}

Trail *trail_new(uint64_t budget_bytes)
{
    Trail *trail = g_new0(Trail, 1);
    trail->budget_bytes = budget_bytes;
    trail->links = g_ptr_array_new_with_free_func(link_unref);
    return trail;
}

static void await_patch(Trail *trail)
{
    if (trail->patcher)
        trail->patch = g_thread_join(g_steal_pointer(&trail->patcher));
}

void trail_free(Trail *trail)
{
    await_patch(trail);
    g_clear_pointer(&trail->patch, pg_model_patch_free);
    g_clear_pointer(&trail->rewound.model, pg_model_free);
    g_ptr_array_unref(trail->links);
    g_free(trail);
}

void trail_prepare(Trail *trail, uint64_t position)
{
    if (position >= trail->next_offer)
        await_patch(trail);
}

static void *make_patch(void *data)
{
    const Trail *trail = data;
    return pg_model_patch_new(trail->pair[0], trail->pair[1]);
}

static void take_patch(Trail *trail)
{
    await_patch(trail);
    if (!trail->patch)
        return;
    Link *link = link_at(trail, trail->links->len - 2);
    link->patch = g_steal_pointer(&trail->patch);
    link->size_bytes += pg_model_patch_bytes(link->patch);
    trail->size_bytes += pg_model_patch_bytes(link->patch);
    pg_model_hollow(link->model);
}

static void drop_oldest(Trail *trail)
{
    trail->size_bytes -= link_at(trail, 0)->size_bytes;
    g_ptr_array_remove_index(trail->links, 0);
}

void trail_offer(Trail *trail, PgModel *head, uint64_t position)
{
    if (position < trail->next_offer ||
        (!trail->links->len && head->used_bytes < trail->budget_bytes))
        return;
    trail->next_offer = position + MAX(trail->budget_bytes / BUDGET_BYTES_PER_SPACED_ITEM,
                                       COPIES_PER_SPACING * snapshots_copy_cost(head));
    if (!trail->links->len && pg_model_live_page_bytes(head) < trail->budget_bytes)
        return;
    take_patch(trail);
    Link *link = g_rc_box_new0(Link);
    link->position = position;
    link->model = pg_model_copy(head);
    link->used_bytes = head->used_bytes;
    link->size_bytes = snapshots_overhead_bytes(head);
    trail->size_bytes += link->size_bytes;
    g_ptr_array_add(trail->links, link);
    while (trail->links->len > 1 && trail->size_bytes > trail->budget_bytes / 2)
        drop_oldest(trail);
    if (trail->links->len < 2)
        return;
    trail->pair[0] = link_at(trail, trail->links->len - 2)->model;
    trail->pair[1] = link->model;
    trail->patcher = g_thread_new("patch", make_patch, trail);
}

uint64_t trail_bytes(const Trail *trail)
{
    return trail->size_bytes;
}

static guint count_up_to(const Trail *trail, uint64_t position)
{
    return PG_FIRST_WHERE(i, trail->links->len, link_at(trail, i)->position > position);
}

void trail_focus(Trail *trail, uint64_t position)
{
    guint here = count_up_to(trail, position);
    guint there = count_up_to(trail, trail->rewound.position);
    if (MAX(here, there) - MIN(here, there) > 2)
        g_clear_pointer(&trail->rewound.model, pg_model_free);
}

static const PgModel *whole_model_of(const Trail *trail, const Link *link)
{
    if (!link->patch)
        return link->model;
    return link->position == trail->rewound.position ? trail->rewound.model : NULL;
}

Rewind *trail_rewind(Trail *trail, uint64_t target, const Snapshot *start)
{
    guint count = count_up_to(trail, target);
    Link *goal = count ? link_at(trail, count - 1) : NULL;
    if (!goal || goal->position <= start->position)
        return NULL;
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func(link_unref);
    uint64_t cost_items = snapshots_copy_cost(goal->model);
    guint base = count - 1;
    for (; !whole_model_of(trail, link_at(trail, base)); base++) {
        g_ptr_array_add(links, g_rc_box_acquire(link_at(trail, base)));
        cost_items += ITEMS_PER_CHUNK * pg_model_patch_chunk_count(link_at(trail, base)->patch);
    }
    uint64_t grown_bytes = goal->used_bytes - MIN(start->model->used_bytes, goal->used_bytes);
    if (cost_items >= goal->position - start->position + grown_bytes / GROWN_BYTES_PER_ITEM)
        return NULL;

    Rewind *rewind = g_new(Rewind, 1);
    *rewind =
        (Rewind){trail, {pg_model_copy(goal->model), goal->position, 0}, g_steal_pointer(&links)};
    pg_model_fill(rewind->result.model, whole_model_of(trail, link_at(trail, base)));
    g_clear_pointer(&trail->rewound.model, pg_model_free);
    return rewind;
}

gboolean rewind_step(Rewind *rewind)
{
    if (!rewind->links->len)
        return FALSE;
    const Link *link = rewind->links->pdata[rewind->links->len - 1];
    pg_model_patch_apply(link->patch, rewind->result.model);
    g_ptr_array_remove_index(rewind->links, rewind->links->len - 1);
    return TRUE;
}

Snapshot rewind_finish(Rewind *rewind)
{
    Snapshot result = rewind->result;
    if (rewind->links->len)
        g_clear_pointer(&result.model, pg_model_free);
    else
        rewind->trail->rewound = (Snapshot){pg_model_copy(result.model), result.position, 0};
    g_ptr_array_unref(rewind->links);
    g_free(rewind);
    return result;
}
