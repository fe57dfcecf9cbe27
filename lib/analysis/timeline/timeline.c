#include "lib/analysis/timeline/timeline.h"

#include "lib/base/compare.h"
#include "lib/base/printable.h"
#include "lib/recording/bounds.h"
#include "lib/recording/counts.h"

#define FIRST_STEP_SHIFT 10

/* What one process did in one step of time. */
typedef struct {
    uint64_t step;
    uint64_t values[PG_LEVEL_COUNT];
    uint64_t counted[PG_LEVEL_COUNT]; /* These came as counts, so they happened somewhat earlier. */
    uint64_t last_held_bytes; /* This holds for the steps that follow, until the next point. */
} Point;

/* The history of a process, for as long as it kept one name and one cgroup. */
typedef struct {
    uint32_t space;
    const char *names[2];    /* They are interned, and the index is a PgGrouping. */
    GArray *points;          /* Point, in the order of time */
    uint64_t valgrind_pages; /* These of its touched pages are there only because of Valgrind. */
} Track;

struct PgLevels {
    const PgPass *pass;
    uint64_t start_ns;
    gboolean has_begun;
    unsigned step_shift;
    GPtrArray *tracks;
    GHashTable *latest_tracks; /* by space */
    const PgProcess *recent_process;
    Track *recent_track;
};

static void track_free(void *track)
{
    g_array_unref(((Track *)track)->points);
    g_free(track);
}

static void *start(const PgPass *pass)
{
    PgLevels *levels = g_new(PgLevels, 1);
    *levels = (PgLevels){.pass = pass,
                         .step_shift = FIRST_STEP_SHIFT,
                         .tracks = g_ptr_array_new_with_free_func(track_free),
                         .latest_tracks = g_hash_table_new(NULL, NULL)};
    return levels;
}

static void levels_free(void *data)
{
    PgLevels *levels = data;
    g_hash_table_unref(levels->latest_tracks);
    g_ptr_array_unref(levels->tracks);
    g_free(levels);
}

static void widen_track(Track *track)
{
    Point *points = (Point *)track->points->data;
    guint count = 0;
    uint64_t held_bytes = 0;
    for (guint i = 0; i < track->points->len; i++) {
        Point point = points[i];
        uint64_t *peak_bytes = &point.values[PG_LEVEL_HELD_BYTES];
        *peak_bytes = MAX(*peak_bytes, held_bytes);
        held_bytes = point.last_held_bytes;
        point.step /= 2;
        if (count && points[count - 1].step == point.step) {
            const uint64_t *before = points[--count].values;
            for (PgLevel level = 0; level < PG_LEVEL_COUNT; level++)
                point.counted[level] += points[count].counted[level];
            for (PgLevel level = 0; level < PG_LEVEL_COUNT; level++)
                point.values[level] = level == PG_LEVEL_HELD_BYTES
                                          ? MAX(point.values[level], before[level])
                                          : point.values[level] + before[level];
        }
        points[count++] = point;
    }
    g_array_set_size(track->points, count);
}

/* Returns the step in which the model's time lies. Steps become longer as the run does. */
static uint64_t present_step(PgLevels *levels)
{
    uint64_t elapsed_ns = levels->pass->model->time_ns - levels->start_ns;
    for (; elapsed_ns >> levels->step_shift >= PG_TIMELINE_STEPS; levels->step_shift++)
        for (guint i = 0; i < levels->tracks->len; i++)
            widen_track(levels->tracks->pdata[i]);
    return elapsed_ns >> levels->step_shift;
}

static Point *present_point(PgLevels *levels, Track *track)
{
    uint64_t step = present_step(levels);
    GArray *points = track->points;
    Point *last = points->len ? &g_array_index(points, Point, points->len - 1) : NULL;
    if (last && last->step == step)
        return last;
    Point point = {.step = step, .last_held_bytes = last ? last->last_held_bytes : 0};
    point.values[PG_LEVEL_HELD_BYTES] = point.last_held_bytes;
    g_array_append_val(points, point);
    return &g_array_index(points, Point, points->len - 1);
}

static Track *track_of(PgLevels *levels, const PgProcess *process, gboolean may_be_renamed)
{
    if (process == levels->recent_process && !may_be_renamed)
        return levels->recent_track;
    Track *track = g_hash_table_lookup(levels->latest_tracks, GUINT_TO_POINTER(process->space));
    if (!track || may_be_renamed) {
        const char *name = pg_names_intern(levels->pass->names, pg_process_name(process));
        const char *cgroup = pg_names_intern(levels->pass->names, process->cgroup);
        if (!track || track->names[PG_GROUP_BY_PROGRAM] != name ||
            track->names[PG_GROUP_BY_CGROUP] != cgroup) {
            uint64_t valgrind_pages = track ? track->valgrind_pages : 0;
            if (track && track->points->len)
                present_point(levels, track)->last_held_bytes = 0;
            track = g_new(Track, 1);
            *track = (Track){process->space,
                             {name, cgroup},
                             g_array_new(FALSE, FALSE, sizeof(Point)),
                             valgrind_pages};
            g_ptr_array_add(levels->tracks, track);
            g_hash_table_insert(levels->latest_tracks, GUINT_TO_POINTER(process->space), track);
        }
    }
    levels->recent_process = process;
    return levels->recent_track = track;
}

