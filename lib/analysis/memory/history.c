#include "lib/analysis/memory/history.h"

#include "lib/base/compare.h"

#define FIRST_STEP_NS UINT64_C(1000000)
#define KEPT_GROUPS 24
/* A census is due once this part of the memory has come, gone, or changed hands in the heap. */
#define CHANGE_FRACTION 50
/* A teardown takes at most this part of the span, and frees all but that part of what is freed. */
#define TEARDOWN_FRACTION 10

/* What one census has found. A point is a reference-counted box. */
typedef struct {
    PgInstant instant;
    uint64_t waste_bytes;
    guint count;
    struct {
        const PgMemoryOwner *group;
        uint64_t size_bytes;
    } groups[KEPT_GROUPS];
} Point;

/* Both points are NULL if the step of time has had no census. */
typedef struct {
    Point *highest;
    Point *last;
} Slot;

struct PgHistory {
    const PgResidency *residency;
    PgOwnerBook *book;
    uint64_t start_ns;
    uint64_t step_ns; /* It is 0 until the span has begun. */
    uint64_t due_ns;  /* No census is taken before this time, except at the end of a batch. */
    Slot slots[PG_TIMELINE_STEPS];

    /* These are as they were at the latest census. */
    uint64_t resident_bytes;
    uint64_t heap_change_count;
    uint64_t event_count;
};

PgHistory *pg_history_new(const PgResidency *residency, PgOwnerBook *book)
{
    PgHistory *history = g_new0(PgHistory, 1);
    history->residency = residency;
    history->book = book;
    return history;
}

static void clear_slot(Slot *slot)
{
    g_clear_pointer(&slot->highest, g_rc_box_release);
    g_clear_pointer(&slot->last, g_rc_box_release);
}

void pg_history_free(PgHistory *history)
{
    for (guint i = 0; i < PG_TIMELINE_STEPS; i++)
        clear_slot(&history->slots[i]);
    g_free(history);
}

static void add_point(Slot *slot, Point *point)
{
    if (!point)
        return;
    gboolean is_highest =
        !slot->highest || point->instant.resident_bytes >= slot->highest->instant.resident_bytes;
    Slot next = {g_rc_box_acquire(is_highest ? point : slot->highest), g_rc_box_acquire(point)};
    clear_slot(slot);
    *slot = next;
}

/* Doubles the steps until the timeline reaches a time, and returns the step of that time. */
static guint reach(PgHistory *history, uint64_t time_ns)
{
    uint64_t age_ns = time_ns - MIN(history->start_ns, time_ns);
    for (; age_ns / history->step_ns >= PG_TIMELINE_STEPS; history->step_ns *= 2) {
        for (guint i = 1; i < PG_TIMELINE_STEPS; i++) {
            add_point(&history->slots[i / 2], history->slots[i].highest);
            add_point(&history->slots[i / 2], history->slots[i].last);
            clear_slot(&history->slots[i]);
        }
    }
    return age_ns / history->step_ns;
}

static void take_point(PgHistory *history)
{
    const PgPass *pass = history->residency->pass;
    g_autoptr(PgCensus) census =
        pg_census_take(pass->model, history->book, &(PgCensusQuery){.filter = pass->filter});
    g_autoptr(GArray) groups = pg_census_groups(census, PG_AMOUNT_RESIDENT);
    Point *point = g_rc_box_new0(Point);
    point->instant = history->residency->now;
    point->waste_bytes = census->bytes[PG_AMOUNT_FREED] + census->bytes[PG_AMOUNT_PINNED];
    for (; point->count < MIN(groups->len, KEPT_GROUPS); point->count++) {
        const PgOwned *row = &g_array_index(groups, PgOwned, point->count);
        point->groups[point->count].group = row->owner->group;
        point->groups[point->count].size_bytes = row->bytes[PG_AMOUNT_RESIDENT];
    }
    guint step = reach(history, point->instant.time_ns);
    add_point(&history->slots[step], point);
    history->due_ns = history->start_ns + (step + 2) * history->step_ns;
    history->resident_bytes = point->instant.resident_bytes;
    history->heap_change_count = pass->model->heap_change_count;
    history->event_count = pass->model->event_count;
    g_rc_box_release(point);
}

/* Pages that come and go change no total, but in the end they may all have other owners. */
static gboolean has_changed(const PgHistory *history)
{
    const PgModel *model = history->residency->pass->model;
    uint64_t now_bytes = history->residency->now.resident_bytes;
    uint64_t changed_bytes =
        MAX(now_bytes, history->resident_bytes) - MIN(now_bytes, history->resident_bytes) +
        ((model->heap_change_count - history->heap_change_count) << model->page_shift) / 4;
    return changed_bytes > now_bytes / CHANGE_FRACTION ||
           (model->event_count - history->event_count) << model->page_shift >
               MAX(now_bytes, 1u << 20);
}

void pg_history_observe(PgHistory *history, const PgStep *step)
{
    if (step->left_out & PG_OTHER_TIME)
        return;
    if (!history->step_ns) {
        uint64_t end_ns;
        pg_pass_span(history->residency->pass, &history->start_ns, &end_ns);
        history->start_ns = MAX(history->start_ns, step->model->restored_time_ns);
        history->step_ns = FIRST_STEP_NS;
    }
    /* What is resident now stays so until the next item, however much later that comes. */
    uint64_t until_ns = step->next ? step->next->time_ns : step->model->time_ns;
    if (until_ns >= history->due_ns && has_changed(history))
        take_point(history);
}

