#include "cli/footprint/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include "cli/footprint/sandbox.h"
#include "lib/base/child.h"
#include "lib/base/error.h"
#include "lib/base/procfs.h"

#define PID_FILE "pid"
#define LOOK_INTERVAL_US 5000
#define RETRY_INTERVAL_US 100000
#define PROBE_FINISH_US 60000000
/* A time-out is cut to a year, so that a deadline cannot overflow. */
#define MAX_TIMEOUT_S (UINT64_C(365) * 24 * 3600)

typedef struct {
    const CliTrialPlan *plan;
    CliTrial *trial; /* This memory is shared with the process outside the sandbox. */
    uid_t uid;       /* These two are the ids that pagein has outside the sandbox. */
    gid_t gid;
} Stage;

static gint64 new_deadline(const Stage *stage)
{
    return g_get_monotonic_time() +
           (gint64)MIN(stage->plan->client.timeout_s, MAX_TIMEOUT_S) * G_USEC_PER_SEC;
}

/* Starts a command whose output replaces the trial's file of that name. */
static gboolean start(const Stage *stage, PgChild *child, PgChildPlan plan, const char *output,
                      GError **error)
{
    g_autofree char *path = g_build_filename(stage->plan->folder, output, NULL);
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0)
        return pg_fail(error, PG_ERROR_IO, "cannot write %s: %s", path, g_strerror(errno));
    /* A server may open /dev/stderr after it has dropped root. The trial's folder is private. */
    fchmod(fd, 0666);
    plan.fds[0] = PG_CHILD_NOTHING;
    plan.fds[1] = plan.fds[2] = fd;
    gboolean done = pg_child_start(child, &plan, error);
    close(fd);
    return done;
}

/* Waits until the child has ended or the time is up, and returns its status. */
static int await(PgChild *child, gint64 deadline_us)
{
    while (pg_child_runs(child))
        if (g_get_monotonic_time() < deadline_us)
            g_usleep(LOOK_INTERVAL_US);
        else
            return CLI_TRIAL_NO_STATUS;
    return pg_command_status(child->wait_status);
}

static void prepare_client(const void *data)
{
    const Stage *stage = data;
    setpgid(0, 0);
    g_setenv("PAGEIN_ROOT", stage->plan->clients_root, TRUE);
    cli_sandbox_restore_user(stage->uid, stage->gid);
}

/* Runs a shell command once, and puts its status into the trial. */
static gboolean run_client(const Stage *stage, const char *command, GError **error)
{
    PgChild child = {0};
    PgChildPlan plan = {(const char *const[]){"/bin/sh", "-c", command, NULL},
                        .prepare = prepare_client, .data = stage};
    if (!start(stage, &child, plan, CLI_TRIAL_CLIENT_OUTPUT, error))
        return FALSE;
    stage->trial->client_status = await(&child, new_deadline(stage));
    if (child.wait_status >= 0)
        return pg_child_finish(&child, error);
    kill(-child.pid, SIGKILL);
    pg_child_cancel(&child);
    return TRUE;
}

/* Returns the id of the server's first process, or 0 if that has not started yet. */
static pid_t find_server(const Stage *stage)
{
    g_auto(GStrv) lines = pg_read_lines("%s/" PID_FILE, stage->plan->folder);
    return (pid_t)pg_number_after(lines, "");
}

/*
 * Tells whether the server's first process runs, since a container would end with that. `server`
 * may be the probe, which also waits for the processes that the first one has left behind.
 */
static gboolean server_runs(const Stage *stage, PgChild *server)
{
    pid_t pid = find_server(stage);
    return pg_child_runs(server) && (!pid || kill(pid, 0) == 0);
}

/* Runs a shell command until it succeeds, the server has ended, or the time is up. */
static gboolean repeat_client(const Stage *stage, const char *command, PgChild *server,
                              GError **error)
{
    gint64 deadline_us = new_deadline(stage);
    do {
        g_usleep(RETRY_INTERVAL_US);
        if (!server_runs(stage, server))
            return TRUE;
        if (!run_client(stage, command, error))
            return FALSE;
    } while (stage->trial->client_status != 0 && g_get_monotonic_time() < deadline_us);
    return TRUE;
}

