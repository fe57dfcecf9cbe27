#include <stdio.h>

#include "analysis/modules.h"
#include "command.h"
#include "json_stream.h"
#include "reading.h"
#include "symbols/search.h"
#include "views.h"

static const char *const loadings[] = {
    [PG_LOADED_EARLIER] = "earlier",   [PG_LOADED_BY_EXEC] = "exec",   [PG_LOADED_BY_FORK] = "fork",
    [PG_LOADED_AT_START] = "start-up", [PG_LOADED_LATER] = "run-time",
};

static uint64_t since_start(const PgModel *model, uint64_t time_ns)
{
    return time_ns - MIN(time_ns, model->header->start_time_ns);
}

static void set_row(json_t *row, const PgModel *model, const PgModule *module)
{
    cli_set_count(row, "pid", module->process->pid);
    cli_set_count(row, "space", module->process->space);
    cli_set_text(row, "program", pg_process_name(module->process));
    cli_set_text(row, "file", module->file->path);
    g_autofree char *build_id = pg_build_id_text(module->file->build_id);
    cli_set_text(row, "build_id", build_id);
    cli_set_address(row, "address", module->start);
    json_object_set_new(row, "valgrind", json_boolean(module->valgrind));

    cli_set_text(row, "loaded_by", loadings[module->loading]);
    cli_set_text(row, "caller", module->caller);
    cli_set_text(row, "caller_file", module->caller_file ? module->caller_file->path : NULL);
    cli_set_count(row, "loaded_ns", since_start(model, module->load_time_ns));
    cli_set_count_if(row, "unloaded_ns", module->unloaded,
                     since_start(model, module->unload_time_ns));

    gboolean knows_code = pg_run_holds(model->header, PG_FACT(BLOCKS));
    cli_set_count(row, "mapped_pages", (module->end - module->start) >> model->page_shift);
    cli_set_count_if(row, "touched_pages", knows_code, module->pages.count);
    cli_set_count_if(row, "faulted_pages", cli_has_faults(model), module->pages.count);
    cli_set_count_if(row, "written_pages", knows_code, module->written.count);
    cli_set_count_if(row, "executed_bytes", knows_code, module->executed.count);
    json_object_set_new(row, "hardly_used",
                        knows_code ? json_boolean(pg_module_is_hardly_used(module)) : json_null());
}

static void set_loader(json_t *row, const PgModule *module)
{
    if (!module->caller_file)
        return;
    g_autofree char *file = g_path_get_basename(module->caller_file->path);
    g_autofree char *text =
        module->caller ? g_strdup_printf("%s (%s)", module->caller, file) : g_strdup(file);
    cli_set_text(row, "loaded_by", text);
}

static void print_text(const PgModel *model, const GPtrArray *list)
{
    static const CliColumn columns[] = {
        {"pid", "PID", CLI_ID},
        {"loaded_ns", "Loaded", CLI_DURATION},
        {"unloaded_ns", "Unloaded", CLI_DURATION},
        {"touched_pages", "Touched", CLI_COUNT},
        {"faulted_pages", "Faulted", CLI_COUNT},
        {"written_pages", "Written", CLI_NONZERO},
        {"mapped_pages", "Mapped", CLI_COUNT},
        {"executed_bytes", "Bytes run", CLI_COUNT},
        {"loaded_by", "Loaded by", CLI_TEXT},
        {"file", "Module", CLI_TEXT},
        {0},
    };
    g_autoptr(json_t) rows = json_array();
    g_autoptr(json_t) idle = json_array();
    uint64_t idle_pages = 0;
    for (guint i = 0; i < list->len; i++) {
        const PgModule *module = g_ptr_array_index(list, i);
        if (module->valgrind)
            continue;
        json_t *row = cli_add_row(rows);
        set_row(row, model, module);
        set_loader(row, module);
        if (json_is_true(json_object_get(row, "hardly_used"))) {
            json_array_append(idle, row);
            idle_pages += module->pages.count;
        }
    }
    g_autoptr(GString) text = g_string_new(NULL);
    CliLayout layout = {.width = cli_terminal_width()};
    cli_table_append(text, columns, rows, layout);
    if (json_array_size(idle)) {
        g_autofree char *pages = cli_format(CLI_COUNT, idle_pages);
        g_string_append_printf(text, "\nLoaded but hardly used, at a cost of %s pages:\n", pages);
        const CliColumn brief[] = {columns[0], columns[3], columns[5], columns[8], columns[9], {0}};
        cli_table_append(text, brief, idle, layout);
    }
    fputs(text->str, stdout);
}

static void print_json(const PgModel *model, const GPtrArray *list)
{
    CliJsonStream stream = {0};
    cli_json_open(&stream, NULL, '[');
    for (guint i = 0; i < list->len; i++) {
        g_autoptr(json_t) row = json_object();
        set_row(row, model, g_ptr_array_index(list, i));
        cli_json_put(&stream, NULL, row);
    }
    cli_json_close(&stream, ']');
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with Valgrind's modules too", NULL},
        CLI_SEARCH_OPTIONS,
        {0},
    };
    PgSourceOptions source = {0};
    g_auto(GStrv) operands = cli_parse(command, argv, options, &source, 1, 1, error);
    if (!operands)
        return 2;

    g_auto(CliReading) reading = {0};
    if (!cli_reading_open(&reading, operands[0], &source, error))
        return 1;
    if (!pg_run_holds(reading.model->header, PG_FACT(MAPPINGS))) {
        pg_fail(error, PG_ERROR_FAILED,
                "%s does not say what was loaded; a recording from `pagein record` does",
                pg_source_name(reading.source));
        return 1;
    }
    g_autoptr(PgModules) modules = pg_modules_new(reading.model);
    if (!cli_reading_replay(&reading, &(PgObserver){.item = pg_modules_add, .data = modules},
                            error))
        return 1;
    g_autoptr(GPtrArray) list = pg_modules_list(modules);
    (json ? print_json : print_text)(reading.model, list);
    cli_reading_say_refusals(pg_modules_names(modules));
    return cli_reading_finish(&reading);
}

const CliCommand cli_modules = {
    .name = "modules",
    .operands = "SOURCE",
    .summary = "List each program and library loaded, who loaded it and what it cost",
    .details = "Times are from the start of the run. Touched, Written and Mapped are pages.\n\n"
               "Example:\n"
               "  pagein modules server.pagein\n",
    .run = run,
};
