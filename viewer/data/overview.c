#include "viewer/data/overview.h"

#include "viewer/data/playhead.h"

/*
 * A run that still grows is surveyed only this often, as text that always changed cannot be read.
 */
#define LIVE_PERIOD_MS 1000

struct Surveyor {
    Session *session;
    Job *job;
    void (*changed)(void *data, const Overview *overview);
    void *data;
    gboolean active;
    Overview overview;
    uint64_t version; /* This is the run_version() that was surveyed, or else UINT64_MAX. */
    guint timer;      /* This runs for a period after each overview of a growing run. */
};

typedef struct {
    Overview overview;
    uint64_t version;
} Task;

static void overview_clear(Overview *overview)
{
    g_clear_pointer(&overview->findings, pg_findings_free);
    for (size_t i = 0; i < G_N_ELEMENTS(overview->timelines); i++)
        g_clear_pointer(&overview->timelines[i], pg_timeline_free);
}

static void task_free(void *task)
{
    overview_clear(&((Task *)task)->overview);
    g_free(task);
}

/* Until some items have come, a verdict would be about nothing. */
static void *prepare(void *owner)
{
    const Surveyor *surveyor = owner;
    const Run *run = surveyor->session->run;
    gboolean waits = run_grows(run) && (surveyor->timer || run->position == 0);
    return surveyor->active && surveyor->version != run_version(run) && !waits ? g_new0(Task, 1)
                                                                               : NULL;
}

static void work(Run *run, void *data, GCancellable *cancel G_GNUC_UNUSED)
{
    Task *task = data;
    run_lock(run);
    task->version = run_version(run);
    task->overview.findings = pg_inquiry_findings(run->inquiry);
    for (size_t i = 0; i < G_N_ELEMENTS(task->overview.timelines); i++)
        task->overview.timelines[i] = pg_levels_timeline(run->levels, i, OVERVIEW_SERIES);
    run_unlock(run);
}

static gboolean end_period(void *data)
{
    Surveyor *surveyor = data;
    surveyor->timer = 0;
    job_request(surveyor->job);
    return G_SOURCE_REMOVE;
}

/* Swaps the surveyor's overview with the task's, which is freed once no widget shows it. */
static void publish(Surveyor *surveyor, Task *task)
{
    Overview old = surveyor->overview;
    surveyor->overview = task->overview;
    surveyor->version = task->version;
    task->overview = old;
    g_clear_handle_id(&surveyor->timer, g_source_remove);
    surveyor->changed(surveyor->data, surveyor->overview.findings ? &surveyor->overview : NULL);
}

static void finish(void *owner, void *task)
{
    Surveyor *surveyor = owner;
    publish(surveyor, task);
    if (run_grows(surveyor->session->run))
        surveyor->timer = g_timeout_add(LIVE_PERIOD_MS, end_period, surveyor);
}

static void on_change(void *data, Change changes)
{
    Surveyor *surveyor = data;
    if (changes & CHANGE_RUN) {
        Task none = {.version = UINT64_MAX};
        publish(surveyor, &none);
        overview_clear(&none.overview);
    }
    job_request(surveyor->job);
}

Surveyor *surveyor_new(Session *session, void (*changed)(void *data, const Overview *overview),
                       void *data)
{
    static const JobKind kind = {prepare, work, finish, task_free};
    Surveyor *surveyor = g_new(Surveyor, 1);
    *surveyor =
        (Surveyor){.session = session, .changed = changed, .data = data, .version = UINT64_MAX};
    surveyor->job = job_new(session, &kind, surveyor);
    session_watch(session, CHANGE_DATA, on_change, surveyor);
    return surveyor;
}

void surveyor_set_active(Surveyor *surveyor, gboolean active)
{
    surveyor->active = active;
    job_request(surveyor->job);
}

static PgFilter *filter_of(const PgFinding *finding)
{
    return pg_filter_of_spaces((const uint32_t *)finding->spaces->data, finding->spaces->len);
}

static uint64_t start_of(const Session *session, const PgFinding *finding)
{
    return MAX(finding->from_ns, session->run->start_ns);
}

/* A range cannot be empty, though a finding may be of one moment. */
static uint64_t end_of(const Session *session, const PgFinding *finding)
{
    return MAX(MIN(finding->until_ns, playhead_end_ns(session)), start_of(session, finding) + 1);
}

void overview_choose(Session *session, const PgFinding *finding)
{
    session_set_filter(session, filter_of(finding));
    playhead_go_to_time(session, end_of(session, finding));
    session_set_range(session, start_of(session, finding), end_of(session, finding));
}

gboolean overview_is_chosen(const Session *session, const PgFinding *finding)
{
    g_autoptr(PgFilter) filter = filter_of(finding);
    return session->until_ns && session->from_ns == start_of(session, finding) &&
           (session->until_ns == end_of(session, finding) || finding->is_current) &&
           pg_filter_has_same_spaces(session->filter, filter);
}
