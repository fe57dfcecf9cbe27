#include "report_json.h"

#include "stream/bytes.h"

#define REPORT_VERSION 1

static gboolean is_text(const PgModel *model)
{
    return model->header->producer == PAGEIN__PRODUCER__PRODUCER_TEXT;
}

static void set_count_if(json_t *object, const char *key, gboolean known, uint64_t count)
{
    if (known)
        cli_set_count(object, key, count);
    else
        cli_set_null(object, key);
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
    set_count_if(object, "pid", process && process->pid, process ? process->pid : 0);
    set_count_if(object, "space", space != 0, space);
}

static void set_process(json_t *object, const PgModel *model, const PgRow *row)
{
    const PgProcess *process = pg_model_process(model, row->space);
    set_pid(object, model, row->space);
    set_count_if(object, "parent_pid", process->parent_pid != 0, process->parent_pid);
    set_count_if(object, "parent_space", process->parent_space != 0, process->parent_space);
    cli_set_text(object, "name", row->name);
    set_words(object, "command", process->command);
    cli_set_text(object, "cgroup", *process->cgroup ? process->cgroup : NULL);
    g_autofree char *end = is_text(model) ? NULL : pg_process_describe_end(process);
    cli_set_text(object, "end", end);
    set_count_if(object, "exit_status", process->ending == PAGEIN__ENDING__ENDING_EXIT,
                 process->status);
    uint64_t end_time_ns = process->ended ? process->end_time_ns : model->time_ns;
    set_count_if(object, "duration_ns", !is_text(model),
                 end_time_ns - MIN(process->start_time_ns, end_time_ns));
    set_count_if(object, "instructions", process->instructions != 0, process->instructions);
}

static void set_place(json_t *object, const PgModel *model, const PgRow *row)
{
    set_pid(object, model, row->space);
    if (row->space)
        cli_set_address(object, "address", row->address);
    else
        cli_set_null(object, "address");
    cli_set_text(object, "file", row->file);
    set_count_if(object, "offset", row->has_offset, row->offset);
}

static void set_mapping(json_t *object, const PgModel *model, const PgRow *row)
{
    set_place(object, model, row);
    if (!row->size_bytes)
        cli_set_null(object, "address");
    set_count_if(object, "size_bytes", row->size_bytes != 0, row->size_bytes);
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
    set_count_if(object, "executed_bytes", !is_text(model), row->executed_bytes);
    set_share(object, "executed_share", row->executed_bytes, row->code_pages << model->page_shift);
}

static void set_pages(json_t *object, const PgModel *model, const PgRow *row)
{
    gboolean has_faults = cli_has_faults(model);
    cli_set_count(object, has_faults ? "faulted_pages" : "touched_pages", row->pages);
    set_count_if(object, "mapped_pages", row->mapped_pages != 0, row->mapped_pages);
    if (has_faults) {
        cli_set_count(object, "evictions", row->counts.swap_outs + row->counts.cache_evictions);
        cli_set_count(object, "swap_outs", row->counts.swap_outs);
        return;
    }
    set_share(object, "touched_share", row->pages, row->mapped_pages);
    set_count_if(object, "code_pages", !is_text(model), row->code_pages);
    set_executed(object, model, row);
}

static void set_cache(json_t *object, const PgModel *model, const PgCounts *counts)
{
    if (!cli_has_faults(model))
        return;
    cli_set_count(object, "cache_evictions", counts->cache_evictions);
    cli_set_count(object, "cache_rereads", counts->cache_rereads);
}

static void set_refaults(json_t *object, const PgCounts *counts)
{
    cli_set_count(object, "refaults", counts->swap_refaults + counts->cache_refaults);
    cli_set_count(object, "swap_refaults", counts->swap_refaults);
    cli_set_count(object, "cache_refaults", counts->cache_refaults);
}

