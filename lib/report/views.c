#include "lib/report/views.h"

#include "lib/base/compare.h"
#include "lib/base/quantity.h"
#include "lib/report/figures.h"

#define BRIEF_CHARACTERS 60
#define WHOLE_ONLY "only whole major faults are shown"

static void put_name(const PgViewWriter *writer, const char *key, const char *title,
                     const char *name)
{
    pg_put(writer->document, key, title,
           pg_name(pg_or(pg_text(name), g_str_equal(key, "file") ? "[unknown]" : "???")));
}

static void put_cache_fill(const PgViewWriter *writer, const PgRow *row)
{
    pg_put(writer->document, "cache_fill_bytes", "Cache fill",
           pg_quiet(pg_if(pg_run_holds(writer->model->header, PG_FACT(PAGE_CACHE)),
                          pg_size(row->cached_pages << writer->model->page_shift))));
}

/* Only a counted run has this figure, in place of those of pages. */
static void put_peak(const PgViewWriter *writer, const PgRow *row)
{
    if (pg_run_is_counted(writer->model->header))
        pg_put(writer->document, "peak_resident_bytes", "Peak resident",
               pg_nonzero(pg_size(row->peak_resident_bytes)));
}

/* Puts a row that short-lived processes of one name share. Only people see such rows. */
static void put_shared_row(const PgViewWriter *writer, const PgRow *row, const char *end)
{
    PgDocument *document = writer->document;
    pg_put(document, NULL, "PID", pg_text(NULL));
    pg_put_figures(writer, row, HAS_PAGES | SHOWS_FAULTS | SHOWS_PAGES);
    put_cache_fill(writer, row);
    put_peak(writer, row);
    pg_put(document, NULL, "Instructions", pg_nonzero(pg_count(row->instructions)));
    pg_put(document, NULL, "End", pg_text(row->has_mixed_ends ? "various" : end));
    pg_put(document, NULL, "Command",
           pg_name(PG_PHRASE("{} ({})", pg_text(row->name),
                             pg_count_of(row->process_count, "process"))));
}

static void put_process(const PgViewWriter *writer, const PgRow *row)
{
    PgDocument *document = writer->document;
    const PgProcess *process = pg_model_process(writer->model, row->space);
    gboolean has_times = pg_run_holds(writer->model->header, PG_FACT(TIMES));
    uint64_t end_ns = process->ended ? process->end_time_ns : writer->model->time_ns;
    g_autofree char *end = has_times ? pg_model_describe_end(writer->model, process) : NULL;
    if (row->process_count > 1) {
        put_shared_row(writer, row, end);
        return;
    }
    g_autofree GStrv words =
        g_memdup2(process->command, (g_strv_length(process->command) + 1) * sizeof *words);
    if (writer->is_brief && *words && !process->name)
        *words = (char *)row->name;

    pg_put_pid(document, writer->model, row->space, "PID");
    pg_put(document, "parent_pid", NULL, pg_nonzero(pg_id(process->parent_pid)));
    pg_put(document, "parent_space", NULL, pg_nonzero(pg_id(process->parent_space)));
    pg_put(document, "name", NULL, pg_text(row->name));
    pg_put(document, "title", NULL, pg_text(pg_process_title(process)));
    pg_put(document, "cgroup", NULL, pg_if(*process->cgroup, pg_text(process->cgroup)));
    pg_put_figures(writer, row, HAS_PAGES | SHOWS_FAULTS | SHOWS_PAGES);
    if (pg_run_holds(writer->model->header, PG_FACT(FAULTS)))
        put_cache_fill(writer, row);
    put_peak(writer, row);
    pg_put(document, "instructions", "Instructions", pg_nonzero(pg_count(row->instructions)));
    pg_put(document, "duration_ns", NULL,
           pg_if(end, pg_time(end_ns - MIN(process->start_time_ns, end_ns))));
    pg_put(document, "exit_status", NULL,
           pg_if(process->ending == PAGEIN__ENDING__ENDING_EXIT, pg_id(process->status)));
    pg_put(document, "end", "End", pg_or(pg_text(end), has_times ? "not read" : NULL));
    pg_put(document, "command", "Command",
           pg_command(words, writer->is_brief ? BRIEF_CHARACTERS : 0));
}

