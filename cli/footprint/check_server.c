#include "cli/footprint/check_server.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/footprint/check.h"
#include "lib/base/error.h"
#include "lib/base/path_walk.h"
#include "lib/bundle/folder.h"

#define SHOWN_LINES 10
#define TAIL_BYTES 4096

/* Puts the last lines of a file, under a title for people, unless the file is empty or absent. */
static void put_messages(PgDocument *document, const char *source, const char *path)
{
    char tail[TAIL_BYTES + 1];
    struct stat status;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t got = fstat(fd, &status) == 0 && S_ISREG(status.st_mode)
                      ? pread(fd, tail, TAIL_BYTES, MAX(status.st_size - TAIL_BYTES, 0))
                      : 0;
    close(fd);
    tail[MAX(got, 0)] = '\0';
    g_auto(GStrv) lines = g_strsplit(g_strchomp(tail), "\n", -1);
    guint count = g_strv_length(lines);
    if (!count)
        return;
    pg_put_paragraph(document, PG_PHRASE("The last messages from {}:", pg_text(source)));
    pg_put_object(document, NULL);
    pg_put(document, "source", NULL, pg_text(source));
    pg_put_list(document, "lines");
    for (guint i = count - MIN(count, SHOWN_LINES); i < count; i++) {
        pg_put(document, NULL, NULL, pg_text(lines[i]));
        pg_put_line(document, PG_PHRASE("  {}", pg_text(g_strdelimit(lines[i], "\t", ' '))));
    }
    pg_put_end(document);
    pg_put_end(document);
}

/* `seen` has the paths that the server used in the trial, and is NULL if they are not known. */
static void put_all_messages(PgDocument *document, const CliTrialPlan *plan, const PgBundle *seen)
{
    g_autofree char *server = g_build_filename(plan->folder, CLI_TRIAL_SERVER_OUTPUT, NULL);
    g_autofree char *client = g_build_filename(plan->folder, CLI_TRIAL_CLIENT_OUTPUT, NULL);
    g_autofree char *root = realpath(plan->root, NULL);
    put_messages(document, "the server", server);
    for (guint i = 0; root && seen && i < seen->entries->len; i++) {
        const PgUsedPath *used = ((const PgBundleEntry *)seen->entries->pdata[i])->used;
        if (!used || !pg_used_path_is_log(used) || !used->written_bytes)
            continue;
        /* A link in the copy must not lead to a file of the host. */
        g_autofree char *path = g_build_filename(root, used->path, NULL);
        g_autofree char *real = realpath(path, NULL);
        if (real && pg_path_is_within(real, root))
            put_messages(document, used->path, real);
    }
    put_messages(document, "the client", client);
}

/* Returns the first process that used the path and is not one of ours, which start the server. */
static const PgPathUser *find_server(const PgUsedPath *used)
{
    for (guint i = 0; used && i < used->user_count; i++)
        if (!g_str_has_prefix(used->users[i].program ?: "", "pagein"))
            return &used->users[i];
    return NULL;
}

/*
 * Returns a word for why the server could not use a path in the bundle, or NULL if nothing is
 * amiss. A look-up that also fails outside the bundle is no fault of the bundle's.
 */
static const char *find_fault(const PgBundle *bundle, const PgUsedPath *used)
{
    const PgBundleEntry *entry = g_hash_table_lookup(bundle->by_path, used->path);
    const PgUsedPath *recorded = entry ? entry->used : NULL;
    if (pg_path_is_kernels(used->path))
        return NULL;
    if (entry && entry->stand_in && used->uses & ~PG_USE_BIT(NAME))
        return pg_fate_name(entry->fate);
    if (used->uses & PG_USE_BIT(FAIL) && (used->error == EACCES || used->error == EPERM))
        return recorded && recorded->error == used->error ? NULL : "refused";
    if (entry && pg_fate_is_held(entry->fate))
        return NULL;
    /* The tracer describes the host's folders on the way, whether or not the bundle has them. */
    if (entry && entry->fate == PG_FATE_EXCLUDED && used->need == PG_NEED_PASSAGE)
        return pg_fate_name(entry->fate);
    struct stat status;
    if (!(used->uses & PG_USE_BIT(FAIL)) || used->need == PG_NEED_CREATED ||
        (recorded && recorded->need < PG_NEED_NAME) ||
        pg_bundle_stat(bundle, used->path, &status) != 0 || S_ISSOCK(status.st_mode))
        return NULL;
    return recorded ? pg_fate_name(entry->fate) : "unrecorded";
}

