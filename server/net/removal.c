/* Removes a run for a client. */
#include <inttypes.h>

#include "lib/recording/frame.h"
#include "server/net/roles.h"
#include "server/store/janitor.h"

typedef struct {
    Job job;
    Connection *connection;
    Hub *hub;
    Run run;
    Pagein__Frame *info;
} Removal;

static void removal_work(Job *job, Database *database)
{
    Removal *removal = (Removal *)job;
    const Run *run = &removal->run;
    removal->run = store_find_run(database, run->run, &job->error);
    if (!run->run)
        return;
    if (!run->ended && hub_is_live(removal->hub, &run->id)) {
        refuse(&job->error, CAUSE(OTHER), "run %" PRIu64 " is live; stop its producer first",
               run->run);
        return;
    }
    removal->info = store_describe(database, run, FALSE);
    store_remove_run(database, run->run);
}

static void removal_done(Job *job)
{
    g_autofree Removal *removal = (Removal *)job;
    g_autoptr(Connection) connection = removal->connection;
    g_autoptr(GError) error = job->error;
    g_autoptr(Pagein__Frame) info = removal->info;
    if (error) {
        connection_refuse(connection, error);
        return;
    }
    hub_publish(removal->hub, &removal->run.id, &(News){0});
    janitor_wake(connection->server->janitor);
    connection_send(connection, info);
    connection_finish(connection);
}

static gboolean start(Connection *connection, const Pagein__Frame *frame,
                      GBytes *encoded G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    Removal *removal = g_new0(Removal, 1);
    removal->job = (Job){.work = removal_work, .done = removal_done};
    removal->connection = connection_ref(connection);
    removal->hub = connection->server->hub;
    removal->run.run = frame->remove_run->run;
    worker_submit(connection->server->writer, &removal->job);
    return TRUE;
}

const Role removal_role = {
    .request = PG_FRAME(REMOVE_RUN),
    .rights = PG_MAY_REMOVE,
    .start = start,
};
