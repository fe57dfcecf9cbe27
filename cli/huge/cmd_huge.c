#include "cli/huge/actions.h"

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    const CliCommand *const actions[] = {&cli_huge_advise, &cli_huge_run, &cli_huge_show, NULL};
    return cli_run_action(command, actions, "advise, run or show", argv, error);
}

const CliCommand cli_huge = {
    .name = "huge",
    .operands = "advise SOURCE | run -- COMMAND | show PID",
    .summary = "Find out whether huge pages would pay, get them, and check that you did",
    .details = "Each action has its own --help.\n\n"
               "Examples:\n"
               "  pagein huge advise app.pagein\n"
               "  pagein huge run --report -- ./app\n"
               "  pagein huge show 4242\n",
    .runs_a_command = TRUE,
    .run = run,
};
