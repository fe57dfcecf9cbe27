#include "report_json.h"

#include "json_stream.h"
#include "stream/bytes.h"

#define REPORT_VERSION 1
#define FACTS_OF_EVICTION (PG_FACT(FRAMES) | PG_FACT(PAGE_CACHE))

static gboolean holds(const PgModel *model, PgFacts facts)
{
    return (model->header->facts & facts) == facts;
}

static gboolean is_text(const PgModel *model)
{
    return pg_run_is_text(model->header);
}

static void set_share(json_t *object, const char *key, uint64_t part, uint64_t whole)
{
    json_object_set_new(object, key, whole ? json_real((double)part / (double)whole) : json_null());
}

static void set_words(json_t *object, const char *key, GStrv words)
{
    json_t *list = json_array();
    for (; *words; words++)
        json_array_append_new(list, cli_json_text(*words));
    json_object_set_new(object, key, list);
}

static void set_pid(json_t *object, const PgModel *model, uint32_t space)
{
    const PgProcess *process = pg_model_process(model, space);
    cli_set_count_if(object, "pid", process && process->pid, process ? process->pid : 0);
    cli_set_count_if(object, "space", space != 0, space);
}

static void set_process(json_t *object, const PgModel *model, const PgRow *row)
{
    const PgProcess *process = pg_model_process(model, row->space);
    set_pid(object, model, row->space);
    cli_set_count_if(object, "parent_pid", process->parent_pid != 0, process->parent_pid);
    cli_set_count_if(object, "parent_space", process->parent_space != 0, process->parent_space);
    cli_set_text(object, "name", row->name);
    set_words(object, "command", process->command);
    cli_set_text(object, "cgroup", *process->cgroup ? process->cgroup : NULL);
    g_autofree char *end = is_text(model) ? NULL : pg_process_describe_end(process);
    cli_set_text(object, "end", end);
    cli_set_count_if(object, "exit_status", process->ending == PAGEIN__ENDING__ENDING_EXIT,
                     process->status);
    uint64_t end_time_ns = process->ended ? process->end_time_ns : model->time_ns;
    cli_set_count_if(object, "duration_ns", !is_text(model),
                     end_time_ns - MIN(process->start_time_ns, end_time_ns));
    cli_set_count_if(object, "instructions", process->instructions != 0, process->instructions);
}

static void set_place(json_t *object, const PgModel *model, const PgRow *row)
{
    set_pid(object, model, row->space);
    if (row->space)
        cli_set_address(object, "address", row->address);
    else
        cli_set_null(object, "address");
    cli_set_text(object, "file", row->file);
    cli_set_count_if(object, "offset", row->has_offset, row->offset);
}

static void set_mapping(json_t *object, const PgModel *model, const PgRow *row)
{
    set_place(object, model, row);
    if (!row->size_bytes)
        cli_set_null(object, "address");
    cli_set_count_if(object, "size_bytes", row->size_bytes != 0, row->size_bytes);
    const char protection[] = {row->protection & PROT_READ ? 'r' : '-',
                               row->protection & PROT_WRITE ? 'w' : '-',
                               row->protection & PROT_EXEC ? 'x' : '-', 0};
    cli_set_text(object, "protection", row->size_bytes ? protection : NULL);
}

static void set_frames(json_t *object, const PgRow *row)
{
    json_t *frames = json_array();
    for (uint32_t i = 0; i < row->depth; i++) {
        json_t *frame = cli_add_row(frames);
        cli_set_text(frame, "function", row->frames[i].function);
        cli_set_text(frame, "file", row->frames[i].file);
    }
    json_object_set_new(object, "frames", frames);
}

static void set_executed(json_t *object, const PgModel *model, const PgRow *row)
{
    cli_set_count_if(object, "executed_bytes", holds(model, PG_FACT(BLOCKS)), row->executed_bytes);
    set_share(object, "executed_share", row->executed_bytes, row->code_pages << model->page_shift);
}

static void set_pages(json_t *object, const PgModel *model, const PgRow *row)
{
    gboolean has_faults = cli_has_faults(model);
    gboolean has_touches = holds(model, PG_FACT(TOUCHES));
    cli_set_count_if(object, has_faults ? "faulted_pages" : "touched_pages",
                     has_faults || has_touches, row->pages);
    cli_set_count_if(object, "mapped_pages", row->mapped_pages != 0, row->mapped_pages);
    if (has_faults) {
        cli_set_count_if(object, "evictions", holds(model, FACTS_OF_EVICTION),
                         row->counts.swap_outs + row->counts.cache_evictions);
        cli_set_count_if(object, "swap_outs", holds(model, PG_FACT(FRAMES)), row->counts.swap_outs);
        return;
    }
    set_share(object, "touched_share", row->pages, has_touches ? row->mapped_pages : 0);
    cli_set_count_if(object, "code_pages", holds(model, PG_FACT(BLOCKS)), row->code_pages);
    set_executed(object, model, row);
}

