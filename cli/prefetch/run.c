/* cli/front/front.c does the usual form of this action itself. Any other spelling comes here. */
#include <string.h>

#include "cli/prefetch/actions.h"
#include "cli/prefetch/runner/runner.h"

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_auto(GStrv) words = cli_parse(command, argv, NULL, NULL, 1, G_MAXUINT, error);
    if (!words)
        return 2;
    return cli_prefetch_start(words[0], words + (g_strcmp0(words[1], "--") == 0 ? 2 : 1));
}

const CliCommand cli_prefetch_run = {
    .name = "prefetch run",
    .operands = "PLAN [-- COMMAND...]",
    .summary = "Read a plan's files ahead while a command starts",
    .details = "The command keeps this process's id, streams, signals and exit status, and starts\n"
               "even if the plan is bad or missing. Files that have changed are skipped. With no\n"
               "command, this waits until the ranges are in the page cache.\n\n"
               "Examples:\n"
               "  pagein prefetch run app.plan -- ./app input.txt\n"
               "  pagein prefetch run app.plan\n",
    .runs_a_command = TRUE,
    .run = run,
};