static void put_file(const PgViewWriter *writer, const PgRow *row)
{
    pg_put_figures(writer, row,
                   HAS_PAGES | HAS_CACHE | SHOWS_FAULTS | SHOWS_PAGES | SHOWS_MAPPED |
                       SHOWS_WRITTEN | SHOWS_FILE);
    put_name(writer, "file", "File", row->file);
}

static void put_mapping(const PgViewWriter *writer, const PgRow *row)
{
    PgDocument *document = writer->document;
    pg_put_figures(writer, row, HAS_PAGES | SHOWS_FAULTS | SHOWS_PAGES | SHOWS_MAPPED);
    pg_put_pid(document, writer->model, row->space, "PID");
    pg_put(document, "address", "Address", pg_if(row->size_bytes, pg_address(row->address)));
    pg_put(document, "size_bytes", NULL, pg_nonzero(pg_size(row->size_bytes)));
    pg_put(document, "protection", "Prot",
           pg_if(row->size_bytes, pg_text(pg_protection_name(row->protection))));
    pg_put(document, "offset", "Offset", pg_if(row->has_offset, pg_offset(row->offset)));
    put_name(writer, "file", "Mapping", row->file);
}

static void put_function(const PgViewWriter *writer, const PgRow *row)
{
    pg_put_figures(writer, row, SHOWS_FAULTS | SHOWS_TOUCHES | SHOWS_ACCESSES);
    put_name(writer, "function", "Function", row->name);
    put_name(writer, "file", "File", row->file);
}

char *pg_row_causes(const PgRow *row)
{
    if (!row->cause_faults)
        return NULL;
    GString *text = g_string_new(NULL);
    for (Pagein__Cause cause = 0; cause < PG_CAUSE_COUNT; cause++) {
        uint64_t faults = row->cause_faults[cause];
        if (!faults)
            continue;
        g_autofree char *count = pg_format_count(faults);
        g_string_append_printf(text, "%s%s", text->len ? ", " : "",
                               cause ? pg_cause_name(cause) : "[unknown]");
        if (faults != pg_counts_page_ins(&row->counts))
            g_string_append_printf(text, " %s", count);
    }
    return g_string_free(text, FALSE);
}

static void put_stack_causes(PgDocument *document, const PgRow *row)
{
    g_autofree char *causes = document->is_for_people ? pg_row_causes(row) : NULL;
    if (causes || !row->cause_faults) {
        pg_put(document, "causes", "Causes", pg_text(causes));
        return;
    }
    pg_put_object(document, "causes");
    for (Pagein__Cause cause = 0; cause < PG_CAUSE_COUNT; cause++)
        if (row->cause_faults[cause])
            pg_put(document, cause ? pg_cause_name(cause) : "unknown", NULL,
                   pg_count(row->cause_faults[cause]));
    pg_put_end(document);
}

static void put_stack(const PgViewWriter *writer, const PgRow *row)
{
    PgDocument *document = writer->document;
    pg_put_figures(writer, row, SHOWS_FAULTS | SHOWS_TOUCHES);
    if (pg_run_holds(writer->model->header, PG_FACT(FAULTS)))
        put_stack_causes(document, row);
    put_name(writer, "function", "Function", row->name);
    put_name(writer, "file", "File", row->file);
    pg_put(document, "stack_end", NULL,
           pg_if(row->stack_end, pg_text(pg_stack_end_name(row->stack_end))));
    /* People have seen the first frame in the row itself. */
    pg_put_frames(document, row->frames, document->is_for_people, row->depth);
}

static void put_variable(const PgViewWriter *writer, const PgRow *row)
{
    pg_put_figures(writer, row, SHOWS_FAULTS | SHOWS_TOUCHES | SHOWS_WRITTEN);
    pg_put(writer->document, "variable", "Variable or section", pg_name(pg_text(row->name)));
    put_name(writer, "file", "File", row->file);
}

static void put_section(const PgViewWriter *writer, const PgRow *row)
{
    pg_put_figures(writer, row, SHOWS_FAULTS | SHOWS_TOUCHES | SHOWS_WRITTEN);
    pg_put(writer->document, "section", "Section", pg_name(pg_text(row->name)));
    put_name(writer, "file", "File", row->file);
}

