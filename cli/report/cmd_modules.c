#include <stdio.h>

#include "cli/command.h"
#include "cli/reading.h"
#include "lib/analysis/modules/modules.h"
#include "lib/base/error.h"
#include "lib/symbols/search.h"

static const char *const loadings[] = {
    [PG_LOADED_EARLIER] = "earlier",   [PG_LOADED_BY_EXEC] = "exec",   [PG_LOADED_BY_FORK] = "fork",
    [PG_LOADED_AT_START] = "start-up", [PG_LOADED_LATER] = "run-time",
};

static uint64_t since_start(const PgModel *model, uint64_t time_ns)
{
    return time_ns - MIN(time_ns, model->header->start_time_ns);
}

/* Only the whole of a module's life can show that it was hardly used. */
static gboolean knows_use(const CliReading *reading)
{
    const CliInput *input = reading->input;
    return pg_run_holds(reading->model->header, PG_FACT(BLOCKS)) && !input->from && !input->until &&
           !(input->filter && input->filter->kinds);
}

static void put_module(PgDocument *document, const CliReading *reading, const PgModule *module)
{
    const PgModel *model = reading->model;
    gboolean knows_code = pg_run_holds(model->header, PG_FACT(BLOCKS));
    g_autofree char *build_id = pg_build_id_text(module->file->build_id);
    const char *caller_path = module->caller_file ? module->caller_file->path : NULL;
    g_autofree char *caller_name = caller_path ? g_path_get_basename(caller_path) : NULL;
    pg_put_row(document);
    pg_put(document, "pid", "PID", pg_id(module->process->pid));
    pg_put(document, "space", NULL, pg_id(module->process->space));
    pg_put(document, "program", NULL, pg_text(pg_process_name(module->process)));
    pg_put(document, "loaded_ns", "Loaded", pg_time(since_start(model, module->load_time_ns)));
    pg_put(document, "unloaded_ns", "Unloaded",
           pg_if(module->unloaded, pg_time(since_start(model, module->unload_time_ns))));
    pg_put(document, "touched_pages", "Touched", pg_if(knows_code, pg_count(module->pages.count)));
    pg_put(document, "faulted_pages", "Faulted",
           pg_if(pg_run_holds(model->header, PG_FACT(FAULTS)), pg_count(module->pages.count)));
    pg_put(document, "written_pages", "Written",
           pg_if(knows_code, pg_quiet(pg_count(module->written.count))));
    pg_put(document, "mapped_pages", "Mapped",
           pg_count((module->end - module->start) >> model->page_shift));
    pg_put(document, "executed_bytes", "Bytes run",
           pg_if(knows_code, pg_count(module->executed.count)));
    pg_put(document, "hardly_used", NULL,
           pg_if(knows_use(reading), pg_flag(pg_module_is_hardly_used(module))));
    pg_put(document, "loaded_by", NULL, pg_text(loadings[module->loading]));
    pg_put(document, "caller", NULL, pg_text(module->caller));
    pg_put(document, "caller_file", NULL, pg_text(caller_path));
    pg_put(document, NULL, "Loaded by",
           caller_name && module->caller
               ? PG_PHRASE("{} ({})", pg_text(module->caller), pg_text(caller_name))
               : pg_text(caller_name ?: loadings[module->loading]));
    pg_put(document, "file", "Module", pg_text(module->file->path));
    pg_put(document, "build_id", NULL, pg_text(build_id));
    pg_put(document, "address", NULL, pg_address(module->start));
    pg_put(document, "valgrind", NULL, pg_flag(module->valgrind));
}

static void put_modules(PgDocument *document, const CliReading *reading, const GPtrArray *modules)
{
    static const char *const details[] = {"loaded_ns", "unloaded_ns", "mapped_pages",
                                          "executed_bytes", NULL};
    PG_PUT_TABLE (document, .key = "modules")
        for (guint i = 0; i < modules->len; i++)
            if (!document->is_for_people || !((const PgModule *)modules->pdata[i])->valgrind)
                put_module(document, reading, modules->pdata[i]);
    if (!document->is_for_people || !knows_use(reading))
        return;

    g_autoptr(GPtrArray) idle = g_ptr_array_new();
    uint64_t idle_pages = 0;
    for (guint i = 0; i < modules->len; i++) {
        PgModule *module = modules->pdata[i];
        if (pg_module_is_hardly_used(module)) {
            g_ptr_array_add(idle, module);
            idle_pages += module->pages.count;
        }
    }
    if (idle->len)
        pg_put_paragraph(document, PG_PHRASE("Loaded but hardly used, at a cost of {} pages:",
                                             pg_count(idle_pages)));
    PG_PUT_TABLE (document, .omitted = details)
        for (guint i = 0; i < idle->len; i++)
            put_module(document, reading, idle->pdata[i]);
}

static gboolean report(CliReading *reading, PgDocument *document, GError **error)
{
    if (!pg_run_holds(reading->model->header, PG_FACT(MAPPINGS)))
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s does not say what was loaded; a recording from `pagein record` does",
                       pg_source_name(reading->source));
    if (!pg_run_require_uncounted(reading->model->header, pg_source_name(reading->source), error))
        return FALSE;
    const PgModules *modules = cli_reading_analyse(reading, &pg_modules_analysis, error);
    if (!modules)
        return FALSE;
    g_autoptr(GPtrArray) list = pg_modules_list(modules);
    put_modules(document, reading, list);
    if (list->len == 0)
        pg_say("%s has no modules to show", pg_source_name(reading->source));
    return TRUE;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    return cli_run_report(command, argv, "Print JSON, with Valgrind's modules too", report, error);
}

const CliCommand cli_modules = {
    .name = "modules",
    .operands = "SOURCE",
    .summary = "List each program and library loaded, who loaded it and what it cost",
    .details = "Times are from the start of the run. Touched, Written and Mapped are pages.\n\n"
               "Example:\n"
               "  pagein modules server.pagein\n",
    .needs_all_events = TRUE,
    .run = run,
};
