#include "server/store/checkpointer.h"

#include <inttypes.h>

#include "server/store/checkpoint_maker.h"
#include "server/store/checkpoint_store.h"

/* The store is asked again for the start of a tail once this many have been remembered. */
#define MAX_TAIL_STARTS 16384

typedef struct {
    uint64_t run;
    uint64_t time_ns;
} TailStart;

/* Runs take turns, a checkpoint each, so only one model is in memory. */
struct Checkpointer {
    Job job;
    Server *server;
    Worker *worker;
    GQueue due;       /* the numbers of runs, borrowed from `seen` */
    GHashTable *seen; /* the runs that may be due, are being worked on, or were given up on */
    GHashTable *tail_starts; /* TailStart, by run, since every commit asks whether one is due */
    gboolean working;
    atomic_bool stopping;

    /* The fields below belong to the job while it is under way. */
    uint64_t number;
    CheckpointMaker *maker;
    Run stored;
    uint64_t tail_start_ns;
    /* Run: those that the first job found to be due */
    GArray *found;
};

static void start_next(Checkpointer *checkpointer);

static void remember_tail_start(Checkpointer *checkpointer)
{
    if (g_hash_table_size(checkpointer->tail_starts) >= MAX_TAIL_STARTS)
        g_hash_table_remove_all(checkpointer->tail_starts);
    TailStart start = {checkpointer->number, checkpointer->tail_start_ns};
    g_hash_table_add(checkpointer->tail_starts, g_memdup2(&start, sizeof start));
}

/* This runs on the writer, so that it sees every commit that was considered before it. */
static void look_work(Job *job, Database *database)
{
    Checkpointer *checkpointer = (Checkpointer *)job;
    checkpointer->stored = store_run(database, checkpointer->number);
    if (checkpointer->stored.run)
        checkpointer->tail_start_ns =
            checkpoint_store_tail_start_ns(database, &checkpointer->stored);
}

static void look_done(Job *job)
{
    Checkpointer *checkpointer = (Checkpointer *)job;
    g_autoptr(GError) error = g_steal_pointer(&job->error);
    if (checkpointer->stopping)
        return;
    g_hash_table_remove(checkpointer->seen, &checkpointer->number);
    if (!error && checkpointer->stored.run) {
        remember_tail_start(checkpointer);
        checkpointer_consider(checkpointer, &checkpointer->stored);
    }
    checkpointer->working = FALSE;
    start_next(checkpointer);
}

static void finish_turn(Job *job)
{
    Checkpointer *checkpointer = (Checkpointer *)job;
    Server *server = checkpointer->server;
    g_autoptr(GError) error = g_steal_pointer(&job->error);
    if (checkpointer->stopping)
        return;
    /* The store may heal, but what the run itself holds would fail again each time. */
    if (error && error->domain != REFUSAL_ERROR) {
        server->totals.checkpoint_failures++;
        pg_say("run %" PRIu64 " gets no more checkpoints, so retention cannot cut what it adds, "
               "and readers must replay all of that: %s",
               checkpointer->number, error->message);
    } else {
        g_hash_table_remove(checkpointer->seen, &checkpointer->number);
    }
    if (error) {
        g_clear_pointer(&checkpointer->maker, checkpoint_maker_free);
    } else {
        server->totals.checkpoints++;
        remember_tail_start(checkpointer);
        checkpointer_consider(checkpointer, &checkpointer->stored);
    }
    checkpointer->working = FALSE;
    start_next(checkpointer);
}

static void store_work(Job *job, Database *database)
{
    Checkpointer *checkpointer = (Checkpointer *)job;
    checkpointer->stored = checkpoint_maker_store(checkpointer->maker, database, &job->error);
    if (checkpointer->stored.run)
        checkpointer->tail_start_ns =
            checkpoint_store_tail_start_ns(database, &checkpointer->stored);
}

static void make_work(Job *job, Database *database)
{
    Checkpointer *checkpointer = (Checkpointer *)job;
    checkpoint_maker_make(checkpointer->maker, database, &checkpointer->stopping, &job->error);
}

