#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/order/result.h"
#include "lib/analysis/order/elf/direct_calls.h"
#include "lib/base/error.h"
#include "lib/export/linker_order.h"
#include "lib/recording/output.h"

typedef struct {
    char *binary;
    char *linker;
    char *output;
    char *link;
    gboolean likely;
    gboolean json;
    CliInput input;
} Request;

static void clear_request(Request *request)
{
    g_free(request->binary);
    g_free(request->linker);
    g_free(request->output);
    g_free(request->link);
    cli_input_clear(&request->input);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, clear_request)

static gboolean check(const Request *request, GStrv sources, PgLinker *linker, GError **error)
{
    if (!request->binary || !request->linker || !request->output || !*request->output)
        return pg_fail(error, PG_ERROR_USAGE,
                       "order needs --binary FILE, --linker NAME and -o FILE");
    for (*linker = 0; strcmp(request->linker, pg_linker_name(*linker)) != 0;)
        if (++*linker == PG_LINKER_COUNT)
            return pg_fail(error, PG_ERROR_USAGE,
                           "unknown linker '%s'; use lld, gold, bfd (GNU ld), mold or bolt",
                           request->linker);
    if (cli_recipe_is_stream(request->output) && (request->link || *linker == PG_LINKER_BOLT))
        return pg_fail(error, PG_ERROR_USAGE, "%s, so -o must name a regular file",
                       request->link ? "--link reads the order" : "BOLT needs two files");
    if (request->link && request->input.filter && request->input.filter->pids)
        return pg_fail(error, PG_ERROR_USAGE,
                       "--link records again, with other pids; use --process in place of --pid");
    if (request->json && pg_output_descriptor(request->output) == STDOUT_FILENO)
        return pg_fail(error, PG_ERROR_USAGE,
                       "--json takes standard output, so -o must name a file");
    return pg_output_check(request->output, (char *[]){request->binary, NULL}, error) &&
           pg_output_check(request->output, sources, error);
}

static int write_order(const Request *request, PgLinker linker, const PgPieces *pieces,
                       const GPtrArray *runs, GError **error)
{
    g_autoptr(GPtrArray) usages = g_ptr_array_new();
    for (guint i = 0; i < runs->len; i++)
        g_ptr_array_add(usages, ((CliOrderRun *)runs->pdata[i])->binary);
    g_autoptr(GArray) calls = request->likely ? pg_direct_calls_read(pieces) : NULL;
    g_autoptr(PgLinkOrder) order = pg_order_new(pieces, usages, linker, calls);
    if (!order->wanted[PG_AREA_TEXT]->len) {
        pg_fail(error, PG_ERROR_FAILED,
                "%s has no symbol for any function that ran; give the unstripped file",
                request->binary);
        return 1;
    }
    g_auto(CliRecipe) recipe = {0};
    cli_recipe_init(&recipe, order, request->output);
    g_auto(CliRelinked) relinked = {0};
    if (!cli_recipe_write(&recipe, order, error) ||
        (request->link &&
         !cli_relink(&relinked, request->binary, request->link, &recipe, runs, error)))
        return 1;

    g_autoptr(PgDocument) document = cli_document_new(
        request->json, pg_output_descriptor(recipe.path) == STDOUT_FILENO ? stderr : stdout);
    cli_order_report(document, order, &recipe, runs, request->link ? &relinked : NULL);

    int status = 0;
    for (guint i = 0; i < runs->len; i++) {
        status |= cli_reading_finish(&((CliOrderRun *)runs->pdata[i])->reading);
        if (request->link)
            status |= cli_reading_finish(&((CliOrderRun *)relinked.runs->pdata[i])->reading);
    }
    return status;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_auto(Request) request = {0};
    const GOptionEntry options[] = {
        {"binary", 0, 0, G_OPTION_ARG_FILENAME, &request.binary,
         "The executable or shared library to order", "FILE"},
        {"linker", 0, 0, G_OPTION_ARG_FILENAME, &request.linker,
         "Write for lld, gold, bfd, mold or bolt", "NAME"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &request.output, "Write the order here", "FILE"},
        {"link", 0, 0, G_OPTION_ARG_FILENAME, &request.link,
         "Run this link with the order added, and record again", "COMMAND"},
        {"likely", 0, 0, G_OPTION_ARG_NONE, &request.likely,
         "Also gather the functions that other inputs are likely to run", NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &request.json, "Print JSON", NULL},
        {0},
    };
    g_auto(GStrv) sources =
        cli_parse_sources(command, argv, options, &request.input, 1, G_MAXUINT, error);
    PgLinker linker = 0;
    if (!sources || !check(&request, sources, &linker, error))
        return 2;
    if (request.link && !cli_relink_check_names(request.binary, request.output, error))
        return 1;

    g_autoptr(PgPieces) pieces = pg_pieces_read(request.binary, error);
    if (!pieces)
        return 1;
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)cli_order_run_free);
    for (GStrv source = sources; *source; source++) {
        CliOrderRun *read = cli_order_run_read(*source, &request.input, pieces, error);
        if (!read)
            return 1;
        g_ptr_array_add(runs, read);
    }
    return write_order(&request, linker, pieces, runs, error);
}

const CliCommand cli_order = {
    .name = "order",
    .operands = "SOURCE... --binary FILE --linker NAME -o FILE",
    .summary = "Write a linker order that puts what ran on fewer pages",
    .details = "Compile with -ffunction-sections -fdata-sections; bolt needs neither. Several\n"
               "recordings give an order that also suits inputs that none of them had.\n\n"
               "--link adds the flags to the end of COMMAND, unless that uses $PAGEIN_LDFLAGS.\n"
               "It then runs each recording's command again. The new binary is FILE.ordered.\n\n"
               "Examples:\n"
               "  pagein order a.pagein b.pagein --binary app --linker lld -o app.order\n"
               "  pagein order run.pagein --binary app --linker bolt -o app.fdata \\\n"
               "      --link 'cc -o app *.o'\n",
    .needs_all_events = TRUE,
    .run = run,
};