static void set_cache(json_t *object, const PgModel *model, const PgCounts *counts)
{
    if (!cli_has_faults(model))
        return;
    gboolean is_known = holds(model, PG_FACT(PAGE_CACHE));
    cli_set_count_if(object, "cache_evictions", is_known, counts->cache_evictions);
    cli_set_count_if(object, "cache_rereads", is_known, counts->cache_rereads);
}

static void set_refaults(json_t *object, const PgModel *model, const PgCounts *counts)
{
    cli_set_count_if(object, "refaults", holds(model, FACTS_OF_EVICTION),
                     counts->swap_refaults + counts->cache_refaults);
    cli_set_count_if(object, "swap_refaults", holds(model, PG_FACT(FRAMES)), counts->swap_refaults);
    cli_set_count_if(object, "cache_refaults", holds(model, PG_FACT(PAGE_CACHE)),
                     counts->cache_refaults);
}

static void set_counts(json_t *object, const PgModel *model, const PgCounts *counts)
{
    if (cli_has_faults(model)) {
        gboolean is_timed = counts->timed_faults != 0;
        cli_set_faults(object, model, counts->minor_faults, counts->major_faults);
        cli_set_count_if(object, "latency_ns", is_timed, counts->latency_ns);
        cli_set_count_if(object, "mean_latency_ns", is_timed,
                         counts->latency_ns / MAX(counts->timed_faults, 1));
        cli_set_count_if(object, "max_latency_ns", is_timed, counts->max_latency_ns);
        set_refaults(object, model, counts);
        return;
    }
    gboolean is_known = holds(model, PG_FACT(TOUCHES));
    cli_set_count_if(object, "touches", is_known, counts->touches);
    cli_set_count_if(object, "code_touches", is_known, counts->code_touches);
    cli_set_count_if(object, "data_touches", is_known, counts->touches - counts->code_touches);
    cli_set_count_if(object, "written_pages", holds(model, PG_FACT(WRITES)), counts->written);
    cli_set_count_if(object, "retouches", is_known, counts->retouches);
}

static uint64_t event_count(const PgCounts *counts)
{
    return counts->touches + counts->minor_faults + counts->major_faults;
}

static void set_row(json_t *object, const PgModel *model, PgView view, const PgRow *row,
                    const PgRow *total)
{
    if (view == PG_VIEW_CODE_PAGE || view == PG_VIEW_REFAULT) {
        set_place(object, model, row);
        cli_set_text(object, "function", row->name);
        if (view == PG_VIEW_CODE_PAGE)
            set_executed(object, model, row);
        else
            set_refaults(object, model, &row->counts);
        return;
    }
    if (view == PG_VIEW_PROCESS) {
        set_process(object, model, row);
    } else if (view == PG_VIEW_MAPPING) {
        set_mapping(object, model, row);
    } else {
        if (view != PG_VIEW_FILE)
            cli_set_text(object, view == PG_VIEW_STACK ? "function" : cli_views[view].name,
                         row->name);
        cli_set_text(object, "file", row->file);
    }
    if (view <= PG_VIEW_MAPPING)
        set_pages(object, model, row);
    else
        set_share(object, "share", event_count(&row->counts), event_count(&total->counts));
    set_counts(object, model, &row->counts);
    if (view == PG_VIEW_FILE)
        set_cache(object, model, &row->counts);
    if (view == PG_VIEW_STACK)
        set_frames(object, row);
}

static void give_rows(const PgModel *model, PgView view, const PgRows *rows, CliRowSink sink)
{
    for (guint i = 0; i < rows->rows->len; i++) {
        g_autoptr(json_t) row = json_object();
        set_row(row, model, view, &g_array_index(rows->rows, PgRow, i), &rows->total);
        sink.take(row, sink.data);
    }
}

json_t *cli_json_rows(const PgModel *model, PgView view, const PgRows *rows)
{
    json_t *list = json_array();
    give_rows(model, view, rows, cli_sink_into(list));
    return list;
}