static Point *measure(PgLevels *levels, const PgProcess *process, gboolean may_be_renamed)
{
    Track *track = track_of(levels, process, may_be_renamed);
    Point *point = present_point(levels, track);
    uint64_t pages = pg_model_held_pages(levels->pass->model, process);
    pages -= MIN(pages, track->valgrind_pages);
    point->last_held_bytes = process->ended ? 0 : pages << levels->pass->model->page_shift;
    uint64_t *peak_bytes = &point->values[PG_LEVEL_HELD_BYTES];
    *peak_bytes = MAX(*peak_bytes, point->last_held_bytes);
    return point;
}

/* Takes in the processes that had memory before the span, or before the replay's checkpoint. */
static void begin(PgLevels *levels)
{
    const PgPass *pass = levels->pass;
    uint64_t end_ns;
    pg_pass_span(pass, &levels->start_ns, &end_ns);
    levels->start_ns = MIN(MAX(levels->start_ns, pass->model->restored_time_ns), end_ns);
    levels->has_begun = TRUE;
    for (guint i = 0; i < pass->model->processes->len; i++) {
        const PgProcess *process = pass->model->processes->pdata[i];
        if (!process->ended && pg_filter_takes_process(pass->filter, process))
            measure(levels, process, TRUE);
    }
    /* Nothing has happened between the start and now, so this is what they had all that time. */
    for (guint i = 0; i < levels->tracks->len; i++) {
        GArray *points = ((Track *)levels->tracks->pdata[i])->points;
        if (points->len)
            g_array_index(points, Point, 0).step = 0;
    }
}

static void observe(void *data, const PgStep *step)
{
    PgLevels *levels = data;
    const PgItem *item = step->item;
    /* The model's own weight is 0 only on Valgrind's pages, whatever the filter leaves out. */
    if (item->kind == PG_KIND(TOUCH) && step->process && !step->model->step.weight &&
        !(step->left_out & PG_OTHER_PROCESS))
        track_of(levels, step->process, FALSE)->valgrind_pages++;
    if (step->left_out & PG_OTHER_TIME || item->kind == PG_KIND(BLOCK))
        return;
    if (!levels->has_begun)
        begin(levels);
    present_step(levels);
    if (!step->process || step->left_out & PG_OTHER_PROCESS)
        return;
    Point *point = measure(levels, step->process, step->changes & PG_CHANGED_PROCESS);
    gboolean is_counted = item->kind != PG_KIND(NOTE)
                              ? item->event.count != 0
                              : pg_item_note(item, PG_NOTE(STALL)) && item->note->stall->count;
    uint64_t *values = is_counted ? point->counted : point->values;
    values[PG_LEVEL_WAITED_NS] += step->weight * pg_item_waited_ns(item);
    if (pg_kind_is(item->kind, PG_IS_PAGE_IN))
        values[PG_LEVEL_PAGE_INS] += step->weight;
    else if (item->kind == PG_KIND(CACHE_ADD))
        values[PG_LEVEL_READ_BYTES] += pg_event_amount(item, step->weight)
                                       << step->model->page_shift;
}

/* Reclaim takes pages from a process that has no event of its own. */
static void page_changed(void *data, const PgProcess *process, PgPage before G_GNUC_UNUSED,
                         PgPage after)
{
    PgLevels *levels = data;
    if (after.state != PG_PAGE_RESIDENT && after.state != PG_PAGE_TOUCHED && levels->has_begun &&
        !levels->pass->has_ended && pg_filter_takes_process(levels->pass->filter, process))
        measure(levels, process, FALSE);
}

const PgAnalysis pg_timeline_analysis = {
    .start = start, .observe = observe, .page_changed = page_changed, .free = levels_free};

/* ---- Reading out ---- */

typedef struct {
    PgSeries series;
    double importance;
} Candidate;

static void series_free(void *data)
{
    PgSeries *series = data;
    g_array_unref(series->spaces);
    g_free(series->name);
    g_free(series);
}

static PgSeries *series_new(const char *name)
{
    Candidate *candidate = g_new0(Candidate, 1);
    candidate->series.name = name ? pg_printable(*name ? name : "(unknown)") : NULL;
    candidate->series.spaces = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return &candidate->series;
}

/* Spreads a point's counts over the steps in which they were made, from the track's first on. */
static void add_counted(PgSeries *series, const Track *track, const Point *point, uint64_t step_ns)
{
    uint64_t age = point->step - g_array_index(track->points, Point, 0).step;
    uint64_t count = CLAMP((PG_COUNT_PERIOD_NS + step_ns / 2) / step_ns, 1, age + 1);
    for (PgLevel level = 0; level < PG_LEVEL_COUNT; level++)
        for (uint64_t n = 0; point->counted[level] && n < count; n++)
            series->values[level][point->step - n] +=
                pg_even_part(point->counted[level], count, (n + track->space) % count);
}

