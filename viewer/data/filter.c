#include "data/filter.h"

#include <stdlib.h>
#include <string.h>

#include "data/history.h"

static int compare_spaces(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

Filter *filter_new(const uint32_t *spaces, guint count)
{
    if (count == 0)
        return NULL;
    Filter *filter = g_atomic_rc_box_alloc0(sizeof *filter + count * sizeof spaces[0]);
    filter->count = count;
    for (guint i = 0; i < count; i++) {
        filter->spaces[i] = spaces[i];
        filter->bits |= history_space_bit(spaces[i]);
    }
    qsort(filter->spaces, count, sizeof spaces[0], compare_spaces);
    return filter;
}

Filter *filter_ref(Filter *filter)
{
    return filter ? g_atomic_rc_box_acquire(filter) : NULL;
}

void filter_unref(Filter *filter)
{
    if (filter)
        g_atomic_rc_box_release(filter);
}

gboolean filter_passes(const Filter *filter, uint32_t space)
{
    return !filter ||
           ((filter->bits & history_space_bit(space)) &&
            bsearch(&space, filter->spaces, filter->count, sizeof space, compare_spaces));
}

gboolean filter_equal(const Filter *a, const Filter *b)
{
    if (!a || !b)
        return a == b;
    return a->count == b->count && !memcmp(a->spaces, b->spaces, a->count * sizeof a->spaces[0]);
}