static void give_intervals(const CliReport *report, CliRowSink sink)
{
    g_autoptr(GArray) intervals = pg_summary_intervals(report->summary, NULL);
    for (guint i = 0; i < intervals->len; i++) {
        const PgInterval *interval = &g_array_index(intervals, PgInterval, i);
        g_autoptr(json_t) row = json_object();
        set_pid(row, report->reading->model, interval->space);
        cli_set_count(row, "start_instructions", interval->start_instructions);
        cli_set_count(row, "end_instructions", interval->end_instructions);
        cli_set_count(row, "start_time_ns", interval->start_time_ns);
        cli_set_count(row, "end_time_ns", interval->end_time_ns);
        cli_set_count(row, "pages", interval->pages);
        cli_set_count(row, "new_pages", interval->new_pages);
        sink.take(row, sink.data);
    }
}

static void give_latencies(const CliReport *report, CliRowSink sink)
{
    PgLatencies latencies = pg_summary_latencies(report->summary, NULL);
    int first = 0;
    int end = PG_LATENCY_BUCKETS;
    while (first < end && !latencies.minor[first] && !latencies.major[first])
        first++;
    while (first < end && !latencies.minor[end - 1] && !latencies.major[end - 1])
        end--;
    for (int bucket = first; bucket < end; bucket++) {
        g_autoptr(json_t) row = json_object();
        cli_set_count(row, "from_ns", UINT64_C(1) << bucket);
        cli_set_count_if(row, "below_ns", bucket + 1 < PG_LATENCY_BUCKETS, UINT64_C(2) << bucket);
        cli_set_count(row, "minor_faults", latencies.minor[bucket]);
        cli_set_count(row, "major_faults", latencies.major[bucket]);
        sink.take(row, sink.data);
    }
}

static void give_query(const CliReport *report, PgQuery query, CliRowSink sink)
{
    g_autoptr(PgRows) rows = pg_summary_rows(report->summary, &query);
    give_rows(report->reading->model, query.view, rows, sink);
}

static int compare_spaces(const void *left, const void *right)
{
    uint32_t a = (*(const PgProcess *const *)left)->space;
    uint32_t b = (*(const PgProcess *const *)right)->space;
    return (a > b) - (a < b);
}

/* Each fork has a row for each mapping that it inherits, so these are made a process at a time. */
static void give_mappings(const CliReport *report, CliRowSink sink)
{
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    g_ptr_array_extend(processes, report->reading->model->processes, NULL, NULL);
    g_ptr_array_sort(processes, compare_spaces);
    for (guint i = 0; i < processes->len; i++) {
        const PgProcess *process = g_ptr_array_index(processes, i);
        give_query(
            report,
            (PgQuery){.view = PG_VIEW_MAPPING, .order = PG_ORDER_PLACE, .space = process->space},
            sink);
    }
}

void cli_report_give_view(const CliReport *report, unsigned view, CliRowSink sink)
{
    if (view == CLI_VIEW_INTERVAL)
        give_intervals(report, sink);
    else if (view == CLI_VIEW_LATENCY)
        give_latencies(report, sink);
    else if (view == PG_VIEW_MAPPING)
        give_mappings(report, sink);
    else
        give_query(report, (PgQuery){.view = view, .order = cli_views[view].order}, sink);
}

json_t *cli_report_view(const CliReport *report, unsigned view, size_t max_rows, size_t *row_count)
{
    if (view >= PG_VIEW_COUNT) {
        json_t *list = json_array();
        cli_report_give_view(report, view, cli_sink_into(list));
        *row_count = json_array_size(list);
        return list;
    }
    const PgModel *model = report->reading->model;
    PgQuery query = {.view = view, .order = cli_views[view].order, .max_rows = max_rows};
    gboolean all_fit = view == PG_VIEW_PROCESS && model->processes->len <= max_rows;
    if (query.order == PG_ORDER_PLACE && !all_fit)
        query.order = PG_ORDER_ACTIVITY;
    g_autoptr(PgRows) rows = pg_summary_rows(report->summary, &query);
    *row_count = rows->row_count;
    return cli_json_rows(model, view, rows);
}

json_t *cli_report_totals(const CliReport *report)
{
    const PgModel *model = report->reading->model;
    g_autoptr(PgRows) files =
        pg_summary_rows(report->summary, &(PgQuery){.view = PG_VIEW_FILE, .max_rows = 1});
    json_t *totals = json_object();
    set_pages(totals, model, &files->total);
    set_counts(totals, model, &files->total.counts);
    set_cache(totals, model, &files->total.counts);
    return totals;
}

