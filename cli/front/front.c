/*
 * This is bin/pagein. Loading the libraries of the whole command takes longer than `pagein prefetch
 * run` may add to a start, and far longer from a cold disk. So this program, which needs only libc,
 * does that action itself, and hands everything else to the whole command.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "cli/prefetch/runner/runner.h"

#define WHOLE_COMMAND "/../" PAGEIN_LIBEXEC "/pagein"

int main(int argc, char **argv)
{
    bool is_prefetch = argc > 2 && strcmp(argv[1], "prefetch") == 0 && strcmp(argv[2], "run") == 0;
    char *const *command = is_prefetch ? cli_prefetch_plain_command(argv + 3) : NULL;
    if (command)
        return cli_prefetch_start(argv[3], command);

    /* Unlike /proc/self/exe, this path is known where /proc is not mounted. */
    const char *self = (const char *)getauxval(AT_EXECFN);
    char path[PATH_MAX + sizeof WHOLE_COMMAND];
    if (!realpath(self, path)) {
        cli_prefetch_say("cannot find the folder of %s: %m", self);
        return 1;
    }
    memcpy(strrchr(path, '/'), WHOLE_COMMAND, sizeof WHOLE_COMMAND);
    execv(path, argv);
    cli_prefetch_say("cannot run %s, which is a part of pagein: %m; install pagein whole, and link "
                     "to it rather than copy it",
                     path);
    return 1;
}
