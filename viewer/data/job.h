/* Work for another thread that is asked for again and again. Only the latest request counts. */
#pragma once

#include "viewer/data/run.h"

typedef struct Session Session;
typedef struct Job Job;

typedef struct {
    /* On the main thread, locked: says what is to be done now. NULL if nothing. */
    void *(*prepare)(void *owner);
    /* On a worker thread, not locked. */
    void (*work)(Run *run, void *task, GCancellable *cancel);
    /* On the main thread, locked, unless the task was cancelled. */
    void (*finish)(void *owner, void *task);
    GDestroyNotify free;
} JobKind;

/* A job lasts as long as the session, which cancels its task when another run is opened. */
Job *job_new(Session *session, const JobKind *kind, void *owner);

/* Starts a task now, or once the present one has finished. */
void job_request(Job *job);

/* Gives up the present task, if there is one, and any request. */
void job_cancel(Job *job);

gboolean job_is_busy(const Job *job);
