#include "cli/command.h"
#include "cli/convert/saving.h"
#include "cli/filters.h"
#include "lib/base/error.h"
#include "lib/import/open.h"
#include "lib/recording/bytes.h"
#include "lib/recording/output.h"

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *output = NULL;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "The recording to write; - is standard output", "FILE"},

        {0},
    };
    const GOptionEntry *const tables[] = {options, cli_search_options, NULL};
    g_auto(GStrv) operands = cli_parse_tables(command, argv, tables, NULL, 1, 1, error);
    if (!operands || !pg_output_check(output, operands, error))
        return 2;
    g_autoptr(PgSource) source = pg_open(operands[0], NULL, error);
    if (!source)
        return 1;
    const Pagein__RunHeader *header = pg_source_header(source);
    for (size_t i = 0; i < header->n_limitations; i++) {
        g_autofree char *sentence = pg_bytes_dup(header->limitations[i]);
        pg_say("%s", sentence);
    }
    return cli_save_source(source, output, FALSE, error);
}

const CliCommand cli_import = {
    .name = "import",
    .operands = "FILE -o FILE",
    .summary = "Make a recording from the page faults that `perf record -d` took",
    .details = "The recording has the functions' names, so it opens on machines that have neither\n"
               "perf nor the binaries. A pagein.PID text file can be imported too.\n\n"
               "Examples:\n"
               "  perf record -e minor-faults,major-faults -c 1 -d -g ./app\n"
               "  pagein import perf.data -o app.pagein\n",
    .run = run,
};