static void put_page(const PgViewWriter *writer, const PgRow *row, const char *file_title,
                     const char *function_title)
{
    pg_put_pid(writer->document, writer->model, row->space, "PID");
    pg_put(writer->document, "address", "Address", pg_if(row->space, pg_address(row->address)));
    pg_put(writer->document, "offset", "Offset", pg_if(row->has_offset, pg_offset(row->offset)));
    put_name(writer, "file", file_title, row->file);
    put_name(writer, "function", function_title, row->name);
}

static void put_code_page(const PgViewWriter *writer, const PgRow *row)
{
    PgValue share = pg_share(row->executed_bytes, writer->model->header->page_size);
    pg_put(writer->document, "executed_bytes", "Bytes run",
           pg_held_count(writer->model, PG_FACT(BLOCKS), row->executed_bytes));
    pg_put(writer->document, "executed_share", "Share", share);
    pg_put_bar(writer->document, share);
    put_page(writer, row, "File", "First function");
}

static void put_refault(const PgViewWriter *writer, const PgRow *row)
{
    pg_put_refaults(writer, &row->counts, NULL, TRUE);
    put_page(writer, row, "Mapping", "Needed by");
}

static void put_cgroup(const PgViewWriter *writer, const PgRow *row)
{
    pg_put_figures(writer, row, SHOWS_FAULTS);
    pg_put(writer->document, "swap_outs", "Swapped out",
           pg_quiet(pg_held_count(writer->model, PG_FACT(SWAPPING), row->counts.swap_outs)));
    pg_put(writer->document, "cgroup", "Cgroup", pg_name(pg_or(pg_text(row->name), "[unknown]")));
}

static void put_cause(const PgViewWriter *writer, const PgRow *row)
{
    pg_put_figures(writer, row, SHOWS_FAULTS | SHOWS_BYTES);
    pg_put(writer->document, "cause", "Cause", pg_name(pg_or(pg_text(row->name), "[unknown]")));
    pg_put(writer->document, NULL, "Meaning", pg_text(pg_cause_words(row->cause)));
}

static void put_title(const PgViewWriter *writer, const PgRow *row)
{
    pg_put_figures(writer, row, SHOWS_FAULTS);
    pg_put(writer->document, "title", "Title", pg_name(pg_text(row->name)));
}

static void put_thread(const PgViewWriter *writer, const PgRow *row)
{
    pg_put_figures(writer, row, SHOWS_FAULTS);
    pg_put(writer->document, "thread", "Thread", pg_name(pg_or(pg_text(row->name), "[unknown]")));
    pg_put(writer->document, "process", "Process", pg_name(pg_text(row->file)));
}

static void put_intervals(const PgViewWriter *writer, const PgSummary *summary)
{
    PgDocument *document = writer->document;
    g_autoptr(GArray) intervals = pg_summary_intervals(summary, NULL);
    for (guint i = 0; i < intervals->len; i++) {
        const PgInterval *interval = &g_array_index(intervals, PgInterval, i);
        pg_put_row(document);
        pg_put_pid(document, writer->model, interval->space, "PID");
        pg_put(document, "start_instructions", "From instruction",
               pg_count(interval->start_instructions));
        pg_put(document, "end_instructions", NULL, pg_count(interval->end_instructions));
        pg_put(document, "start_time_ns", NULL, pg_time(interval->start_time_ns));
        pg_put(document, "end_time_ns", NULL, pg_time(interval->end_time_ns));
        pg_put(document, "new_pages", "New", pg_count(interval->new_pages));
        pg_put(document, "pages", "Pages", pg_count(interval->pages));
        pg_put_bar(document, pg_count(interval->pages));
    }
}

static void put_latencies(const PgViewWriter *writer, const PgSummary *summary)
{
    PgDocument *document = writer->document;
    PgLatencies latencies = pg_summary_latencies(summary, NULL);
    int first = 0;
    int end = PG_LATENCY_BUCKETS;
    while (first < end && !latencies.minor[first] && !latencies.major[first])
        first++;
    while (first < end && !latencies.minor[end - 1] && !latencies.major[end - 1])
        end--;
    for (int bucket = first; bucket < end; bucket++) {
        pg_put_row(document);
        pg_put(document, "from_ns", NULL, pg_time(UINT64_C(1) << bucket));
        pg_put(document, "below_ns", "Under",
               pg_if(bucket + 1 < PG_LATENCY_BUCKETS, pg_time(UINT64_C(2) << bucket)));
        PgValue minor =
            pg_held_count(writer->model, PG_FACT(SINGLE_PAGES), latencies.minor[bucket]);
        pg_put(document, "minor_faults", "Minor", pg_quiet(minor));
        if (minor.is_known)
            pg_put_bar(document, minor);
        pg_put(document, "major_faults", "Major", pg_quiet(pg_count(latencies.major[bucket])));
        pg_put_bar(document, pg_count(latencies.major[bucket]));
    }
}

