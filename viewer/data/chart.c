#include "viewer/data/chart.h"

#include <string.h>

#include "viewer/data/stripes.h"

#define PART_ITEMS (1 << 21)

struct Charter {
    Session *session;
    Job *job;
    gboolean detailed;
    gboolean active;
    void (*ready)(void *);
    void *data;

    Chart *chart;
    Plot *plot;       /* This is the plot for a filter or a range. A task owns it while it works. */
    uint64_t charted; /* The chart covers the run up to this position. */
};

typedef struct {
    gboolean detailed;
    PgFilter *filter;
    GHashTable *namesakes; /* Only a detailed task has these. */
    Plot *plot;            /* If this is NULL, the task uses the run's own plot. */
    uint64_t until_ns;
    uint64_t first;
    uint64_t end;
    Chart *chart;
    uint64_t positions[PLOT_BUCKETS];
} Task;

static void stripe_clear(void *stripe)
{
    g_free(((Stripe *)stripe)->name);
}

static void chart_free(Chart *chart)
{
    g_array_unref(chart->dots);
    g_array_unref(chart->stripes);
    g_free(chart);
}

static void *prepare(void *owner)
{
    Charter *charter = owner;
    const Session *session = charter->session;
    const Run *run = session->run;
    if (!charter->active || charter->charted >= run->position)
        return NULL;
    Task *task = g_new0(Task, 1);
    task->detailed = charter->detailed;
    task->filter = pg_filter_ref(session->filter);
    task->namesakes = task->detailed ? stripes_find_namesakes(run->head) : NULL;
    task->until_ns = charter->detailed ? session->until_ns : 0;
    task->first = charter->charted;
    task->end = run->position;
    task->plot = g_steal_pointer(&charter->plot);
    if (!task->plot && (task->filter || task->until_ns))
        task->plot =
            plot_new(task->until_ns ? session->from_ns : run->start_ns, run->head->page_shift);
    if (task->plot)
        task->plot->run_start_ns = run->start_ns;
    return task;
}

static void task_free(void *data)
{
    Task *task = data;
    pg_filter_unref(task->filter);
    g_clear_pointer(&task->namesakes, g_hash_table_unref);
    g_free(task->plot);
    g_clear_pointer(&task->chart, chart_free);
    g_free(task);
}

static gboolean visit(const PgItem *item, uint64_t position, void *data)
{
    Task *task = data;
    if (pg_filter_takes_space(task->filter, item->space))
        plot_add(task->plot, item, position);
    return TRUE;
}

/* Plots the next part of the task's items, and moves the task's `end` back to where it stopped. */
static void extend_plot(Run *run, Task *task, GCancellable *cancel)
{
    Walk walk = {task->first, task->end, FALSE, task->filter ? task->filter->space_bits : 0,
                 visit,       task};
    if (task->until_ns) {
        uint64_t before_ns = MAX(task->plot->start_ns, 1) - 1;
        walk.first = MAX(walk.first, history_position_after(run->history, before_ns));
        walk.end = MIN(walk.end, history_position_after(run->history, task->until_ns));
    }
    if (walk.end > walk.first + PART_ITEMS)
        task->end = walk.end = walk.first + PART_ITEMS;
    history_walk(run->history, &walk, cancel);
}

static void add_dots(Chart *chart, const PlotSample *sample, guint bucket)
{
    for (guint i = 0; i < sample->count; i++)
        g_array_append_vals(chart->dots, &(Dot){.point = sample->points[i], .bucket = bucket}, 1);
}

static void copy_plot(Task *task, const Plot *plot)
{
    Chart *chart = task->chart;
    chart->start_ns = plot->start_ns;
    chart->bucket_ns = UINT64_C(1) << plot->bucket_shift;
    chart->bucket_count = plot->bucket_count;
    for (guint i = 0; i < plot->bucket_count; i++) {
        const PlotBucket *bucket = &plot->buckets[i];
        memcpy(chart->counts[i], bucket->counts, sizeof bucket->counts);
        task->positions[i] = bucket->position;
        if (!task->detailed)
            continue;
        add_dots(chart, &bucket->reads, i);
        add_dots(chart, &bucket->pages, i);
    }
}

