#include "cli/record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/record/valgrind_lib.h"
#include "lib/base/child.h"
#include "lib/base/error.h"

/* This is longer than the sender waits for a collector that is away. */
#define QUIET_WAIT_MS 8000

void cli_recording_clear(CliRecording *recording)
{
    g_free(recording->output);
    g_free(recording->host);
    g_free(recording->label);
    g_free(recording->interval);
}

static void add_option(GStrvBuilder *words, const char *name, const char *value)
{
    g_autofree char *word = value ? g_strconcat(name, "=", value, NULL) : NULL;
    if (word)
        g_strv_builder_add(words, word);
}

static void add_number(GStrvBuilder *words, const char *name, gint64 value)
{
    g_autofree char *text = value ? g_strdup_printf("%" G_GINT64_FORMAT, value) : NULL;
    add_option(words, name, text);
}

static GStrv end_with(GStrvBuilder *words, GStrv command)
{
    g_strv_builder_add(words, "--");
    for (; *command; command++)
        g_strv_builder_add(words, *command);
    return g_strv_builder_end(words);
}

int cli_record_natively(const CliRecording *recording, GStrv command, GError **error)
{
    g_autofree char *probe = pg_installed_path("bin/pagein-probe");
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, probe);
    add_option(words, "--output", recording->output);
    add_option(words, "--host", recording->host);
    add_option(words, "--label", recording->label);
    add_option(words, "--key-file", recording->connection.key_file);
    add_number(words, "--stacks", recording->stack_depth);
    add_option(words, "--interval", recording->interval);
    if (recording->heap)
        g_strv_builder_add(words, "--heap");
    if (recording->light && recording->has_stack_depth && !recording->stack_depth)
        add_option(words, "--stacks", "0");
    if (recording->light)
        g_strv_builder_add(words, "--light");
    if (recording->connection.insecure)
        g_strv_builder_add(words, "--insecure");
    if (recording->functions)
        g_strv_builder_add(words, "--functions");
    if (recording->files)
        g_strv_builder_add(words, "--files");
    if (recording->no_files)
        g_strv_builder_add(words, "--no-files");
    if (recording->no_symbols)
        g_strv_builder_add(words, "--no-symbols");
    g_auto(GStrv) argv = end_with(words, command);
    execv(probe, argv);
    pg_fail(error, PG_ERROR_FAILED,
            "cannot run %s: %s; install the package pagein-probe, or build with -DPAGEIN_PROBE=ON",
            probe, g_strerror(errno));
    return 1;
}

static GStrv valgrind_command(const CliRecording *recording, const char *folder, int notify_fd,
                              GStrv command)
{
    g_autofree char *valgrind = cli_find_valgrind(folder);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    /*
     * Without --command-line-only, a ~/.valgrindrc or $VALGRIND_OPTS that is meant for Memcheck
     * would stop the run.
     */
    const char *const fixed[] = {valgrind, "--command-line-only=yes", "--tool=pagein", "--quiet",
                                 "--trace-children=yes"};
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        g_strv_builder_add(words, fixed[i]);
    if (recording->output) {
        g_autoptr(GString) literal = g_string_new(recording->output);
        g_string_replace(literal, "%", "%%", 0);
        add_option(words, "--pagein-out", literal->str);
    }
    add_option(words, "--pagein-host", recording->host);
    add_option(words, "--pagein-label", recording->label);
    add_option(words, "--pagein-key-file", recording->connection.key_file);
    add_option(words, "--pagein-insecure", recording->connection.insecure ? "yes" : NULL);
    add_option(words, "--pagein-symbols", recording->no_symbols ? "no" : NULL);
    add_option(words, "--pagein-files", recording->no_files ? "no" : NULL);
    add_option(words, "--pagein-data", recording->data ? "yes" : NULL);
    add_option(words, "--pagein-calls", recording->calls || recording->call_times ? "yes" : NULL);
    add_option(words, "--pagein-call-times", recording->call_times ? "yes" : NULL);
    add_number(words, "--pagein-stacks", recording->stack_depth);
    add_number(words, "--pagein-interval", recording->interval_instructions);
    add_number(words, "--pagein-notify-fd", notify_fd);
    return end_with(words, command);
}

/*
 * Waits for the sender, which writes a byte if the run is whole, and returns whether it did. A
 * signal ends the wait with TRUE, but does not end the recording.
 */
static gboolean wait_for_sender(int notify_fd, PgRelay *relay)
{
    struct pollfd fds[] = {{notify_fd, POLLIN, 0}, {relay->fd, POLLIN, 0}};
    for (int wait_ms = QUIET_WAIT_MS; !fds[0].revents;) {
        if (poll(fds, G_N_ELEMENTS(fds), wait_ms) == 0) {
            pg_say(
                "the command has exited, but its children still run; Ctrl-C leaves them recording");
            wait_ms = -1;
        }
        if (!fds[0].revents && pg_relay_pass_on(relay, 0))
            return TRUE;
    }
    char byte;
    return read(notify_fd, &byte, 1) == 1;
}

static void name_valgrind_lib(const void *folder)
{
    g_setenv("VALGRIND_LIB", folder, TRUE);
}

int cli_record_under_valgrind(const CliRecording *recording, GStrv command, GError **error)
{
    g_autofree char *folder = cli_find_valgrind_lib(error);
    if (!folder)
        return 1;
    int notify[2];
    if (pipe(notify) != 0)
        return !pg_fail(error, PG_ERROR_IO, "cannot start Valgrind: %s", g_strerror(errno));
    fcntl(notify[0], F_SETFD, FD_CLOEXEC);
    g_auto(GStrv) argv = valgrind_command(recording, folder, notify[1], command);
    PgRelay relay;
    pg_relay_begin(&relay, TRUE);
    PgChild child;
    gboolean started = pg_child_start(&child,
                                      &(PgChildPlan){(const char *const *)argv, &relay,
                                                     .prepare = name_valgrind_lib, .data = folder},
                                      error);
    close(notify[1]);
    g_autoptr(GError) failure = NULL;
    if (started && !pg_child_finish(&child, &failure))
        pg_fail(error, PG_ERROR_FAILED, "%s; install the valgrind package", failure->message);
    int status = started ? pg_command_status(child.wait_status) : 1;
    if (!wait_for_sender(notify[0], &relay) && status == 0)
        status = 1;
    close(notify[0]);
    return status;
}
