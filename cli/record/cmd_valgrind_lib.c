#include <stdio.h>

#include "cli/command.h"
#include "cli/record/valgrind_lib.h"

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_auto(GStrv) operands = cli_parse(command, argv, NULL, NULL, 0, 0, error);
    g_autofree char *folder = operands ? cli_find_valgrind_lib(error) : NULL;
    if (!folder)
        return 1;
    puts(folder);
    return 0;
}

const CliCommand cli_valgrind_lib = {
    .name = "valgrind-lib",
    .summary = "Print the VALGRIND_LIB under which Valgrind finds the tool",
    .details = "Example:\n"
               "  VALGRIND_LIB=$(pagein valgrind-lib) valgrind --tool=pagein ls\n",
    .run = run,
};
