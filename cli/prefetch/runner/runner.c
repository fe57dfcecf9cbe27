#include "cli/prefetch/runner/runner.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/prefetch/runner/fetch.h"
#include "cli/prefetch/runner/room.h"

/* A plan that has been read takes up to this many times the size of its text. */
#define PLAN_GROWTH 8

void cli_prefetch_say(const char *format, ...)
{
    char line[2 * PATH_MAX] = "pagein: ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + strlen(line), sizeof line - strlen(line), format, arguments);
    va_end(arguments);
    size_t length = 0;
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == '\x7f')
            line[length] = '?';
    line[length] = '\n';
    (void)!write(STDERR_FILENO, line, length + 1);
}

static void report(const char *path, CliFetched fetched, uint64_t room_bytes)
{
    if (fetched.stale_count == 1)
        cli_prefetch_say(
            "the plan %s is stale: %s has changed or gone, and was skipped; record and "
            "make it again",
            path, fetched.first_stale->path);
    else if (fetched.stale_count)
        cli_prefetch_say("the plan %s is stale: %s and %zu more have changed or gone, and were "
                         "skipped; record and make it again",
                         path, fetched.first_stale->path, fetched.stale_count - 1);
    if (fetched.is_cut_short)
        cli_prefetch_say("only the first %" PRIu64 " MiB of the plan %s were read, since the "
                         "memory limit leaves no room for more",
                         room_bytes >> 20, path);
}

static int follow_plan(const char *path, bool has_command)
{
    /* The other half is left for the memory that the command itself is about to take. */
    uint64_t room_bytes = cli_memory_room_bytes() / 2;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size <= PG_FETCH_PLAN_MAX_BYTES &&
        (uint64_t)status.st_size > room_bytes / PLAN_GROWTH) {
        report(path, (CliFetched){.is_cut_short = true}, 0);
        return 0;
    }
    g_auto(PgFetchPlan) plan = {0};
    char problem[PG_FETCH_PROBLEM_BYTES];
    if (!pg_fetch_plan_read(&plan, path, problem)) {
        cli_prefetch_say("cannot use the plan %s: %s", path, problem);
        return 1;
    }
    /* Whoever is at the other end of a pipe must see it close when the command closes it. */
    if (has_command) {
        close(STDIN_FILENO);
        close(STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
    }
    /* To go through a plan that is cached already would only take a processor from the command. */
    if (has_command && cli_fetch_seems_warm(&plan)) {
        report(path, cli_fetch_check(&plan), 0);
        return 0;
    }
    report(path, cli_fetch(&plan, room_bytes, !has_command), room_bytes);
    return 0;
}

static void end_well(int number G_GNUC_UNUSED)
{
    _exit(0);
}

/*
 * A container's first process adopts the reader. PostgreSQL takes any child that ends badly for a
 * crash, so the reader ends with 0 even if a signal to the command's group reaches it.
 */
static void always_end_well(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        signal(numbers[i], end_well);
}

/*
 * The reader must not be the command's child, or the command's wait() could take it for one of its
 * own. So a go-between forks it and ends. Unlike fork(), a clone() without flags sends no SIGCHLD,
 * which would stay pending for a command that starts with that signal blocked.
 */
static void start_reader(const char *path)
{
    pid_t between = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (between == 0) {
        always_end_well();
        if (fork() == 0)
            follow_plan(path, true);
        _exit(0);
    }
    if (between > 0)
        TEMP_FAILURE_RETRY(waitpid(between, NULL, __WCLONE));
}

int cli_prefetch_start(const char *plan_path, char *const *command)
{
    if (!command[0])
        return follow_plan(plan_path, false);
    if (strcmp(plan_path, "--") == 0)
        cli_prefetch_say("cannot use the plan before --, since none is given");
    else
        start_reader(plan_path);
    execvp(command[0], command);
    int cause = errno;
    cli_prefetch_say("cannot run %s: %s", command[0],
                     cause == ENOENT && !strchr(command[0], '/') ? "command not found"
                                                                 : strerror(cause));
    return cause == ENOENT ? 127 : 126;
}

char *const *cli_prefetch_plain_command(char *const *words)
{
    /* An unset variable in the plan's place must not make the command's first word the plan. */
    if (words[0] && strcmp(words[0], "--") == 0 && words[1])
        return words + 1;
    if (!words[0] || words[0][0] == '-')
        return NULL;
    return !words[1] ? words + 1 : strcmp(words[1], "--") == 0 ? words + 2 : NULL;
}
