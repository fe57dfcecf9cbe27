#include "viewer/data/comparison.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/import/open.h"
#include "lib/model/apply.h"
#include "lib/model/gaps.h"
#include "lib/model/replay.h"

/* One of the two runs. It is counted by references, and does not change once it has been read. */
typedef struct {
    char *name;
    GString *gaps;
    PgModel *model;
    PgPass *pass;
    const PgUsage *usage; /* This is NULL if the run could not be read. */
    GError *error;
} Side;

typedef struct {
    Difference difference;
    Side *own;
    Side *other;
    gboolean own_is_new; /* The task has yet to read `own`, or `other`. */
    gboolean other_is_new;
    gboolean is_swapped;
    RunOptions options;
    uint64_t end;
    gboolean is_final; /* The open run had stopped growing. */
} Task;

struct Comparison {
    Session *session;
    Job *job;
    char *own_source;
    char *other_source;
    gboolean is_swapped;
    Task *result;
};

static void side_clear(void *data)
{
    Side *side = data;
    g_clear_error(&side->error);
    g_clear_pointer(&side->pass, pg_pass_free);
    g_clear_pointer(&side->model, pg_model_free);
    g_string_free(side->gaps, TRUE);
    g_free(side->name);
}

static Side *side_new(const char *name)
{
    Side *side = g_atomic_rc_box_new0(Side);
    *side = (Side){.name = g_strdup(name), .gaps = g_string_new(NULL)};
    return side;
}

static void add_gap(Side *side, const char *sentence)
{
    if (sentence)
        g_string_append_printf(side->gaps, "%s\n", sentence);
}

/* Starts the analysis, or returns FALSE and sets the side's error if the run does not suit it. */
static gboolean side_start(Side *side, const Pagein__RunHeader *header)
{
    side->model = pg_model_new(header);
    side->pass = pg_pass_new(side->model, NULL);
    if (pg_run_require(side->model->header, side->name, pg_usage_analysis.needs, &side->error))
        side->usage = pg_pass_add(side->pass, &pg_usage_analysis);
    return side->usage != NULL;
}

static void task_free(void *data)
{
    Task *task = data;
    g_clear_pointer(&task->difference.flame, pg_flame_free);
    g_clear_pointer(&task->difference.diff, pg_diff_free);
    g_clear_error(&task->difference.error);
    g_free(task->difference.gaps);
    g_atomic_rc_box_release_full(task->own, side_clear);
    g_atomic_rc_box_release_full(task->other, side_clear);
    g_free(task);
}

/* The window's bar of warnings already tells of the open run's damage and losses. */
static Side *prepare_own_side(const Run *run)
{
    Side *side = side_new(run->name);
    side_start(side, run->head->header);
    run_trust_replay(side->model);
    if (run->state != RUN_COMPLETE || run->checkpoint->len)
        g_string_append_printf(
            side->gaps,
            "only a part of %s is compared, since the viewer does not hold all of it%s\n",
            side->name, run->state < RUN_COMPLETE ? " yet" : "");
    return side;
}

static void *prepare(void *owner)
{
    Comparison *comparison = owner;
    const Run *run = comparison->session->run;
    const Task *last = comparison->result;
    gboolean is_final = run->state >= RUN_COMPLETE;
    gboolean keeps_own = last && last->is_final == is_final;
    if (!comparison->other_source || !(run->caught_up || is_final) ||
        (keeps_own && last->is_swapped == comparison->is_swapped))
        return NULL;
    Task task = {.own = keeps_own ? g_atomic_rc_box_acquire(last->own) : prepare_own_side(run),
                 .other = last ? g_atomic_rc_box_acquire(last->other)
                               : side_new(comparison->other_source),
                 .own_is_new = !keeps_own,
                 .other_is_new = !last,
                 .is_swapped = comparison->is_swapped,
                 .options = comparison->session->options,
                 .end = run->position,
                 .is_final = is_final};
    return g_memdup2(&task, sizeof task);
}

static gboolean goes_on(void *cancel, const Pagein__Frame *frame G_GNUC_UNUSED)
{
    return !g_cancellable_is_cancelled(cancel);
}