/* The child is the probe if that works here. It ends with the status of its command. */
static gboolean start_server(const Stage *stage, PgChild *server, GError **error)
{
    const CliTrialPlan *plan = stage->plan;
    g_autofree char *probe = pg_installed_path("bin/pagein-probe");
    g_autofree char *recording = g_build_filename(plan->folder, CLI_TRIAL_RECORDING, NULL);
    const char *const tracing[] = {probe, "--files", "-o", recording, "--", NULL};
    const char *const test[] = {probe,     "--files", "-o", recording, "--",
                                "/bin/sh", "-c",      ":",  NULL};
    PgChild tester = {0};
    gboolean traces =
        start(stage, &tester, (PgChildPlan){.command = test}, CLI_TRIAL_SERVER_OUTPUT, NULL) &&
        pg_child_finish(&tester, NULL) && tester.wait_status == 0;
    unlink(recording);

    g_autofree char *pid_path = g_build_filename(plan->folder, PID_FILE, NULL);
    g_auto(GStrv) entering = cli_sandbox_command(plan->root, pid_path, plan->settings, plan->home,
                                                 plan->server, stage->uid == 0, error);
    if (!entering)
        return FALSE;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    if (traces)
        g_strv_builder_addv(words, (const char **)tracing);
    g_strv_builder_addv(words, (const char **)entering);
    g_auto(GStrv) command = g_strv_builder_end(words);
    gboolean done = start(stage, server, (PgChildPlan){.command = (const char *const *)command},
                          CLI_TRIAL_SERVER_OUTPUT, error);
    server->name = "the server";
    return done;
}

/*
 * Kills what is left of the server, as an engine would, so that the probe finishes its recording.
 */
static void end_server(const Stage *stage, PgChild *server)
{
    gint64 deadline_us = g_get_monotonic_time() + PROBE_FINISH_US;
    while (pg_child_runs(server) && g_get_monotonic_time() < deadline_us) {
        pid_t first = find_server(stage);
        g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
        pg_procfs_list_all(pids);
        for (guint i = 0; i < pids->len; i++) {
            pid_t pid = g_array_index(pids, pid_t, i);
            if (pid == first || pg_procfs_status(pid, "TracerPid:") == (uint64_t)server->pid)
                kill(pid, SIGKILL);
        }
        g_usleep(LOOK_INTERVAL_US);
    }
}

static void stop_server(const Stage *stage, PgChild *server)
{
    CliTrial *trial = stage->trial;
    int number = stage->plan->settings->stop_signal;
    if (server_runs(stage, server))
        kill(find_server(stage) ?: server->pid, number);
    else
        trial->outcome = CLI_TRIAL_SERVER_ENDED;
    gint64 deadline_us = new_deadline(stage);
    while (server_runs(stage, server) && g_get_monotonic_time() < deadline_us)
        g_usleep(LOOK_INTERVAL_US);
    gboolean has_ended = !server_runs(stage, server);
    end_server(stage, server);
    int status = trial->server_status = has_ended ? await(server, 0) : CLI_TRIAL_NO_STATUS;
    if (trial->outcome != CLI_TRIAL_PASSED)
        return;
    if (status == CLI_TRIAL_NO_STATUS)
        trial->outcome = CLI_TRIAL_NOT_STOPPED;
    else if (status != 0 && status != -number && status != 128 + number)
        trial->outcome = CLI_TRIAL_STOPPED_BADLY;
}

static gboolean try_server(const Stage *stage, GError **error)
{
    const CliClientPlan *client = &stage->plan->client;
    CliTrial *trial = stage->trial;
    if (mount(stage->plan->root, stage->plan->clients_root, NULL, MS_BIND, NULL) != 0)
        return pg_fail(error, PG_ERROR_IO, "cannot show the bundle to the client: %s",
                       g_strerror(errno));
    /*
     * The network is the sandbox's own, but a client can still reach a server by a socket's file.
     */
    if (!run_client(stage, client->client, error))
        return FALSE;
    if (trial->client_status == 0) {
        trial->outcome = CLI_TRIAL_NEEDS_NO_SERVER;
        return TRUE;
    }
    PgChild server = {0};
    if (!start_server(stage, &server, error) ||
        !repeat_client(stage, client->ready ?: client->client, &server, error))
        return FALSE;
    gboolean is_ready = !client->ready || trial->client_status == 0;
    if (client->ready && is_ready && !run_client(stage, client->client, error))
        return FALSE;
    trial->outcome = !is_ready                   ? CLI_TRIAL_NOT_READY
                     : trial->client_status != 0 ? CLI_TRIAL_CLIENT_FAILED
                                                 : CLI_TRIAL_PASSED;
    stop_server(stage, &server);
    return TRUE;
}

static gboolean work(const void *stage)
{
    /* A shell ignores these two in its background jobs, but an engine starts a server with neither
     * ignored. */
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    g_autoptr(GError) error = NULL;
    if (!try_server(stage, &error))
        pg_say("%s", error->message);
    return !error;
}

int cli_trial_run(const CliTrialPlan *plan, CliTrial *trial)
{
    CliTrial *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        g_error("out of memory");
    shared->server_status = CLI_TRIAL_NO_STATUS;
    int status = cli_sandbox_run(work, &(Stage){plan, shared, geteuid(), getegid()});
    *trial = *shared;
    munmap(shared, sizeof *shared);
    return status;
}
