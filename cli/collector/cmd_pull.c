#include "cli/command.h"
#include "cli/convert/saving.h"
#include "lib/import/open.h"
#include "lib/recording/output.h"

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *output = NULL;
    PgSourceOptions reading = {0};
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "The recording to write; - is standard output", "FILE"},
        {"follow", 'f', 0, G_OPTION_ARG_NONE, &reading.follow, "Go on until a live run ends", NULL},
        {0},
    };
    g_auto(GStrv) operands = cli_parse(command, argv, options, &reading, 1, 1, error);
    if (!operands || !pg_output_check(output, operands, error))
        return 2;
    g_autoptr(PgSource) source = pg_open(operands[0], &reading, error);
    return source ? cli_save_source(source, output, reading.follow, error) : 1;
}

const CliCommand cli_pull = {
    .name = "pull",
    .operands = "SOURCE -o FILE",
    .summary = "Save a collector's run as a recording",
    .details = "Examples:\n"
               "  pagein pull pagein://lab/last -o startup.pagein\n"
               "  pagein pull pagein://lab/17 --follow -o soak.pagein\n",
    .run = run,
};
