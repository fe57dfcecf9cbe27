/* Work for another thread that is asked for again and again. Only the latest request counts. */
#pragma once

#include "viewer/data/run.h"

typedef struct Session Session;
typedef struct Job Job;

typedef struct {
    /*
     * Returns a task for what is to be done now, or NULL if there is nothing to do. It is called on
     * the main thread, under the session's lock.
     */
    void *(*prepare)(void *owner);
    /* Does the task. It is called on a worker thread, without the lock. */
    void (*work)(Run *run, void *task, GCancellable *cancel);
    /*
     * Takes the task's result. It is called on the main thread, under the session's lock. It is not
     * called if the task was cancelled.
     */
    void (*finish)(void *owner, void *task);
    GDestroyNotify free;
} JobKind;

/*
 * Returns a new job, which lasts as long as the session. The session cancels the job's task when
 * another run is opened.
 */
Job *job_new(Session *session, const JobKind *kind, void *owner);

/* Starts a task now, or once the present one has finished. */
void job_request(Job *job);

/* Gives up the present task, if there is one, and any request. */
void job_cancel(Job *job);

gboolean job_is_busy(const Job *job);
