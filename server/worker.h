/* A thread with a database connection of its own, so that the event loop never waits for a disk. */
#pragma once

#include <event2/event.h>

#include "server/store/database.h"

typedef struct Worker Worker;
typedef struct Job Job;

/* The first member of a struct that holds the job's input and results. */
struct Job {
    void (*work)(Job *job, Database *database); /* runs on the worker's thread */
    /* This runs on the event loop after the commit, in the order of the jobs. It frees the job. */
    void (*done)(Job *job);
    size_t size_bytes; /* how much the job will write */
    gboolean compacts; /* the job has freed room, which should go back to the disk */
    GError *error;     /* set by `work` or by a failed transaction; `done` frees it */
};

typedef enum {
    WORKER_WRITER,     /* all the jobs that wait share one transaction, and one sync */
    WORKER_READER,     /* each job has a transaction */
    WORKER_BACKGROUND, /* reads at a low priority; jobs begin and end their own transactions */
} WorkerKind;

Worker *worker_new(WorkerKind kind, struct event_base *base, const char *path, GError **error);

/* Ends the thread, once every job has been worked on. The `done` functions must submit no more. */
void worker_free(Worker *worker);

void worker_submit(Worker *worker, Job *job);

/* Gives the number of transactions so far, and the time that they took. */
void worker_totals(Worker *worker, uint64_t *count, uint64_t *busy_us);