static void put_missed(PgDocument *document, const PgBundle *bundle, const PgBundle *seen)
{
    for (guint i = 0; seen && i < seen->entries->len; i++) {
        const PgUsedPath *used = ((const PgBundleEntry *)seen->entries->pdata[i])->used;
        const PgPathUser *user = find_server(used);
        const char *fault = user ? find_fault(bundle, used) : NULL;
        if (!fault)
            continue;
        pg_put_row(document);
        pg_put(document, "status", "Status", pg_text(fault));
        pg_put(document, "program", "Program", pg_text(user->program));
        pg_put(document, "path", "Path", pg_text(used->path));
    }
}

/* Returns a new phrase that tells how a command ended. */
static char *describe_end(int status, uint64_t timeout_s)
{
    if (status == CLI_TRIAL_NO_STATUS)
        return g_strdup_printf("did not end within %" G_GUINT64_FORMAT " s", timeout_s);
    return status < 0 ? g_strdup_printf("was ended by SIG%s", sigabbrev_np(-status) ?: "RT")
                      : g_strdup_printf("ended with status %d", status);
}

static char *describe_outcome(const CliTrialPlan *plan, const CliTrial *trial)
{
    g_autofree char *client = describe_end(trial->client_status, plan->client.timeout_s);
    g_autofree char *server = describe_end(trial->server_status, plan->client.timeout_s);
    const char *stop = sigabbrev_np(plan->settings->stop_signal);
    switch (trial->outcome) {
    case CLI_TRIAL_PASSED:
        return g_strdup_printf(
            "The server answered the client from the bundle, and stopped on SIG%s.", stop);
    case CLI_TRIAL_NEEDS_NO_SERVER:
        return g_strdup("The client succeeded before the server was started, so it proves nothing. "
                        "It must fail without the server, and must not reach another one by a "
                        "socket's file; the bundle's own sockets lie under $PAGEIN_ROOT.");
    case CLI_TRIAL_SERVER_ENDED:
        return g_strdup_printf("The server %s before it was told to stop.%s", server,
                               trial->server_status
                                   ? ""
                                   : " If it went into the background, tell it not "
                                     "to: a container ends with its first process.");
    case CLI_TRIAL_NOT_READY:
        return g_strdup_printf("The server did not become ready: the last try of --ready %s.",
                               client);
    case CLI_TRIAL_CLIENT_FAILED:
        return g_strdup_printf("The server runs in the bundle, but the client %s.", client);
    case CLI_TRIAL_NOT_STOPPED:
        return g_strdup_printf("The server answered the client, but %s of SIG%s; name the signal "
                               "that stops it with --stop-signal.",
                               server, stop);
    default:
        return g_strdup_printf("The server answered the client, but %s on SIG%s.", server, stop);
    }
}

static PgValue exit_status_of(int status)
{
    return pg_if(status != CLI_TRIAL_NO_STATUS, pg_id(status < 0 ? 128 - (int64_t)status : status));
}

static void put_verdict(PgDocument *document, const PgBundle *bundle, const CliTrialPlan *plan,
                        const CliTrial *trial, const PgBundle *seen)
{
    static const char *const outcomes[] = {"passed",       "needs-no-server", "server-ended",
                                           "not-ready",    "client-failed",   "not-stopped",
                                           "stopped-badly"};
    gboolean has_passed = trial->outcome == CLI_TRIAL_PASSED;
    g_autofree char *text = describe_outcome(plan, trial);
    pg_put_object(document, NULL);
    pg_put(document, "passed", NULL, pg_flag(has_passed));
    pg_put(document, "outcome", NULL, pg_text(outcomes[trial->outcome]));
    pg_put(document, "text", NULL, pg_text(text));
    pg_put(document, "client_status", NULL, exit_status_of(trial->client_status));
    pg_put(document, "server_status", NULL, exit_status_of(trial->server_status));
    pg_put_line(document, pg_text(text));
    pg_put_list(document, "messages");
    if (!has_passed)
        put_all_messages(document, plan, seen);
    pg_put_end(document);
    PG_PUT_TABLE (document, .key = "missed",
                  .title = pg_text("Looked for by the server, but missed or refused in the bundle; "
                                   "add each with --include, or add a recording:"))
        put_missed(document, bundle, seen);
    pg_put_end(document);
}

