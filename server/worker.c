#include "server/worker.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/thread.h"
#include "server/refusal.h"

#define GROUP_BYTES (4u << 20)
#define GROUP_JOBS 4096
#define BACKGROUND_NICENESS 5

struct Worker {
    WorkerKind kind;
    Database *database;
    GThread *thread;
    GAsyncQueue *waiting;
    GAsyncQueue *finished; /* a GPtrArray of jobs for each transaction */
    int finished_fd;
    struct event *finished_event;
    Job stop;
    atomic_uint_fast64_t transaction_count;
    atomic_uint_fast64_t busy_us;
};

/*
 * Waits for jobs, and returns a new array of those that are to share a transaction. The array is
 * empty once the worker is to stop.
 */
static GPtrArray *take_group(Worker *worker)
{
    GPtrArray *group = g_ptr_array_new();
    size_t size_bytes = 0;
    for (Job *job = g_async_queue_pop(worker->waiting); job;
         job = g_async_queue_try_pop(worker->waiting)) {
        if (job == &worker->stop) {
            g_async_queue_push(worker->waiting, job);
            break;
        }
        g_ptr_array_add(group, job);
        size_bytes += job->size_bytes;
        if (worker->kind != WORKER_WRITER || size_bytes >= GROUP_BYTES || group->len == GROUP_JOBS)
            break;
    }
    return group;
}

/* Leaves the jobs of a group from `first` on to the next transaction. */
static void put_back(Worker *worker, GPtrArray *group, guint first)
{
    while (group->len > first)
        g_async_queue_push_front(worker->waiting, g_ptr_array_steal_index(group, group->len - 1));
}

/*
 * Works on a group of jobs, which may shrink. Returns whether SQLite's log should be emptied
 * afterwards.
 */
static gboolean run_group(Worker *worker, GPtrArray *group)
{
    gboolean in_transaction = worker->kind != WORKER_BACKGROUND;
    if (in_transaction)
        database_begin(worker->database);
    for (guint i = 0; i < group->len; i++) {
        Job *job = group->pdata[i];
        if (in_transaction && database_is_crowded(worker->database, job->size_bytes))
            put_back(worker, group, i);
        else
            job->work(job, worker->database);
    }
    g_autoptr(GError) failure = NULL;
    if (in_transaction)
        database_end(worker->database, &failure);

    gboolean compacts = failure != NULL;
    for (guint i = 0; i < group->len; i++) {
        Job *job = group->pdata[i];
        compacts |= job->compacts;
        if (failure) {
            g_clear_error(&job->error);
            job->error = g_error_copy(failure);
        }
    }
    return compacts && worker->kind == WORKER_WRITER;
}

static void *work(void *data)
{
    Worker *worker = data;
    if (worker->kind == WORKER_BACKGROUND)
        setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + BACKGROUND_NICENESS);
    for (;;) {
        g_autoptr(GPtrArray) group = take_group(worker);
        if (group->len == 0)
            return NULL;
        gint64 start_us = g_get_monotonic_time();
        gboolean compacts = run_group(worker, group);
        worker->busy_us += g_get_monotonic_time() - start_us;
        worker->transaction_count++;
        g_async_queue_push(worker->finished, g_steal_pointer(&group));
        eventfd_write(worker->finished_fd, 1);
        if (compacts)
            database_compact(worker->database);
    }
}

static void finish_jobs(evutil_socket_t fd, short events G_GNUC_UNUSED, void *data)
{
    Worker *worker = data;
    eventfd_read(fd, &(eventfd_t){0});
    for (gint count = g_async_queue_length(worker->finished); count > 0; count--) {
        g_autoptr(GPtrArray) group = g_async_queue_pop(worker->finished);
        for (guint i = 0; i < group->len; i++) {
            Job *job = group->pdata[i];
            job->done(job);
        }
    }
}

Worker *worker_new(WorkerKind kind, struct event_base *base, const char *path, GError **error)
{
    static const char *const names[] = {"writer", "reader", "background"};
    Database *database = database_open(path, kind == WORKER_WRITER, error);
    if (!database)
        return NULL;
    Worker *worker = g_new0(Worker, 1);
    worker->kind = kind;
    worker->database = database;
    worker->waiting = g_async_queue_new();
    worker->finished = g_async_queue_new();
    worker->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    worker->finished_event =
        event_new(base, worker->finished_fd, EV_READ | EV_PERSIST, finish_jobs, worker);
    if (worker->finished_fd < 0 || event_add(worker->finished_event, NULL) != 0)
        pg_fail(error, PG_ERROR_IO, "cannot start a thread: %s", g_strerror(errno));
    else if ((worker->thread = pg_thread_new(names[kind], work, worker, error)))
        return worker;
    worker_free(worker);
    return NULL;
}

void worker_free(Worker *worker)
{
    if (worker->thread) {
        g_async_queue_push(worker->waiting, &worker->stop);
        g_thread_join(worker->thread);
        finish_jobs(worker->finished_fd, EV_READ, worker);
    }
    event_free(worker->finished_event);
    close(worker->finished_fd);
    g_async_queue_unref(worker->waiting);
    g_async_queue_unref(worker->finished);
    database_free(worker->database);
    g_free(worker);
}

void worker_submit(Worker *worker, Job *job)
{
    g_async_queue_push(worker->waiting, job);
}

void worker_totals(Worker *worker, uint64_t *count, uint64_t *busy_us)
{
    *count = worker->transaction_count;
    *busy_us = worker->busy_us;
}
