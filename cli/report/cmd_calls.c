#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/report/call_reading.h"
#include "lib/recording/bytes.h"

#define JSON_VERSION 1

static void put_cost(PgDocument *document, const char *key, const PgCost *cost,
                     const Pagein__RunHeader *header)
{
    pg_put_object(document, key);
    pg_put(document, "instructions", NULL, pg_count(cost->instructions));
    pg_put(document, "pages", NULL, pg_count(cost->pages));
    if (header->call_times) {
        pg_put(document, "ticks", NULL, pg_count(cost->ticks));
        pg_put(document, "time_ns", NULL, pg_time(pg_cost_time_ns(cost, header)));
    }
    pg_put_end(document);
}

/* Shows people a cost, which was spread over `call_count` calls, as a share of `whole`. */
static void show_cost(PgDocument *document, const PgCost *cost, uint64_t call_count,
                      const PgCost *whole, const Pagein__RunHeader *header)
{
    pg_put(document, NULL, "Instructions", pg_count(cost->instructions));
    pg_put(document, NULL, "Each",
           pg_if(call_count, pg_count(cost->instructions / MAX(call_count, 1))));
    pg_put(document, NULL, "Share", pg_share(cost->instructions, MAX(whole->instructions, 1)));
    pg_put(document, NULL, "Pages", pg_count(cost->pages));
    pg_put(document, NULL, "Time",
           pg_if(header->call_times, pg_time(pg_cost_time_ns(cost, header))));
}

static void put_calls(PgDocument *document, const char *indent, const PgCallFunction *function,
                      const PgCalls *calls, const PgCost *whole, const Pagein__RunHeader *header)
{
    uint64_t outer_count = calls->count - calls->recursive_count;
    g_autofree char *module = function->module ? g_path_get_basename(function->module) : NULL;
    pg_put_row(document);
    pg_put(document, "function", NULL, pg_text(function->name));
    pg_put(document, "module", NULL, pg_text(function->module));
    pg_put(document, "address", NULL, pg_address(function->address));
    pg_put(document, "calls", "Calls", pg_count(calls->count));
    pg_put(document, "recursive_calls", NULL, pg_count(calls->recursive_count));
    put_cost(document, "total", &calls->total, header);
    put_cost(document, "self", &calls->self, header);
    if (outer_count || calls->total.instructions)
        show_cost(document, &calls->total, outer_count, whole, header);
    pg_put(document, NULL, "Function",
           PG_PHRASE("{}{}{}{}", pg_text(indent), pg_text(function->name),
                     pg_if(module, PG_PHRASE(" ({})", pg_text(module))),
                     pg_if(calls->recursive_count,
                           PG_PHRASE(" [{} recursive]", pg_count(calls->recursive_count)))));
}

static void put_function(PgDocument *document, const PgCallFunction *function, const PgCost *whole,
                         const Pagein__RunHeader *header)
{
    const PgCost *total = &function->calls.total;
    put_calls(document, "", function, &function->calls, whole, header);
    pg_put_list(document, "callees");
    if (document->is_for_people) {
        pg_put_row(document);
        show_cost(document, &function->calls.self, 0, total, header);
        pg_put(document, NULL, "Function", pg_text("  self"));
    }
    for (guint i = 0; i < function->callees->len; i++) {
        const PgCallArc *arc = function->callees->pdata[i];
        put_calls(document, "  ", arc->callee, &arc->calls, total, header);
    }
    pg_put_end(document);
}

static void put_profile(PgDocument *document, const PgCallProfile *profile,
                        const Pagein__RunHeader *header)
{
    g_auto(GStrv) command = pg_bytes_dup_all(header->command, header->n_command);
    pg_put_object(document, NULL);
    pg_put(document, "version", NULL, pg_id(JSON_VERSION));
    pg_put(document, "calls", NULL, pg_count(profile->call_count));
    put_cost(document, "total", &profile->cost, header);
    pg_put_heading(document, pg_command(command, 0));
    pg_put_line(document,
                PG_PHRASE("  {} calls of {} functions; {} instructions; {} pages first touched",
                          pg_count(profile->call_count), pg_count(profile->functions->len),
                          pg_count(profile->cost.instructions), pg_count(profile->cost.pages)));
    pg_put_line(document,
                pg_text("  A function's share is of the run, and a callee's is of the function."));
    if (header->call_times)
        pg_put_line(document, pg_text("  Times are real ticks under Valgrind, with translation and "
                                      "waits: not native times."));
    pg_put_line(document, pg_text(""));

    /* All blocks are one table, so that their columns line up. An empty row parts them. */
    PG_PUT_TABLE (document, .key = "functions") {
        for (guint i = 0; i < profile->functions->len; i++) {
            if (i > 0 && document->is_for_people)
                pg_put_row(document);
            put_function(document, profile->functions->pdata[i], &profile->cost, header);
        }
    }
    pg_put_end(document);
}

static gboolean report(CliReading *reading, PgDocument *document, GError **error)
{
    g_autoptr(PgCallProfile) profile = cli_read_calls(reading, error);
    if (profile)
        put_profile(document, profile, reading->model->header);
    return profile != NULL;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    return cli_run_report(command, argv, "Print JSON", report, error);
}

const CliCommand cli_calls = {
    .name = "calls",
    .operands = "SOURCE",
    .summary = "Show who called whom, and the instructions and pages that it cost",
    .details = "Prints a block for each function, the dearest first: its total, its own cost, and\n"
               "each function that it called.\n\n"
               "Example:\n"
               "  pagein record --calls -o app.pagein -- ./app\n"
               "  pagein calls app.pagein | less\n",
    .run = run,
};