/* clang-format off */
const PgSummaryView pg_summary_views[] = {
    {"process", "processes", "Processes", "each address space, with its command",
     "it has no processes", PG_VIEW_PROCESS, PG_ORDER_PLACE, put_process, NULL},
    {"file", "files", "Files", "pages touched of pages mapped, or faults",
     "nothing was mapped or touched", PG_VIEW_FILE, PG_ORDER_ACTIVITY, put_file, NULL},
    {"mapping", "mappings", "Mappings", "the same for each mapping of each process",
     "it does not say what was mapped; a recording from `pagein record` does",
     PG_VIEW_MAPPING, PG_ORDER_PLACE, put_mapping, NULL},
    {"function", "functions", "Functions", "the code that touched or faulted",
     "it has no touches or faults", PG_VIEW_FUNCTION, PG_ORDER_ACTIVITY, put_function, NULL},
    {"stack", "stacks", "Stacks", "that code with its callers",
     "`pagein record --stacks N` records them", PG_VIEW_STACK, PG_ORDER_ACTIVITY, put_stack, NULL},
    {"variable", "variables", "Data", "the data that was touched",
     "it names no data; the Valgrind tool records such names, and the probe does not",
     PG_VIEW_VARIABLE, PG_ORDER_ACTIVITY, put_variable, NULL},
    {"section", "sections", "Sections", "the ELF sections that were touched",
     "it names no sections; the Valgrind tool records such names, and the probe does not",
     PG_VIEW_SECTION, PG_ORDER_ACTIVITY, put_section, NULL},
    {"code-page", "code_pages", "Code pages", "how many bytes of each page ran",
     "only a recording from the Valgrind tool says which code ran",
     PG_VIEW_CODE_PAGE, PG_ORDER_PLACE, put_code_page, NULL},
    {"refault", "refaults", "Evicted, then needed again", "pages that were evicted and needed again",
     "no page was evicted and needed again, or it was not pagein-probe that recorded it",
     PG_VIEW_REFAULT, PG_ORDER_REFAULTS, put_refault, NULL},
    {"interval", "intervals", "Working set", "the working set",
     "`pagein record --interval INSTRUCTIONS` records them", .put_rows = put_intervals},
    {"latency", "latencies", "Latency", "how long faults took",
     "only pagein-probe times faults", .put_rows = put_latencies},
    {"cgroup", "cgroups", "Cgroups", "the cgroup that each process was in as it faulted",
     "only pagein-probe and `pagein record --native` record faults with their cgroups",
     PG_VIEW_CGROUP, PG_ORDER_ACTIVITY, put_cgroup, NULL},
    {"cause", "causes", "Causes", "why the faults happened",
     "only eBPF tells why a fault happened; record it as root with `pagein record --native`",
     PG_VIEW_CAUSE, PG_ORDER_ACTIVITY, put_cause, NULL},
    {"title", "titles", "Titles", "the title or name that each process had as it faulted",
     "it has no faults; `pagein record --native` records them",
     PG_VIEW_TITLE, PG_ORDER_ACTIVITY, put_title, NULL},
    {"thread", "threads", "Threads", "the name that each thread had as it faulted",
     "only pagein-probe and `pagein record --native` record faults with their threads' names",
     PG_VIEW_THREAD, PG_ORDER_ACTIVITY, put_thread, NULL},
    {0},
};
/* clang-format on */

const PgSummaryView *pg_summary_view(const char *name)
{
    for (const PgSummaryView *view = pg_summary_views; view->name; view++)
        if (g_str_equal(name, view->name) || g_str_equal(name, view->key))
            return view;
    return NULL;
}