static void set_counts(json_t *object, const PgModel *model, const PgCounts *counts)
{
    if (cli_has_faults(model)) {
        cli_set_count(object, "minor_faults", counts->minor_faults);
        cli_set_count(object, "major_faults", counts->major_faults);
        set_count_if(object, "latency_ns", counts->timed_faults != 0, counts->latency_ns);
        set_count_if(object, "mean_latency_ns", counts->timed_faults != 0,
                     counts->latency_ns / MAX(counts->timed_faults, 1));
        set_count_if(object, "max_latency_ns", counts->timed_faults != 0, counts->max_latency_ns);
        set_refaults(object, counts);
        return;
    }
    cli_set_count(object, "touches", counts->touches);
    cli_set_count(object, "code_touches", counts->code_touches);
    cli_set_count(object, "data_touches", counts->touches - counts->code_touches);
    set_count_if(object, "written_pages", !is_text(model), counts->written);
    cli_set_count(object, "retouches", counts->retouches);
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
            set_refaults(object, &row->counts);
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

json_t *cli_json_rows(const PgModel *model, PgView view, const PgRows *rows)
{
    json_t *list = json_array();
    for (guint i = 0; i < rows->rows->len; i++)
        set_row(cli_add_row(list), model, view, &g_array_index(rows->rows, PgRow, i), &rows->total);
    return list;
}

static json_t *intervals_json(const CliReport *report)
{
    g_autoptr(GArray) intervals = pg_summary_intervals(report->summary, NULL);
    json_t *list = json_array();
    for (guint i = 0; i < intervals->len; i++) {
        const PgInterval *interval = &g_array_index(intervals, PgInterval, i);
        json_t *row = cli_add_row(list);
        set_pid(row, report->reading->model, interval->space);
        cli_set_count(row, "start_instructions", interval->start_instructions);
        cli_set_count(row, "end_instructions", interval->end_instructions);
        cli_set_count(row, "start_time_ns", interval->start_time_ns);
        cli_set_count(row, "end_time_ns", interval->end_time_ns);
        cli_set_count(row, "pages", interval->pages);
        cli_set_count(row, "new_pages", interval->new_pages);
    }
    return list;
}

static json_t *latencies_json(const CliReport *report)
{
    PgLatencies latencies = pg_summary_latencies(report->summary, NULL);
    int first = 0;
    int end = PG_LATENCY_BUCKETS;
    while (first < end && !latencies.minor[first] && !latencies.major[first])
        first++;
    while (first < end && !latencies.minor[end - 1] && !latencies.major[end - 1])
        end--;
    json_t *list = json_array();
    for (int bucket = first; bucket < end; bucket++) {
        json_t *row = cli_add_row(list);
        cli_set_count(row, "from_ns", UINT64_C(1) << bucket);
        set_count_if(row, "below_ns", bucket + 1 < PG_LATENCY_BUCKETS, UINT64_C(2) << bucket);
        cli_set_count(row, "minor_faults", latencies.minor[bucket]);
        cli_set_count(row, "major_faults", latencies.major[bucket]);
    }
    return list;
}

json_t *cli_report_view(const CliReport *report, unsigned view, size_t max_rows, size_t *row_count)
{
    if (view >= PG_VIEW_COUNT) {
        json_t *list = view == CLI_VIEW_INTERVAL ? intervals_json(report) : latencies_json(report);
        *row_count = json_array_size(list);
        return list;
    }
    const PgModel *model = report->reading->model;
    PgQuery query = {view, cli_views[view].order, max_rows, NULL};
    gboolean all_fit = !max_rows || (view == PG_VIEW_PROCESS && model->processes->len <= max_rows);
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

static json_t *milestones_json(const PgModel *model, const GArray *milestones)
{
    gboolean are_marks = milestones == model->marks;
    json_t *list = json_array();
    for (guint i = 0; i < milestones->len; i++) {
        const PgMilestone *milestone = &g_array_index(milestones, PgMilestone, i);
        json_t *row = cli_add_row(list);
        cli_set_text(row, are_marks ? "name" : "cause", milestone->text);
        set_pid(row, model, milestone->space);
        set_count_if(row, "time_ns", !is_text(model), milestone->time_ns);
        if (are_marks)
            cli_set_count(row, "instructions", milestone->instructions);
        else
            set_count_if(row, "events", milestone->lost_count != 0, milestone->lost_count);
    }
    return list;
}

static json_t *run_json(const CliReport *report)
{
    static const char *const producers[] = {NULL, "valgrind", "ebpf", "perf", "text"};
    const PgModel *model = report->reading->model;
    const Pagein__RunHeader *header = model->header;
    g_auto(GStrv) command = pg_bytes_dup_all(header->command, header->n_command);
    g_auto(GStrv) limitations = pg_bytes_dup_all(header->limitations, header->n_limitations);
    g_autofree char *damage = cli_reading_damage(report->reading);

    json_t *run = json_object();
    cli_set_text(run, "source", pg_source_name(report->reading->source));
    cli_set_text(run, "records", cli_has_faults(model) ? "faults" : "touches");
    cli_set_text(run, "producer",
                 (unsigned)header->producer < G_N_ELEMENTS(producers) ? producers[header->producer]
                                                                      : NULL);
    set_words(run, "command", command);
    cli_set_string(run, "directory", header->directory);
    cli_set_string(run, "label", header->label);
    cli_set_string(run, "host", header->host);
    cli_set_string(run, "architecture", header->architecture);
    cli_set_string(run, "kernel", header->kernel);
    cli_set_count(run, "page_size", header->page_size);
    set_count_if(run, "start_wall_ns", header->start_wall_ns != 0, header->start_wall_ns);
    set_count_if(run, "start_time_ns", !is_text(model), header->start_time_ns);
    set_count_if(run, "duration_ns", !is_text(model), report->end_time_ns - report->start_time_ns);
    cli_set_text(run, "from", report->window.from_mark);
    cli_set_text(run, "until", report->window.until_mark);
    cli_set_count(run, "interval_instructions", header->interval_instructions);
    cli_set_count(run, "stack_depth", header->stack_depth);
    set_words(run, "limitations", limitations);
    cli_set_count(run, "events", model->event_count);
    cli_set_count(run, "skipped_events", model->restored_event_count);
    cli_set_count(run, "lost_events", model->lost_count);
    cli_set_text(run, "damage", damage);
    return run;
}

json_t *cli_report_json(const CliReport *report)
{
    const PgModel *model = report->reading->model;
    json_t *all = json_object();
    cli_set_count(all, "version", REPORT_VERSION);
    json_object_set_new(all, "run", run_json(report));
    json_object_set_new(all, "totals", cli_report_totals(report));
    json_object_set_new(all, "marks", milestones_json(model, model->marks));
    json_object_set_new(all, "losses", milestones_json(model, model->losses));
    size_t row_count;
    for (unsigned view = 0; view < CLI_VIEW_COUNT; view++)
        json_object_set_new(all, cli_views[view].key, cli_report_view(report, view, 0, &row_count));
    return all;
}
