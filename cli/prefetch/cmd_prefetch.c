#include "cli/prefetch/actions.h"

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    const CliCommand *const actions[] = {&cli_prefetch_make, &cli_prefetch_run, NULL};
    return cli_run_action(command, actions, "make or run", argv, error);
}

const CliCommand cli_prefetch = {
    .name = "prefetch",
    .operands = "make SOURCE... -o PLAN | run PLAN [-- COMMAND...]",
    .summary = "Make a cold start fast, by reading ahead what a recorded start needed",
    .details = "Each action has its own --help.\n\n"
               "Examples:\n"
               "  pagein prefetch make app.pagein -o app.plan\n"
               "  pagein prefetch run app.plan -- ./app\n",
    .runs_a_command = TRUE,
    .run = run,
};