static void advise(const CliTrialPlan *plan, const CliTrial *trial, gboolean was_traced)
{
    int stop = plan->settings->stop_signal;
    if (trial->outcome == CLI_TRIAL_PASSED && trial->server_status == -stop && stop != SIGKILL)
        pg_say("the server died by SIG%s; if it has no handler for that, as a container's first "
               "process it would ignore it, so run the image with --init",
               sigabbrev_np(stop));
    if (trial->outcome == CLI_TRIAL_PASSED || trial->outcome == CLI_TRIAL_NEEDS_NO_SERVER)
        return;
    if (!was_traced)
        pg_say("the server could not be traced to its end, so missed files cannot be named");
    if (geteuid() != 0 && plan->settings->user.uid == 0)
        pg_say("only root can check a server that changes its user");
}

/* Any user may pass through the scratch folder, but outside the sandbox finds nothing in it. */
static gboolean make_folders(const CliTrialPlan *plan, GError **error)
{
    g_autofree char *scratch = g_path_get_dirname(plan->folder);
    return (mkdir(plan->folder, 0700) == 0 && mkdir(plan->clients_root, 0700) == 0 &&
            chmod(scratch, 0711) == 0) ||
           pg_fail(error, PG_ERROR_IO, "cannot write in %s: %s", scratch, g_strerror(errno));
}

static int try_copy(const PgBundle *bundle, const CliTrialPlan *plan, gboolean json, GError **error)
{
    CliTrial trial;
    int status = make_folders(plan, error) && cli_check_write_copy(bundle, plan->root, error)
                     ? cli_trial_run(plan, &trial)
                     : 1;
    if (status != 0)
        return status;
    g_autofree char *recording = g_build_filename(plan->folder, CLI_TRIAL_RECORDING, NULL);
    g_autoptr(PgFootprint) used =
        access(recording, F_OK) == 0 ? cli_check_read_uses(recording, NULL) : NULL;
    g_autoptr(PgBundle) seen = used ? pg_bundle_new(used, &(PgBundleShape){0}, NULL) : NULL;
    {
        g_autoptr(PgDocument) document = cli_document_new(json, stdout);
        put_verdict(document, bundle, plan, &trial, seen);
    }
    fflush(stdout);
    advise(plan, &trial, seen != NULL);
    return trial.outcome != CLI_TRIAL_PASSED;
}

int cli_footprint_check_server(const PgBundle *bundle, const PgImageSettings *settings,
                               GStrv command, CliClientPlan client, gboolean json, GError **error)
{
    gboolean is_given = command && *command;
    g_auto(GStrv) server =
        pg_image_settings_words(settings, is_given ? command : settings->command);
    if (!is_given && !*settings->entry_point && !*settings->command)
        return !pg_fail(error, PG_ERROR_USAGE,
                        "the image has no command; give the server's after --");
    /* Without root, the copy has one owner, so it would let any user pass. */
    uid_t uid = settings->user.uid;
    if (geteuid() != 0 && uid != 0 && (uid != geteuid() || bundle->owners != PG_OWNERS_KEPT))
        return !pg_fail(error, PG_ERROR_FAILED,
                        "only root can check whether the user %u may use the image's files; check "
                        "as root, or leave out --user and --owners",
                        uid);
    g_autofree char *scratch = cli_check_make_scratch(error);
    if (!scratch)
        return 1;
    g_autofree char *folder = g_build_filename(scratch, "private", NULL);
    g_autofree char *root = g_build_filename(folder, "root", NULL);
    g_autofree char *clients_root = g_build_filename(scratch, "root", NULL);
    g_autofree char *home = pg_account_home(&settings->user, bundle);
    int status = try_copy(
        bundle, &(CliTrialPlan){client, folder, root, clients_root, settings, home, server}, json,
        error);
    pg_folder_remove(scratch);
    return status;
}