static void print_milestones(CliJsonStream *stream, const PgModel *model, const GArray *milestones)
{
    gboolean are_marks = milestones == model->marks;
    cli_json_open(stream, are_marks ? "marks" : "losses", '[');
    for (guint i = 0; i < milestones->len; i++) {
        const PgMilestone *milestone = &g_array_index(milestones, PgMilestone, i);
        g_autoptr(json_t) row = json_object();
        cli_set_text(row, are_marks ? "name" : "cause", milestone->text);
        set_pid(row, model, milestone->space);
        cli_set_count_if(row, "time_ns", !is_text(model), milestone->time_ns);
        if (are_marks)
            cli_set_count(row, "instructions", milestone->instructions);
        else
            cli_set_count_if(row, "events", milestone->lost_count != 0, milestone->lost_count);
        cli_json_put(stream, NULL, row);
    }
    cli_json_close(stream, ']');
}

static json_t *facts_json(PgFacts facts)
{
    json_t *list = json_array();
    for (Pagein__Fact fact = 0; fact < PG_FACT_COUNT; fact++)
        if (facts >> fact & 1)
            json_array_append_new(list, json_string(pg_fact_name(fact)));
    return list;
}

static json_t *run_json(const CliReport *report)
{
    static const char *const producers[] = {NULL, "valgrind", "ebpf", "perf", "text"};
    const PgModel *model = report->reading->model;
    const Pagein__RunHeader *header = model->header;
    g_auto(GStrv) command = pg_bytes_dup_all(header->command, header->n_command);
    g_auto(GStrv) limitations = pg_bytes_dup_all(header->limitations, header->n_limitations);
    g_auto(PgGaps) gaps = cli_reading_gaps(report->reading);

    json_t *run = json_object();
    cli_set_text(run, "source", pg_source_name(report->reading->source));
    cli_set_text(run, "records", cli_has_faults(model) ? "faults" : "touches");
    cli_set_text(run, "producer",
                 (unsigned)header->producer < G_N_ELEMENTS(producers) ? producers[header->producer]
                                                                      : NULL);
    json_object_set_new(run, "facts", facts_json(header->facts));
    set_words(run, "command", command);
    cli_set_string(run, "directory", header->directory);
    cli_set_string(run, "label", header->label);
    cli_set_string(run, "host", header->host);
    cli_set_string(run, "architecture", header->architecture);
    cli_set_string(run, "kernel", header->kernel);
    cli_set_count(run, "page_size", header->page_size);
    cli_set_count_if(run, "start_wall_ns", header->start_wall_ns != 0, header->start_wall_ns);
    cli_set_count_if(run, "start_time_ns", !is_text(model), header->start_time_ns);
    cli_set_count_if(run, "duration_ns", !is_text(model),
                     report->end_time_ns - report->start_time_ns);
    cli_set_text(run, "from", report->window.from_mark);
    cli_set_text(run, "until", report->window.until_mark);
    cli_set_count(run, "interval_instructions", header->interval_instructions);
    cli_set_count(run, "stack_depth", header->stack_depth);
    set_words(run, "limitations", limitations);
    cli_set_count(run, "events", model->event_count);
    cli_set_count(run, "skipped_events", model->restored_event_count);
    cli_set_count(run, "lost_events", model->lost_count);
    cli_set_text(run, "damage", gaps.damage);
    json_object_set_new(run, "unfinished", json_boolean(gaps.unfinished));
    return run;
}

typedef struct {
    CliJsonStream *stream;
    size_t row_count;
} Printer;

static void print_row(json_t *row, void *data)
{
    Printer *printer = data;
    cli_json_put(printer->stream, NULL, row);
    printer->row_count++;
}

static size_t print_view(CliJsonStream *stream, const char *key, const CliReport *report,
                         unsigned view)
{
    Printer printer = {.stream = stream};
    cli_json_open(stream, key, '[');
    cli_report_give_view(report, view, (CliRowSink){print_row, &printer});
    cli_json_close(stream, ']');
    return printer.row_count;
}

size_t cli_report_print_view_json(const CliReport *report, unsigned view)
{
    return print_view(&(CliJsonStream){0}, NULL, report, view);
}

void cli_report_print_json(const CliReport *report)
{
    const PgModel *model = report->reading->model;
    g_autoptr(json_t) version = json_integer(REPORT_VERSION);
    g_autoptr(json_t) run = run_json(report);
    g_autoptr(json_t) totals = cli_report_totals(report);
    CliJsonStream stream = {0};
    cli_json_open(&stream, NULL, '{');
    cli_json_put(&stream, "version", version);
    cli_json_put(&stream, "run", run);
    cli_json_put(&stream, "totals", totals);
    print_milestones(&stream, model, model->marks);
    print_milestones(&stream, model, model->losses);
    for (unsigned view = 0; view < CLI_VIEW_COUNT; view++)
        print_view(&stream, cli_views[view].key, report, view);
    cli_json_close(&stream, '}');
}