static void work(Run *run, void *data, GCancellable *cancel)
{
    Task *task = data;
    task->chart = g_new0(Chart, 1);
    task->chart->dots = g_array_new(FALSE, FALSE, sizeof(Dot));
    task->chart->stripes = g_array_new(FALSE, FALSE, sizeof(Stripe));
    g_array_set_clear_func(task->chart->stripes, stripe_clear);
    if (task->plot) {
        extend_plot(run, task, cancel);
        copy_plot(task, task->plot);
    } else {
        g_mutex_lock(&run->plot_lock);
        copy_plot(task, run->plot);
        g_mutex_unlock(&run->plot_lock);
    }
    if (task->detailed)
        stripes_place_dots(task->chart->dots, task->namesakes);
}

static void sum_levels(const Session *session, const Task *task)
{
    Chart *chart = task->chart;
    const PgModel *head = session->run->head;
    chart->end_ns = MAX(task->until_ns ? task->until_ns : head->time_ns, chart->start_ns + 1);
    double levels_per_ns = CHART_LEVELS / (double)(chart->end_ns - chart->start_ns);
    for (guint i = 0; i < head->processes->len; i++) {
        uint32_t space = ((const PgProcess *)head->processes->pdata[i])->space;
        const GArray *samples = pg_filter_takes_space(task->filter, space)
                                    ? ledger_samples(session->run->ledger, space)
                                    : NULL;
        const uint64_t *before = (const uint64_t[TALLY_COUNT]){0};
        for (guint n = 0; samples && n < samples->len; n++) {
            const Sample *sample = &g_array_index(samples, Sample, n);
            if (sample->time_ns > chart->end_ns)
                break;
            double since_ns = (double)(MAX(sample->time_ns, chart->start_ns) - chart->start_ns);
            guint level = (guint)MIN(since_ns * levels_per_ns, CHART_LEVELS - 1);
            chart->resident_pages[level] +=
                sample->tallies[TALLY_RESIDENT] - before[TALLY_RESIDENT];
            chart->swapped_pages[level] += sample->tallies[TALLY_SWAPPED] - before[TALLY_SWAPPED];
            before = sample->tallies;
        }
    }
    for (guint level = 1; level < CHART_LEVELS; level++) {
        chart->resident_pages[level] += chart->resident_pages[level - 1];
        chart->swapped_pages[level] += chart->swapped_pages[level - 1];
    }
}

static void finish(void *owner, void *data)
{
    Charter *charter = owner;
    Task *task = data;
    if (task->detailed) {
        stripes_name(task->chart, charter->session, task->positions);
        sum_levels(charter->session, task);
    }
    g_clear_pointer(&charter->chart, chart_free);
    charter->chart = g_steal_pointer(&task->chart);
    charter->plot = g_steal_pointer(&task->plot);
    charter->charted = task->end;
    charter->ready(charter->data);
    if (task->end - task->first >= PART_ITEMS && charter->plot)
        job_request(charter->job);
}

static void on_change(void *data, Change changes)
{
    Charter *charter = data;
    if (changes & CHANGE_RUN)
        g_clear_pointer(&charter->chart, chart_free);
    if (changes & CHANGE_FILTER || (changes & CHANGE_RANGE && charter->detailed)) {
        job_cancel(charter->job);
        g_clear_pointer(&charter->plot, g_free);
        charter->charted = 0;
    }
    job_request(charter->job);
}

Charter *charter_new(Session *session, gboolean detailed, void (*ready)(void *), void *data)
{
    static const JobKind kind = {prepare, work, finish, task_free};
    Charter *charter = g_new0(Charter, 1);
    charter->session = session;
    charter->job = job_new(session, &kind, charter);
    charter->detailed = detailed;
    charter->ready = ready;
    charter->data = data;
    session_watch(session, CHANGE_SLOW | CHANGE_FILTER | CHANGE_RANGE, on_change, charter);
    return charter;
}

void charter_set_active(Charter *charter, gboolean active)
{
    charter->active = active;
    job_request(charter->job);
}

const Chart *charter_chart(const Charter *charter)
{
    return charter->chart;
}