static void add_track(PgSeries *series, const Track *track, const PgTimeline *timeline)
{
    g_array_append_val(series->spaces, track->space);
    for (guint i = 0; i < track->points->len; i++) {
        const Point *point = &g_array_index(track->points, Point, i);
        for (PgLevel level = 0; level < PG_LEVEL_COUNT; level++)
            series->values[level][point->step] += point->values[level];
        add_counted(series, track, point, timeline->step_ns);
        uint64_t end = i + 1 < track->points->len ? point[1].step : timeline->step_count;
        for (uint64_t step = point->step + 1; point->last_held_bytes && step < end; step++)
            series->values[PG_LEVEL_HELD_BYTES][step] += point->last_held_bytes;
    }
}

static double sum_of(const PgSeries *series, PgLevel level)
{
    double sum = 0;
    for (guint step = 0; step < PG_TIMELINE_STEPS; step++)
        sum += (double)series->values[level][step];
    return sum;
}

static int compare_importance(const void *left, const void *right)
{
    const Candidate *a = *(Candidate *const *)left;
    const Candidate *b = *(Candidate *const *)right;
    return PG_COMPARE(b->importance, a->importance) ?: strcmp(a->series.name, b->series.name);
}

static void rank(GPtrArray *all)
{
    for (PgLevel level = 0; level < PG_LEVEL_COUNT; level++) {
        double total = 1;
        for (guint i = 0; i < all->len; i++)
            total += sum_of(all->pdata[i], level);
        for (guint i = 0; i < all->len; i++) {
            Candidate *candidate = all->pdata[i];
            candidate->importance =
                MAX(candidate->importance, sum_of(&candidate->series, level) / total);
        }
    }
    g_ptr_array_sort(all, compare_importance);
}

static void fold_the_rest(GPtrArray *all, guint kept_count)
{
    PgSeries *others = series_new(NULL);
    for (guint i = kept_count; i < all->len; i++) {
        const PgSeries *series = all->pdata[i];
        g_array_append_vals(others->spaces, series->spaces->data, series->spaces->len);
        for (PgLevel level = 0; level < PG_LEVEL_COUNT; level++)
            for (guint step = 0; step < PG_TIMELINE_STEPS; step++)
                others->values[level][step] += series->values[level][step];
    }
    g_ptr_array_set_size(all, (int)kept_count);
    g_ptr_array_add(all, others);
}

PgTimeline *pg_timeline_new(uint64_t start_ns, uint64_t step_ns, guint step_count)
{
    PgTimeline *timeline = g_new(PgTimeline, 1);
    *timeline = (PgTimeline){.start_ns = start_ns,
                             .step_ns = step_ns,
                             .step_count = step_count,
                             .series = g_ptr_array_new_with_free_func(series_free)};
    return timeline;
}

PgSeries *pg_timeline_add_series(PgTimeline *timeline, const char *name)
{
    PgSeries *series = series_new(name);
    g_ptr_array_add(timeline->series, series);
    return series;
}

PgTimeline *pg_levels_timeline(const PgLevels *levels, PgGrouping grouping, guint max_series)
{
    const Pagein__RunHeader *header = levels->pass->model->header;
    uint64_t begin_ns;
    uint64_t end_ns;
    pg_pass_span(levels->pass, &begin_ns, &end_ns);
    uint64_t start_ns = levels->has_begun ? levels->start_ns : begin_ns;
    PgTimeline *timeline =
        pg_timeline_new(start_ns, UINT64_C(1) << levels->step_shift,
                        MIN(((end_ns - start_ns) >> levels->step_shift) + 1, PG_TIMELINE_STEPS));
    timeline->knows[PG_LEVEL_WAITED_NS] = pg_run_holds(header, PG_FACT(LATENCIES));
    timeline->knows[PG_LEVEL_HELD_BYTES] =
        pg_run_holds(header, PG_FACT(FRAMES) | PG_FACT(TOUCHES) | PG_FACT(COUNTED));
    timeline->knows[PG_LEVEL_READ_BYTES] = pg_run_holds(header, PG_FACT(PAGE_CACHE));
    timeline->knows[PG_LEVEL_PAGE_INS] = pg_run_holds(header, PG_FACTS_OF_PAGES);

    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < levels->tracks->len; i++) {
        const Track *track = levels->tracks->pdata[i];
        PgSeries *series = g_hash_table_lookup(by_name, track->names[grouping]);
        if (!series) {
            series = pg_timeline_add_series(timeline, track->names[grouping]);
            g_hash_table_insert(by_name, (char *)track->names[grouping], series);
        }
        add_track(series, track, timeline);
    }
    rank(timeline->series);
    if (timeline->series->len > max_series)
        fold_the_rest(timeline->series, max_series);
    for (guint i = 0; i < timeline->series->len; i++)
        pg_spaces_sort(((PgSeries *)timeline->series->pdata[i])->spaces);
    return timeline;
}

void pg_timeline_free(PgTimeline *timeline)
{
    g_ptr_array_unref(timeline->series);
    g_free(timeline);
}