static void make_done(Job *job)
{
    Checkpointer *checkpointer = (Checkpointer *)job;
    if (job->error || checkpointer->stopping) {
        finish_turn(job);
        return;
    }
    *job = (Job){.work = store_work,
                 .done = finish_turn,
                 .size_bytes = checkpoint_maker_size(checkpointer->maker)};
    worker_submit(checkpointer->server->writer, job);
}

static void start_next(Checkpointer *checkpointer)
{
    if (checkpointer->working || checkpointer->stopping)
        return;
    const uint64_t *next = g_queue_pop_head(&checkpointer->due);
    if (!next || *next != checkpointer->number)
        g_clear_pointer(&checkpointer->maker, checkpoint_maker_free);
    if (!next)
        return;
    checkpointer->working = TRUE;
    checkpointer->number = *next;
    if (!g_hash_table_contains(checkpointer->tail_starts, next)) {
        checkpointer->job = (Job){.work = look_work, .done = look_done};
        worker_submit(checkpointer->server->writer, &checkpointer->job);
        return;
    }
    if (!checkpointer->maker)
        checkpointer->maker = checkpoint_maker_new(&checkpointer->server->settings, *next);
    checkpointer->job = (Job){.work = make_work, .done = make_done};
    worker_submit(checkpointer->worker, &checkpointer->job);
}

void checkpointer_consider(Checkpointer *checkpointer, const Run *run)
{
    const TailStart *start = g_hash_table_lookup(checkpointer->tail_starts, &run->run);
    if ((start && !checkpoint_is_due(&checkpointer->server->settings, run, start->time_ns)) ||
        g_hash_table_contains(checkpointer->seen, &run->run))
        return;
    uint64_t *number = g_memdup2(&run->run, sizeof run->run);
    g_hash_table_add(checkpointer->seen, number);
    g_queue_push_tail(&checkpointer->due, number);
    start_next(checkpointer);
}

static void search_work(Job *job, Database *database)
{
    Checkpointer *checkpointer = (Checkpointer *)job;
    database_begin(database);
    for (Run run = {.run = UINT64_MAX};
         !checkpointer->stopping && (run = store_run_before(database, run.run)).run;)
        if (checkpoint_is_due(&checkpointer->server->settings, &run,
                              checkpoint_store_tail_start_ns(database, &run)))
            g_array_append_val(checkpointer->found, run);
    database_end(database, NULL);
}

static void search_done(Job *job)
{
    Checkpointer *checkpointer = (Checkpointer *)job;
    g_autoptr(GArray) found = g_steal_pointer(&checkpointer->found);
    for (guint i = 0; i < found->len; i++)
        checkpointer_consider(checkpointer, &g_array_index(found, Run, i));
    checkpointer->working = FALSE;
    start_next(checkpointer);
}

Checkpointer *checkpointer_new(Server *server, GError **error)
{
    Worker *worker = worker_new(WORKER_BACKGROUND, server->base, server->store_path, error);
    if (!worker)
        return NULL;
    Checkpointer *checkpointer = g_new0(Checkpointer, 1);
    checkpointer->job = (Job){.work = search_work, .done = search_done};
    checkpointer->server = server;
    checkpointer->worker = worker;
    checkpointer->seen = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    checkpointer->tail_starts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    checkpointer->found = g_array_new(FALSE, FALSE, sizeof(Run));
    checkpointer->working = TRUE;
    worker_submit(worker, &checkpointer->job);
    return checkpointer;
}

void checkpointer_stop(Checkpointer *checkpointer)
{
    checkpointer->stopping = TRUE;
    worker_free(checkpointer->worker);
}

void checkpointer_free(Checkpointer *checkpointer)
{
    g_clear_pointer(&checkpointer->maker, checkpoint_maker_free);
    g_queue_clear(&checkpointer->due);
    g_hash_table_unref(checkpointer->seen);
    g_hash_table_unref(checkpointer->tail_starts);
    g_free(checkpointer);
}
