#include "viewer/data/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "lib/base/procfs.h"
#include "lib/recording/bounds.h"
#include "viewer/data/sources.h"

#define POLL_MS 100
#define LEAVING_POLLS 100
#define STACK_DEPTH "32"
#define MESSAGE_BYTES 2000
#define MESSAGE_LINES 5
#define MAX_NAME_BYTES 40

struct Recorder {
    Session *session;
    Recording recording;
    GStrv words;
    PgChild child;
    /* Standard error goes to this nameless file. A pipe would break when the viewer exits. */
    int log;
    gboolean has_begun;
};

Recorder *recorder_new(Session *session)
{
    Recorder *recorder = g_new0(Recorder, 1);
    recorder->session = session;
    return recorder;
}

const Recording *recorder_recording(const Session *session)
{
    return &session->recorder->recording;
}

gboolean recorder_is_busy(const Session *session)
{
    RecordingState state = session->recorder->recording.state;
    return state == RECORDING_RUNS || state == RECORDING_STOPS;
}

static char *read_messages(int log)
{
    char tail[MESSAGE_BYTES + 1] = {0};
    struct stat status;
    if (fstat(log, &status) != 0 ||
        pread(log, tail, MESSAGE_BYTES, MAX(status.st_size - MESSAGE_BYTES, 0)) < 0)
        return g_strdup("");
    g_auto(GStrv) lines = g_strsplit(g_strchomp(tail), "\n", 0);
    guint count = g_strv_length(lines);
    GString *text = g_string_new(NULL);
    for (guint i = count - MIN(count, MESSAGE_LINES); i < count; i++) {
        g_autofree char *line = pg_printable(lines[i]);
        g_string_append_printf(text, "%s%s", text->len ? "\n" : "", line);
    }
    return g_string_free(text, FALSE);
}

static gboolean has_header(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_size > PG_FILE_HEAD_BYTES;
}

/* The recorder ends in the way that its command did. */
static void conclude(Recorder *recorder)
{
    Recording *recording = &recorder->recording;
    g_autoptr(GError) error = NULL;
    gboolean has_run = pg_child_finish(&recorder->child, &error);
    int status = pg_command_status(recorder->child.wait_status);
    if (!has_run)
        recording->ending = pg_printable(error->message);
    else if (status > 0 && recording->state != RECORDING_STOPS)
        recording->ending = g_strdup_printf("It ended with status %d.", status);
    else if (status < 0 && recording->state != RECORDING_STOPS)
        recording->ending = g_strdup_printf("It was ended by a signal: %s.", g_strsignal(-status));
    recording->state = recorder->has_begun ? RECORDING_SAVED : RECORDING_FAILED;
    if (!recorder->has_begun)
        g_unlink(recording->path);
    close(recorder->log);
}

static gboolean watch(void *data)
{
    Recorder *recorder = data;
    Recording *recording = &recorder->recording;
    gboolean runs = pg_child_runs(&recorder->child);
    char *messages = read_messages(recorder->log);
    gboolean has_news = !runs || g_strcmp0(messages, recording->messages) != 0;
    g_free(recording->messages);
    recording->messages = messages;
    if (!recorder->has_begun && has_header(recording->path)) {
        recorder->has_begun = TRUE;
        recents_add(recording->path, NULL);
        session_open(recorder->session, recording->path);
    }
    if (!runs)
        conclude(recorder);
    if (has_news)
        session_announce(recorder->session, CHANGE_RECORDING);
    return runs;
}

/*
 * Creates an empty file under a name that nothing else has, and returns its path as a new string.
 */
static char *claim_file(const char *folder, const char *program, GError **error)
{
    g_autofree char *name = g_path_get_basename(program);
    g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.", '_');
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *time = g_date_time_format(now, "%Y%m%d-%H%M%S");
    for (guint number = 1;; number++) {
        g_autofree char *suffix = number > 1 ? g_strdup_printf("-%u", number) : g_strdup("");
        g_autofree char *path =
            g_strdup_printf("%s/%.*s-%s%s.pagein", folder, MAX_NAME_BYTES, name, time, suffix);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0) {
            close(fd);
            return g_steal_pointer(&path);
        }
        if (errno != EEXIST) {
            pg_fail(error, PG_ERROR_IO,
                    "cannot write %s: %s; set XDG_DATA_HOME to a folder that can be written", path,
                    g_strerror(errno));
            return NULL;
        }
    }
}

static GStrv make_words(const RecordingPlan *plan, GStrv command, const char *path)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *program = pg_installed_path(command ? "bin/pagein" : "bin/pagein-probe");
    g_autofree char *pid = g_strdup_printf("%d", plan->pid);
    if (command)
        g_strv_builder_add_many(words, program, "record", plan->under_valgrind ? NULL : "--native",
                                NULL);
    else
        g_strv_builder_add_many(words, program, "--pid", pid, "--tree", NULL);
    if (plan->with_stacks)
        g_strv_builder_add_many(words, "--stacks", STACK_DEPTH, NULL);
    g_strv_builder_add_many(words, "-o", path, NULL);
    if (command) {
        g_strv_builder_add(words, "--");
        g_strv_builder_addv(words, (const char **)command);
    }
    return g_strv_builder_end(words);
}

