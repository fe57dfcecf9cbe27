#include "lib/import/perf/command.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/error.h"

#define MAX_MESSAGE_BYTES 400

struct PgPerfCommand {
    GPid pid; /* It is 0 once perf has ended. */
    FILE *output;
    int messages_fd;
    char *line;
    size_t capacity_bytes;
};

PgPerfCommand *pg_perf_command_start(const char *const *words, const char *path, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "perf");
    for (; *words; words++)
        g_strv_builder_add(builder, *words);
    g_strv_builder_add(builder, "-i");
    g_strv_builder_add(builder, path);
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    g_autoptr(PgPerfCommand) command = g_new0(PgPerfCommand, 1);
    command->messages_fd = memfd_create("perf messages", MFD_CLOEXEC);
    int output_fd;
    g_autoptr(GError) failure = NULL;
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)argv, NULL,
                                          G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                              G_SPAWN_CLOEXEC_PIPES,
                                          NULL, NULL, -1, -1, command->messages_fd, NULL, NULL, 0,
                                          &command->pid, NULL, &output_fd, NULL, &failure)) {
        pg_fail(error, PG_ERROR_FAILED,
                "only perf can decode it (on Debian, install linux-perf): %s", failure->message);
        return NULL;
    }
    command->output = fdopen(output_fd, "r");
    return g_steal_pointer(&command);
}

static int reap(PgPerfCommand *command)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(command->pid, &status, 0));
    command->pid = 0;
    return status;
}

void pg_perf_command_free(PgPerfCommand *command)
{
    if (command->pid) {
        kill(command->pid, SIGKILL);
        reap(command);
    }
    g_clear_pointer(&command->output, fclose);
    close(command->messages_fd);
    free(command->line);
    g_free(command);
}

char *pg_perf_command_next(PgPerfCommand *command, GError **error)
{
    if (!command->pid)
        return NULL;
    ssize_t length = getline(&command->line, &command->capacity_bytes, command->output);
    if (length > 0) {
        command->line[length - (command->line[length - 1] == '\n')] = '\0';
        return command->line;
    }
    g_autoptr(GError) failure = NULL;
    gboolean succeeded = g_spawn_check_wait_status(reap(command), &failure);
    char text[MAX_MESSAGE_BYTES + 1] = {0};
    gboolean has_spoken = pread(command->messages_fd, text, MAX_MESSAGE_BYTES, 0) > 0;
    /* If a file was recorded through a pipe and then cut short, perf only warns, and succeeds. */
    if (succeeded && !strstr(text, "unexpected end of event stream"))
        return NULL;
    pg_fail(error, PG_ERROR_DAMAGED, PG_PERF_FAILED " (%s)",
            has_spoken || succeeded ? g_strstrip(g_strdelimit(text, "\n", ' ')) : failure->message);
    return NULL;
}
