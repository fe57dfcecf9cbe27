#include "lib/analysis/order/merge.h"

#include <string.h>

#include "lib/base/compare.h"

typedef struct {
    uint32_t number;
    uint32_t run_count;
    double time; /* The sum of its times of first use. In each run, time goes from 0 to 1. */
    uint64_t *runs;
} Thing;

typedef struct {
    const Thing *things;
    guint count;
} Group;

static int compare_things(const void *left, const void *right, void *word_count)
{
    const Thing *a = left;
    const Thing *b = right;
    if (a->run_count != b->run_count)
        return a->run_count > b->run_count ? -1 : 1;
    int order = memcmp(a->runs, b->runs, *(size_t *)word_count * sizeof(uint64_t));
    return order ? order : PG_COMPARE(a->time, b->time);
}

static guint distance(const Thing *a, const Thing *b, size_t word_count)
{
    guint count = 0;
    for (size_t i = 0; i < word_count; i++)
        count += __builtin_popcountll(a->runs[i] ^ b->runs[i]);
    return count;
}

/*
 * Removes and returns the group whose runs differ least from those of `from`. A tie goes to the
 * group that more runs use, since an unseen run is more likely to use it too.
 */
static Group take_nearest(GArray *groups, const Thing *from, size_t word_count)
{
    guint best = 0;
    guint best_distance = G_MAXUINT;
    for (guint i = 0; from && i < groups->len && best_distance > 1; i++) {
        guint found = distance(from, g_array_index(groups, Group, i).things, word_count);
        if (found < best_distance) {
            best = i;
            best_distance = found;
        }
    }
    Group group = g_array_index(groups, Group, best);
    g_array_remove_index(groups, best);
    return group;
}

static GArray *collect(const GPtrArray *sequences, uint32_t limit, size_t word_count)
{
    GArray *things = g_array_new(FALSE, FALSE, sizeof(Thing));
    g_autofree uint32_t *places = g_new0(uint32_t, limit); /* an index into `things`, plus 1 */
    for (guint run = 0; run < sequences->len; run++) {
        const GArray *sequence = sequences->pdata[run];
        for (guint i = 0; i < sequence->len; i++) {
            uint32_t number = g_array_index(sequence, uint32_t, i);
            if (!places[number]) {
                Thing fresh = {.number = number, .runs = g_new0(uint64_t, word_count)};
                places[number] = g_array_append_val(things, fresh)->len;
            }
            Thing *thing = &g_array_index(things, Thing, places[number] - 1);
            thing->runs[run / 64] |= UINT64_C(1) << run % 64;
            thing->run_count++;
            thing->time += (double)i / sequence->len;
        }
    }
    return things;
}

GArray *pg_merge_sequences(const GPtrArray *sequences, uint32_t limit)
{
    size_t word_count = (sequences->len + 63) / 64;
    g_autoptr(GArray) things = collect(sequences, limit, word_count);
    g_array_sort_with_data(things, compare_things, &word_count);

    const Thing *all = (const Thing *)things->data;
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(Group));
    for (guint i = 0; i < things->len; i++) {
        if (i == 0 || distance(&all[i - 1], &all[i], word_count))
            g_array_append_vals(groups, &(Group){&all[i], 0}, 1);
        g_array_index(groups, Group, groups->len - 1).count++;
    }

    GArray *merged = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), things->len);
    for (Group group = {0}; groups->len;) {
        group = take_nearest(groups, group.things, word_count);
        for (guint i = 0; i < group.count; i++)
            g_array_append_vals(merged, &group.things[i].number, 1);
    }
    for (guint i = 0; i < things->len; i++)
        g_free(all[i].runs);
    return merged;
}
