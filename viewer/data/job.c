#include "viewer/data/job.h"

#include "viewer/data/session.h"

struct Job {
    Session *session;
    const JobKind *kind;
    void *owner;
    gboolean is_wanted;

    /* These three belong to the present task. */
    void *task;
    Run *run;
    GCancellable *cancel;
};

Job *job_new(Session *session, const JobKind *kind, void *owner)
{
    Job *job = g_new0(Job, 1);
    job->session = session;
    job->kind = kind;
    job->owner = owner;
    g_ptr_array_add(session->jobs, job);
    return job;
}

static void work(GTask *task, void *source G_GNUC_UNUSED, void *data,
                 GCancellable *cancel G_GNUC_UNUSED)
{
    Job *job = data;
    job->kind->work(job->run, job->task, job->cancel);
    g_task_return_boolean(task, TRUE);
}

static void finish(GObject *source G_GNUC_UNUSED, GAsyncResult *result G_GNUC_UNUSED, void *data)
{
    Job *job = data;
    SESSION_LOCK(job->session);
    if (!g_cancellable_is_cancelled(job->cancel))
        job->kind->finish(job->owner, job->task);
    job->kind->free(g_steal_pointer(&job->task));
    g_clear_object(&job->cancel);
    g_clear_pointer(&job->run, run_unref);
    if (job->is_wanted)
        job_request(job);
}

void job_request(Job *job)
{
    job->is_wanted = job->task != NULL;
    SESSION_LOCK(job->session);
    if (job->task || !session_model(job->session) || !(job->task = job->kind->prepare(job->owner)))
        return;
    job->run = run_ref(job->session->run);
    job->cancel = g_cancellable_new();
    g_autoptr(GTask) task = g_task_new(NULL, NULL, finish, job);
    /* The priority is below that of drawing, which a stream of quick tasks would starve. */
    g_task_set_priority(task, G_PRIORITY_DEFAULT_IDLE);
    g_task_set_task_data(task, job, NULL);
    g_task_run_in_thread(task, work);
}

void job_cancel(Job *job)
{
    job->is_wanted = FALSE;
    g_cancellable_cancel(job->cancel);
}

gboolean job_is_busy(const Job *job)
{
    return job->task != NULL;
}