/*
 * The recorder leads a session of its own, so that one signal reaches all of a command. If the
 * viewer dies, the recorder finishes its file and does not record on unseen.
 */
static void detach(const void *data G_GNUC_UNUSED)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGPIPE, SIG_DFL);
}

static gboolean launch(Recorder *recorder, const RecordingPlan *plan, const char *path,
                       GError **error)
{
    if (!g_file_test(recorder->words[0], G_FILE_TEST_IS_EXECUTABLE))
        return pg_fail(error, PG_ERROR_FAILED,
                       "cannot record, since %s is missing; install it beside the viewer",
                       recorder->words[0]);
    g_autofree char *log_path = g_strconcat(path, ".XXXXXX", NULL);
    recorder->log = g_mkstemp_full(log_path, O_RDWR | O_APPEND | O_CLOEXEC, 0600);
    if (recorder->log < 0)
        return pg_fail(error, PG_ERROR_IO, "cannot write beside %s: %s", path, g_strerror(errno));
    g_unlink(log_path);
    PgChildPlan child = {.command = (const char *const *)recorder->words,
                         .folder = plan->folder,
                         .fds = {PG_CHILD_NOTHING, PG_CHILD_NOTHING, recorder->log},
                         .prepare = detach};
    if (pg_child_start(&recorder->child, &child, error))
        return TRUE;
    close(recorder->log);
    return FALSE;
}

static gboolean parse_command(const char *typed, GStrv *command, GError **error)
{
    if (!typed[strspn(typed, " \t")])
        return pg_fail(error, PG_ERROR_USAGE,
                       "type the command to record, such as: python3 -c pass");
    if (g_shell_parse_argv(typed, NULL, command, error))
        return TRUE;
    g_prefix_error(error, "cannot make out the command: ");
    return FALSE;
}

gboolean recorder_start(Session *session, const RecordingPlan *plan, GError **error)
{
    Recorder *recorder = session->recorder;
    if (recorder_is_busy(session))
        return pg_fail(error, PG_ERROR_FAILED, "a recording is under way; stop it first");
    g_auto(GStrv) command = NULL;
    if (plan->command && !parse_command(plan->command, &command, error))
        return FALSE;
    g_autofree char *name = command ? g_strdup(command[0]) : pg_procfs_kernel_name(plan->pid);
    if (!name)
        return pg_fail(error, PG_ERROR_FAILED, "process %d has ended; choose another", plan->pid);
    g_autofree char *relative =
        g_build_filename(g_get_user_data_dir(), "pagein", "recordings", NULL);
    g_autofree char *folder = g_canonicalize_filename(relative, NULL);
    g_mkdir_with_parents(folder, 0700);
    g_autofree char *path = claim_file(folder, name, error);
    if (!path)
        return FALSE;
    recorder_dismiss(session);
    recorder->words = make_words(plan, command, path);
    if (!launch(recorder, plan, path, error)) {
        g_unlink(path);
        return FALSE;
    }
    g_autofree char *shown = pg_printable_basename(name);
    recorder->recording = (Recording){
        .state = RECORDING_RUNS,
        .subject = command ? g_steal_pointer(&shown) : g_strdup_printf("%s %d", shown, plan->pid),
        .path = g_steal_pointer(&path)};
    recorder->has_begun = FALSE;
    g_timeout_add(POLL_MS, watch, recorder);
    session_announce(session, CHANGE_RECORDING);
    return TRUE;
}

void recorder_stop(Session *session)
{
    Recorder *recorder = session->recorder;
    if (!recorder_is_busy(session))
        return;
    int number = recorder->recording.state == RECORDING_STOPS ? SIGKILL : SIGTERM;
    /* A recorder that has only just been forked has no group of its own yet. */
    if (killpg(recorder->child.pid, number) != 0)
        kill(recorder->child.pid, number);
    recorder->recording.state = RECORDING_STOPS;
    session_announce(session, CHANGE_RECORDING);
}

void recorder_dismiss(Session *session)
{
    Recording *recording = &session->recorder->recording;
    if (recorder_is_busy(session))
        return;
    g_clear_pointer(&session->recorder->words, g_strfreev);
    g_free(recording->subject);
    g_free(recording->path);
    g_free(recording->messages);
    g_free(recording->ending);
    *recording = (Recording){0};
    session_announce(session, CHANGE_RECORDING);
}

void recorder_leave(Session *session)
{
    Recorder *recorder = session->recorder;
    if (!recorder_is_busy(session))
        return;
    if (recorder->recording.state == RECORDING_RUNS)
        recorder_stop(session);
    for (int polls = 0; polls < LEAVING_POLLS && pg_child_runs(&recorder->child); polls++)
        g_usleep(POLL_MS * 1000);
    const char *path = recorder->recording.path;
    if (recorder->child.wait_status >= 0 && !has_header(path)) {
        g_unlink(path);
        return;
    }
    recents_add(path, NULL);
    pg_say("the recording is in %s", path);
}
