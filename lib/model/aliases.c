#include "lib/model/aliases.h"

#include "lib/base/compare.h"

#define FIRST_AREA (UINT64_C(1) << 53) /* the index of a page has at most 52 bits */
#define AREA_PAGES (UINT64_C(1) << 36)
#define MIN_ALIASED_PAGES 16 /* Fewer pages are as cheap to move as an alias is. */

struct PgAliases {
    GArray *list;
    uint64_t next_area;
};

PgAliases *pg_aliases_new(void)
{
    PgAliases *aliases = g_new(PgAliases, 1);
    *aliases = (PgAliases){g_array_new(FALSE, FALSE, sizeof(PgAlias)), FIRST_AREA};
    return aliases;
}

PgAliases *pg_aliases_copy(const PgAliases *aliases)
{
    if (!aliases)
        return NULL;
    PgAliases *copy = g_new(PgAliases, 1);
    *copy = (PgAliases){g_array_copy(aliases->list), aliases->next_area};
    return copy;
}

void pg_aliases_free(PgAliases *aliases)
{
    if (aliases)
        g_array_unref(aliases->list);
    g_free(aliases);
}

const GArray *pg_aliases_list(const PgAliases *aliases)
{
    return aliases->list;
}

static PgAlias *at(const PgAliases *aliases, guint position)
{
    return position < aliases->list->len ? &g_array_index(aliases->list, PgAlias, position) : NULL;
}

/* Returns the position of the first alias that ends after `index`. */
static guint position_after(const PgAliases *aliases, uint64_t index)
{
    return PG_FIRST_WHERE(i, aliases->list->len,
                          g_array_index(aliases->list, PgAlias, i).end > index);
}

uint64_t pg_aliases_find(const PgAliases *aliases, uint64_t index, uint64_t end, uint64_t *count)
{
    const PgAlias *alias = aliases ? at(aliases, position_after(aliases, index)) : NULL;
    gboolean is_aliased = alias && alias->first <= index;
    *count = MIN(end, !alias ? end : is_aliased ? alias->end : alias->first) - index;
    return is_aliased ? alias->table_first + (index - alias->first) : index;
}

uint64_t pg_aliases_reverse(const PgAliases *aliases, uint64_t table_index)
{
    for (guint i = 0; aliases && table_index >= FIRST_AREA && i < aliases->list->len; i++) {
        const PgAlias *alias = at(aliases, i);
        if (table_index - alias->table_first < alias->end - alias->first)
            return alias->first + (table_index - alias->table_first);
    }
    return table_index;
}

void pg_aliases_drop(PgAliases *aliases, uint64_t first, uint64_t end)
{
    guint from = position_after(aliases, first);
    const PgAlias *lowest = at(aliases, from);
    from += lowest && lowest->first < first;
    guint until = position_after(aliases, end);
    if (from < until)
        g_array_remove_range(aliases->list, from, until - from);
}

static void split_at(PgAliases *aliases, uint64_t index)
{
    guint position = position_after(aliases, index);
    PgAlias *upper = at(aliases, position);
    if (!upper || upper->first >= index)
        return;
    PgAlias lower = {upper->first, index, upper->table_first, FALSE};
    upper->table_first += index - upper->first;
    upper->first = index;
    g_array_insert_val(aliases->list, position, lower);
}

void pg_aliases_cut(PgAliases *aliases, uint64_t first, uint64_t end)
{
    split_at(aliases, first);
    split_at(aliases, end);
    pg_aliases_drop(aliases, first, end);
}

uint64_t pg_aliases_move(PgAliases *aliases, uint64_t first, uint64_t new_first, uint64_t count)
{
    split_at(aliases, first);
    split_at(aliases, first + count);
    guint position = position_after(aliases, first);
    const PgAlias *found = at(aliases, position);
    PgAlias moved = {new_first, new_first + count, 0, TRUE};
    if (found && found->first == first) {
        moved.table_first = found->table_first;
        moved.can_grow = found->can_grow;
        g_array_remove_index(aliases->list, position);
    }

    /* The pages that a block has grown by since its last move join the block's alias. */
    position = position_after(aliases, new_first);
    PgAlias *below = at(aliases, position - 1);
    uint64_t beyond = below ? below->table_first + (below->end - below->first) : 0;
    if (!moved.table_first && below && below->end == new_first && below->can_grow &&
        count < AREA_PAGES - beyond % AREA_PAGES) {
        below->end += count;
        return beyond;
    }
    if (!moved.table_first) {
        /* After the last area, `next_area` wraps around to 0. */
        if (count < MIN_ALIASED_PAGES || count >= AREA_PAGES || !aliases->next_area)
            return new_first;
        moved.table_first = aliases->next_area;
        aliases->next_area += AREA_PAGES;
    }
    g_array_insert_val(aliases->list, position, moved);
    return moved.table_first;
}
