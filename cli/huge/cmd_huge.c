#include <string.h>

#include "cli/huge/actions.h"
#include "lib/base/error.h"

static const CliCommand *const actions[] = {&cli_huge_advise, &cli_huge_run, &cli_huge_show};

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    for (size_t i = 0; argv[1] && i < G_N_ELEMENTS(actions); i++)
        if (strcmp(argv[1], strchr(actions[i]->name, ' ') + 1) == 0)
            return actions[i]->run(actions[i], argv + 1, error);
    g_auto(GStrv) operands = cli_parse(command, argv, NULL, NULL, 1, G_MAXUINT, error);
    if (operands)
        pg_fail(error, PG_ERROR_USAGE, "huge has no action '%s'; choose advise, run or show",
                operands[0]);
    return 2;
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
