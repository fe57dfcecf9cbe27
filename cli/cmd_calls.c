#include <stdio.h>
#include <string.h>

#include "call_reading.h"
#include "command.h"
#include "stream/bytes.h"
#include "table.h"

#define JSON_VERSION 1

static const CliColumn COLUMNS[] = {
    {"calls", "Calls", CLI_COUNT},      {"instructions", "Instructions", CLI_COUNT},
    {"each", "Each", CLI_COUNT},        {"share", "Share", CLI_SHARE},
    {"pages", "Pages", CLI_COUNT},      {"time_ns", "Time", CLI_DURATION},
    {"function", "Function", CLI_TEXT}, {0}};

static json_t *cost_json(const PgCost *cost, const Pagein__RunHeader *header)
{
    json_t *object = json_object();
    cli_set_count(object, "instructions", cost->instructions);
    cli_set_count(object, "pages", cost->pages);
    if (header->call_times) {
        cli_set_count(object, "ticks", cost->ticks);
        cli_set_count(object, "time_ns", pg_cost_time_ns(cost, header));
    }
    return object;
}

static json_t *calls_json(const PgCallFunction *function, const PgCalls *calls,
                          const Pagein__RunHeader *header)
{
    json_t *object = json_object();
    cli_set_text(object, "function", function->name);
    cli_set_text(object, "module", function->module);
    cli_set_address(object, "address", function->address);
    cli_set_count(object, "calls", calls->count);
    cli_set_count(object, "recursive_calls", calls->recursive_count);
    json_object_set_new(object, "total", cost_json(&calls->total, header));
    json_object_set_new(object, "self", cost_json(&calls->self, header));
    return object;
}

static void print_json(const PgCallProfile *profile, const Pagein__RunHeader *header)
{
    json_t *functions = json_array();
    for (guint i = 0; i < profile->functions->len; i++) {
        const PgCallFunction *function = profile->functions->pdata[i];
        json_t *callees = json_array();
        for (guint j = 0; j < function->callees->len; j++) {
            const PgCallArc *arc = function->callees->pdata[j];
            json_array_append_new(callees, calls_json(arc->callee, &arc->calls, header));
        }
        json_t *object = calls_json(function, &function->calls, header);
        json_object_set_new(object, "callees", callees);
        json_array_append_new(functions, object);
    }
    g_autoptr(json_t) all = json_pack("{si}", "version", JSON_VERSION);
    cli_set_count(all, "calls", profile->call_count);
    json_object_set_new(all, "total", cost_json(&profile->cost, header));
    json_object_set_new(all, "functions", functions);
    cli_print_json(all);
}

static json_t *add_cost_row(json_t *rows, const PgCost *cost, const PgCost *whole,
                            const Pagein__RunHeader *header)
{
    json_t *row = cost_json(cost, header);
    json_array_append_new(rows, row);
    json_object_set_new(
        row, "share", json_real((double)cost->instructions / (double)MAX(whole->instructions, 1)));
    return row;
}

static void add_calls_row(json_t *rows, const char *indent, const PgCallFunction *function,
                          const PgCalls *calls, const PgCost *whole,
                          const Pagein__RunHeader *header)
{
    uint64_t outer_count = calls->count - calls->recursive_count;
    gboolean has_cost = outer_count || calls->total.instructions;
    json_t *row = has_cost ? add_cost_row(rows, &calls->total, whole, header) : cli_add_row(rows);
    cli_set_count(row, "calls", calls->count);
    if (outer_count)
        cli_set_count(row, "each", calls->total.instructions / outer_count);

    g_autoptr(GString) name = g_string_new(indent);
    g_string_append(name, function->name);
    if (function->module) {
        g_autofree char *module = g_path_get_basename(function->module);
        g_string_append_printf(name, " (%s)", module);
    }
    if (calls->recursive_count) {
        g_autofree char *count = cli_format(CLI_COUNT, calls->recursive_count);
        g_string_append_printf(name, " [%s recursive]", count);
    }
    cli_set_text(row, "function", name->str);
}

static void print_heading(const PgCallProfile *profile, const Pagein__RunHeader *header)
{
    g_auto(GStrv) words = pg_bytes_dup_all(header->command, header->n_command);
    g_autofree char *title = pg_printable_command((const char *const *)words);
    g_autofree char *calls = cli_format(CLI_COUNT, profile->call_count);
    g_autofree char *functions = cli_format(CLI_COUNT, profile->functions->len);
    g_autofree char *instructions = cli_format(CLI_COUNT, profile->cost.instructions);
    g_autofree char *pages = cli_format(CLI_COUNT, profile->cost.pages);
    printf("%s\n  %s calls of %s functions; %s instructions; %s pages first touched\n", title,
           calls, functions, instructions, pages);
    puts("  A function's share is of the run, and a callee's is of the function.");
    if (header->call_times)
        puts(
            "  Times are real ticks under Valgrind, with translation and waits: not native times.");
    putchar('\n');
}

/* One table, so that the columns of all blocks line up. */
static void print_text(const PgCallProfile *profile, const Pagein__RunHeader *header)
{
    g_autoptr(json_t) rows = json_array();
    for (guint i = 0; i < profile->functions->len; i++) {
        const PgCallFunction *function = profile->functions->pdata[i];
        const PgCost *total = &function->calls.total;
        if (i > 0)
            cli_add_row(rows);
        add_calls_row(rows, "", function, &function->calls, &profile->cost, header);
        cli_set_text(add_cost_row(rows, &function->calls.self, total, header), "function",
                     "  self");
        for (guint j = 0; j < function->callees->len; j++) {
            const PgCallArc *arc = function->callees->pdata[j];
            add_calls_row(rows, "  ", arc->callee, &arc->calls, total, header);
        }
    }
    print_heading(profile, header);
    cli_print_rows(COLUMNS, rows, FALSE);
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON", NULL},
        CLI_SEARCH_OPTIONS,
        {0},
    };
    PgSourceOptions source = {0};
    g_auto(GStrv) operands = cli_parse(command, argv, options, &source, 1, 1, error);
    g_auto(CliReading) reading = {0};
    if (!operands || !cli_reading_open(&reading, operands[0], &source, error))
        return 1;
    g_autoptr(PgCallProfile) profile = cli_read_calls(&reading, error);
    if (!profile)
        return 1;
    if (json)
        print_json(profile, reading.model->header);
    else
        print_text(profile, reading.model->header);
    return cli_reading_finish(&reading);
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