/* A pipe or a collector may keep the source waiting, so it needs `wake` as well as `cancel`. */
static void read_other(Side *side, const RunOptions *wishes, const GPollFD *wake,
                       GCancellable *cancel)
{
    static const PgAnalysis stopper = {.frame = goes_on};
    PgSourceOptions options = {
        .key_file = wishes->key_file, .insecure = wishes->insecure, .cancel = wake};
    g_autoptr(PgSource) source = pg_open(side->name, &options, &side->error);
    if (!source || !side_start(side, pg_source_header(source)))
        return;
    pg_pass_join(side->pass, &stopper, cancel);
    g_autoptr(GError) failure = NULL;
    if (!pg_replay(source, side->model, &side->pass->observer, NULL, &failure) &&
        !g_error_matches(failure, PG_ERROR, PG_ERROR_DAMAGED)) {
        side->error = g_steal_pointer(&failure);
        return;
    }
    pg_pass_finish(side->pass, &side->error);
    g_auto(PgGaps) gaps = pg_run_gaps(source, side->model, failure);
    add_gap(side, gaps.trimmed);
    add_gap(side, gaps.losses);
    add_gap(side, gaps.damage);
    add_gap(side, gaps.unfinished);
    add_gap(side, gaps.counting);
    add_gap(side, gaps.storms);
}

static void compare(Difference *difference, const Side *before, const Side *after)
{
    *difference =
        (Difference){.names = {before->name, after->name},
                     .gaps = g_strchomp(g_strconcat(before->gaps->str, after->gaps->str, NULL))};
    if (before->error || after->error) {
        difference->error = g_error_copy(before->error ?: after->error);
        return;
    }
    difference->diff = pg_diff_new(before->usage, after->usage, &difference->error);
    if (!difference->diff) {
        g_prefix_error(&difference->error, "cannot compare %s with %s: ", before->name,
                       after->name);
        return;
    }
    difference->before = before->usage;
    difference->after = after->usage;
    difference->flame = pg_flame_of_change(before->usage, after->usage);
}

static void work(Run *run, void *data, GCancellable *cancel)
{
    Task *task = data;
    if (task->other_is_new) {
        GPollFD wake = {.fd = -1};
        g_cancellable_make_pollfd(cancel, &wake);
        read_other(task->other, &task->options, &wake, cancel);
        g_cancellable_release_fd(cancel);
    }
    if (task->own_is_new && task->own->usage && !task->other->error) {
        run_replay(run, 0, task->end, task->own->model, &task->own->pass->observer, cancel);
        pg_pass_finish(task->own->pass, &task->own->error);
    }
    if (!g_cancellable_is_cancelled(cancel))
        compare(&task->difference, task->is_swapped ? task->other : task->own,
                task->is_swapped ? task->own : task->other);
}

/*
 * Takes over `result`, which may be NULL. The last result lasts until every widget has let it go.
 */
static void publish(Comparison *comparison, Task *result)
{
    Task *old = comparison->result;
    comparison->result = result;
    session_announce(comparison->session, CHANGE_COMPARISON);
    g_clear_pointer(&old, task_free);
}

static void finish(void *owner, void *data)
{
    Task *task = data;
    Task *result = g_memdup2(task, sizeof *task);
    g_atomic_rc_box_acquire(task->own);
    g_atomic_rc_box_acquire(task->other);
    task->difference = (Difference){0};
    publish(owner, result);
}

static void restart(Comparison *comparison)
{
    job_cancel(comparison->job);
    publish(comparison, NULL);
    job_request(comparison->job);
}

void comparison_open(Session *session, const char *source)
{
    Comparison *comparison = session->comparison;
    g_free(comparison->own_source);
    g_free(comparison->other_source);
    comparison->own_source = source && session->run ? g_strdup(session->run->source) : NULL;
    comparison->other_source = comparison->own_source ? g_strdup(source) : NULL;
    comparison->is_swapped = FALSE;
    restart(comparison);
}

void comparison_swap(Session *session)
{
    session->comparison->is_swapped = !session->comparison->is_swapped;
    job_request(session->comparison->job);
}

static void on_change(void *data, Change changes)
{
    Comparison *comparison = data;
    const Run *run = comparison->session->run;
    if (!comparison->other_source)
        return;
    if (!run || strcmp(run->source, comparison->own_source) != 0)
        comparison_open(comparison->session, NULL);
    else if (changes & CHANGE_RUN)
        restart(comparison);
    else
        job_request(comparison->job);
}

Comparison *comparison_new(Session *session)
{
    static const JobKind kind = {prepare, work, finish, task_free};
    Comparison *comparison = g_new0(Comparison, 1);
    comparison->session = session;
    comparison->job = job_new(session, &kind, comparison);
    session_watch(session, CHANGE_DATA, on_change, comparison);
    return comparison;
}

const char *comparison_source(const Session *session)
{
    return session->comparison->other_source;
}

const Difference *comparison_difference(const Session *session)
{
    return session->comparison->result ? &session->comparison->result->difference : NULL;
}