const char *pg_view_shortfall(const PgSummaryView *view, const PgModel *model)
{
    static const char *const shortfalls[PG_VIEW_COUNT] = {
        [PG_VIEW_FILE] = "minor faults are all under " PG_COUNTED_NAME,
        [PG_VIEW_MAPPING] = "minor faults are all under " PG_COUNTED_NAME,
        [PG_VIEW_FUNCTION] = "minor faults are estimates",
        [PG_VIEW_STACK] = "minor faults are estimates",
        [PG_VIEW_VARIABLE] = WHOLE_ONLY,
        [PG_VIEW_SECTION] = WHOLE_ONLY,
        [PG_VIEW_REFAULT] = WHOLE_ONLY,
    };
    if (!pg_run_is_counted(model->header))
        return NULL;
    return view->put_rows == put_latencies ? WHOLE_ONLY : shortfalls[view->view];
}

static void put_rows(PgViewWriter writer, const PgSummaryView *view, const PgRows *rows)
{
    writer.total = &rows->total;
    for (guint i = 0; i < rows->rows->len; i++) {
        pg_put_row(writer.document);
        view->put_cells(&writer, &g_array_index(rows->rows, PgRow, i));
    }
}

static int compare_spaces(const void *left, const void *right)
{
    return PG_COMPARE((*(const PgProcess *const *)left)->space,
                      (*(const PgProcess *const *)right)->space);
}

/*
 * Each fork has a row for each mapping that it inherits, so the rows are made a process at a time.
 */
static void put_mappings(const PgViewWriter *writer, const PgSummaryView *view, PgSummary *summary)
{
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    g_ptr_array_extend(processes, writer->model->processes, NULL, NULL);
    g_ptr_array_sort(processes, compare_spaces);
    for (guint i = 0; i < processes->len; i++) {
        const PgProcess *process = processes->pdata[i];
        g_autoptr(PgRows) rows =
            pg_summary_rows(summary, &(PgQuery){view->view, view->order, .space = process->space});
        put_rows(*writer, view, rows);
    }
}

void pg_put_view(PgDocument *document, const PgSummaryView *view, const PgModel *model,
                 PgSummary *summary)
{
    PgViewWriter writer = {.document = document, .model = model};
    gboolean is_whole = view->put_cells && view->view != PG_VIEW_MAPPING;
    g_autoptr(PgRows) rows =
        is_whole ? pg_summary_rows(summary, &(PgQuery){.view = view->view, .order = view->order})
                 : NULL;
    PG_PUT_TABLE (document, .key = view->key) {
        if (rows)
            put_rows(writer, view, rows);
        else if (view->put_rows)
            view->put_rows(&writer, summary);
        else
            put_mappings(&writer, view, summary);
    }
}

void pg_put_top_of_view(PgDocument *document, const PgSummaryView *view, const PgModel *model,
                        PgSummary *summary, size_t max_rows)
{
    PgViewWriter writer = {.document = document, .model = model, .is_brief = TRUE};
    if (view->put_rows) {
        PG_PUT_TABLE (document, .title = pg_text(view->title),
                      .note = pg_text(pg_view_shortfall(view, model)))
            view->put_rows(&writer, summary);
        return;
    }
    gboolean all_fit = view->view == PG_VIEW_PROCESS && model->processes->len <= max_rows;
    max_rows = pg_document_row_room(document, max_rows);
    PgOrder order = view->order == PG_ORDER_PLACE && !all_fit ? PG_ORDER_ACTIVITY : view->order;
    g_autoptr(PgRows) rows =
        pg_summary_highlights(summary, &(PgQuery){view->view, order, .max_rows = max_rows});
    PgValue trifles =
        PG_PHRASE(rows->trifle_count == 1 ? "{} rounds to nothing; " : "{} round to nothing; ",
                  pg_count(rows->trifle_count));
    PgValue note = PG_PHRASE("top {} of {}; {}all with --by {}", pg_count(rows->rows->len),
                             pg_count_of(rows->row_count, "row"),
                             pg_if(rows->trifle_count, trifles), pg_text(view->name));
    note = pg_if(rows->row_count > rows->rows->len, note);
    PgValue shortfall = pg_text(pg_view_shortfall(view, model));
    PgValue both = PG_PHRASE("{}{}", shortfall, pg_if(note.is_known, PG_PHRASE("; {}", note)));
    PG_PUT_TABLE (document, .title = pg_text(view->title), .note = shortfall.is_known ? both : note)
        put_rows(writer, view, rows);
}