void pg_history_pause(PgHistory *history)
{
    const PgPass *pass = history->residency->pass;
    if (history->step_ns && !pass->has_ended && has_changed(history))
        take_point(history);
}

/*
 * Fills in the points that stand for each step of the span so far, and returns the number of steps.
 */
static guint list_points(const PgHistory *history, const Point **highest, const Point **last)
{
    uint64_t begin_ns;
    uint64_t end_ns;
    pg_pass_span(history->residency->pass, &begin_ns, &end_ns);
    guint count = history->step_ns ? reach((PgHistory *)history, end_ns) + 1 : 0;
    for (guint i = 0; i < count; i++) {
        const Point *before = i ? last[i - 1] : NULL;
        const Slot *slot = &history->slots[i];
        last[i] = slot->last ?: before;
        highest[i] = slot->highest && !(before && before->instant.resident_bytes >
                                                      slot->highest->instant.resident_bytes)
                         ? slot->highest
                         : before;
    }
    return count;
}

static int compare_areas(const void *left, const void *right, void *areas)
{
    return PG_COMPARE(g_hash_table_lookup(areas, right), g_hash_table_lookup(areas, left))
               ?: PG_COMPARE(((const PgMemoryOwner *)left)->index,
                             ((const PgMemoryOwner *)right)->index);
}

/*
 * Returns the series of a group. One place may have both allocated and faulted, and gets only one.
 */
static PgSeries *series_of(PgTimeline *timeline, GHashTable *by_name, const PgMemoryOwner *group)
{
    char *name =
        g_strconcat(group->kind == PG_OWNER_FREED ? "freed, from " : "", group->label, NULL);
    PgSeries *series = g_hash_table_lookup(by_name, name) ?: pg_timeline_add_series(timeline, name);
    g_hash_table_insert(by_name, name, series);
    return series;
}

PgTimeline *pg_history_timeline(const PgHistory *history, guint max_series)
{
    const Point *points[PG_TIMELINE_STEPS];
    const Point *last[PG_TIMELINE_STEPS];
    guint count = list_points(history, points, last);
    PgTimeline *timeline =
        pg_timeline_new(history->start_ns, history->step_ns ?: FIRST_STEP_NS, count);
    timeline->knows[PG_LEVEL_HELD_BYTES] = TRUE;

    g_autoptr(GHashTable) areas = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < count; i++) {
        for (guint n = 0; points[i] && n < points[i]->count; n++) {
            void *group = (void *)points[i]->groups[n].group;
            gsize area = GPOINTER_TO_SIZE(g_hash_table_lookup(areas, group)) +
                         points[i]->groups[n].size_bytes;
            g_hash_table_insert(areas, group, GSIZE_TO_POINTER(area));
        }
    }
    g_autoptr(GList) groups =
        g_list_sort_with_data(g_hash_table_get_keys(areas), compare_areas, areas);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) series = g_hash_table_new(NULL, NULL);
    for (const GList *group = groups; group && timeline->series->len < max_series;
         group = group->next)
        g_hash_table_insert(series, group->data, series_of(timeline, by_name, group->data));
    PgSeries *others = pg_timeline_add_series(timeline, NULL);
    for (guint i = 0; i < count; i++) {
        uint64_t rest_bytes = points[i] ? points[i]->instant.resident_bytes : 0;
        for (guint n = 0; points[i] && n < points[i]->count; n++) {
            PgSeries *own = g_hash_table_lookup(series, points[i]->groups[n].group);
            uint64_t size_bytes = own ? MIN(points[i]->groups[n].size_bytes, rest_bytes) : 0;
            rest_bytes -= size_bytes;
            if (own)
                own->values[PG_LEVEL_HELD_BYTES][i] += size_bytes;
        }
        others->values[PG_LEVEL_HELD_BYTES][i] = rest_bytes;
    }
    return timeline;
}

PgInstant pg_history_find_waste(const PgHistory *history)
{
    const Point *highest[PG_TIMELINE_STEPS];
    const Point *points[PG_TIMELINE_STEPS];
    guint count = list_points(history, highest, points);
    PgInstant found = {0};
    uint64_t largest_area = 0;
    for (guint first = 0; first < count; first++) {
        uint64_t least_bytes = UINT64_MAX;
        for (guint last = first; last < count && points[last] && points[last]->waste_bytes;
             last++) {
            least_bytes = MIN(least_bytes, points[last]->waste_bytes);
            if (least_bytes * (last - first + 1) <= largest_area)
                continue;
            largest_area = least_bytes * (last - first + 1);
            guint middle = (first + last) / 2;
            found = points[middle]->instant;
            found.time_ns = MAX(found.time_ns, history->start_ns + (middle + 1) * history->step_ns);
        }
    }
    return found;
}

uint64_t pg_history_find_teardown(const PgHistory *history, const PgCensus *census)
{
    const Point *highest[PG_TIMELINE_STEPS];
    const Point *points[PG_TIMELINE_STEPS];
    guint count = history ? list_points(history, highest, points) : 0;
    for (guint i = count; i-- > count - count / TEARDOWN_FRACTION;) {
        const Point *point = points[i];
        if (point && point->instant.time_ns < census->time_ns &&
            point->waste_bytes < census->bytes[PG_AMOUNT_FREED] / TEARDOWN_FRACTION)
            return point->instant.time_ns;
    }
    return 0;
}
