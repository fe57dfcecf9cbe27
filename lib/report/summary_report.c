/* The default report: what a run was, its totals, and its views. */
#include "lib/recording/bytes.h"
#include "lib/report/figures.h"
#include "lib/report/findings_report.h"
#include "lib/report/memory/report.h"
#include "lib/report/memory/story.h"
#include "lib/report/run_pictures.h"
#include "lib/report/run_report.h"
#include "lib/report/views.h"

#define REPORT_VERSION 1
#define MAX_MARKS 6
#define SHOWN_FINDINGS 10
#define SHOWN_FUNCTIONS 10
#define MAX_COMMAND_CHARACTERS 300

static void put_touch_totals(PgDocument *document, const PgModel *model, const PgRow *total)
{
    const PgCounts *counts = &total->counts;
    pg_put(
        document, NULL, "Touched",
        PG_PHRASE("{} ({}){}", pg_count_of(total->pages, "page"),
                  pg_size(total->pages << model->page_shift),
                  pg_if(total->mapped_pages, PG_PHRASE(", {} of the {} mapped",
                                                       pg_share(total->pages, total->mapped_pages),
                                                       pg_count(total->mapped_pages)))));
    pg_put(document, NULL, "Touches",
           PG_PHRASE("{}: {} of code, {} of data{}", pg_count(counts->touches),
                     pg_count(counts->code_touches),
                     pg_count(counts->touches - counts->code_touches),
                     pg_if(counts->written && pg_run_holds(model->header, PG_FACT(WRITES)),
                           PG_PHRASE("; {} written", pg_count_of(counts->written, "page")))));
    if (total->code_pages)
        pg_put(document, NULL, "Code",
               PG_PHRASE("{} ran, {} of the {} that it lies on", pg_size(total->executed_bytes),
                         pg_share(total->executed_bytes, total->code_pages << model->page_shift),
                         pg_count_of(total->code_pages, "page")));
}

static void put_fault_totals(PgDocument *document, const PgModel *model, const PgCounts *counts)
{
    gboolean has_minor = pg_run_holds(model->header, PG_FACT(MINOR_FAULTS));
    gboolean has_major = pg_run_holds(model->header, PG_FACT(MAJOR_FAULTS));
    PgValue minor = pg_count(counts->minor_faults);
    PgValue major = pg_count(counts->major_faults);
    PgValue faults = has_minor && has_major ? PG_PHRASE("{} minor, {} major", minor, major)
                     : has_minor ? PG_PHRASE("{} minor; major ones were not recorded", minor)
                     : has_major ? PG_PHRASE("{} major; minor ones were not recorded", major)
                                 : pg_count_of(minor.number + major.number, "fault");
    gboolean is_counted = pg_run_is_counted(model->header);
    PgValue longest = PG_PHRASE(is_counted ? ", {} the longest kept whole" : ", {} the longest",
                                pg_time(counts->max_latency_ns));
    PgValue time = PG_PHRASE(is_counted ? "; about {} in all{}" : "; {} in all{}",
                             pg_time(counts->latency_ns), pg_if(counts->max_latency_ns, longest));
    pg_put(document, NULL, "Faults", PG_PHRASE("{}{}", faults, pg_if(counts->latency_ns, time)));
    if (counts->swap_outs || counts->swap_refaults)
        pg_put(document, NULL, "Swap",
               PG_PHRASE("{} out, {} needed again", pg_count_of(counts->swap_outs, "page"),
                         pg_count(counts->swap_refaults)));
    if (counts->cache_evictions || counts->cache_refaults)
        pg_put(document, NULL, "Cache",
               PG_PHRASE(
                   "{} evicted, {} read again, {} {}", pg_count_of(counts->cache_evictions, "page"),
                   pg_count(counts->cache_rereads), pg_count(counts->cache_refaults),
                   pg_text(is_counted ? "needed again by a major fault" : "faulted on again")));
}

static void put_stack_ends(PgDocument *document, const PgModel *model, const PgSummary *summary,
                           const PgCounts *counts)
{
    gboolean is_known = pg_run_holds(model->header, PG_FACT(STACK_ENDS));
    PgStackEnds ends = pg_summary_stack_ends(summary);
    PgValue whole = pg_if(is_known, pg_count(ends.counts[PG_STACK_END(WHOLE)]));
    PgValue deep = pg_if(is_known, pg_count(ends.counts[PG_STACK_END(TOO_DEEP)]));
    PgValue cut = pg_if(is_known, pg_count(ends.counts[PG_STACK_END(CUT_SHORT)]));
    uint64_t stack_count = whole.number + deep.number + cut.number;
    uint64_t bare_count = counts->minor_faults + counts->major_faults - stack_count;
    PgValue share = pg_if(is_known, pg_share(whole.number, stack_count));
    pg_put(document, "whole_stacks", NULL, whole);
    pg_put(document, "too_deep_stacks", NULL, deep);
    pg_put(document, "cut_short_stacks", NULL, cut);
    pg_put(document, "whole_stack_share", NULL, share);
    pg_put(document, NULL, "Stacks",
           pg_if(share.is_known,
                 PG_PHRASE("{} whole ({}){}{}{}", whole, share,
                           pg_if(deep.number, PG_PHRASE("; {} deeper than --stacks {}", deep,
                                                        pg_id(model->header->stack_depth))),
                           pg_if(cut.number, PG_PHRASE("; {} cut short", cut)),
                           pg_if(bare_count, PG_PHRASE(pg_run_is_counted(model->header)
                                                           ? "; no sample stands for {}"
                                                           : "; none for {} inside exec",
                                                       pg_count_of(bare_count, "fault"))))));
}

static void put_untrapped_faults(PgDocument *document, const PgSummary *summary)
{
    uint64_t count;
    gboolean is_known = pg_summary_untrapped_faults(summary, &count);
    pg_put(document, "untrapped_faults", NULL, pg_if(is_known, pg_count(count)));
    pg_put(document, NULL, "Besides",
           pg_if(is_known && count,
                 PG_PHRASE("{} in system calls that map pages at once, which no table has",
                           pg_count_of(count, "fault"))));
}

static void put_resident(PgDocument *document, const PgModel *model, const PgResidency *residency)
{
    PgInstant peak = residency ? residency->peak : (PgInstant){0};
    gboolean is_counted = pg_run_is_counted(model->header);
    /* A counted run has no size for a process that ended soon. */
    gboolean is_known = residency && (peak.resident_bytes || !is_counted);
    PgValue peak_size = pg_if(is_known, pg_size(peak.resident_bytes));
    PgValue end_size = pg_if(is_known, pg_size(residency ? residency->end.resident_bytes : 0));
    pg_put(document, "peak_resident_bytes", NULL, peak_size);
    pg_put(document, "end_resident_bytes", NULL, end_size);
    pg_put(document, NULL, "Resident",
           pg_if(peak.resident_bytes,
                 PG_PHRASE("{} at the peak (at {}), {} at the end; {}", peak_size,
                           pg_moment(model, peak.time_ns), end_size,
                           pg_text(is_counted ? "a shared page counts for each process"
                                              : "see `pagein memory`"))));
}

void pg_put_totals(PgDocument *document, const PgModel *model, PgSummary *summary,
                   const PgResidency *residency)
{
    g_autoptr(PgRows) files =
        pg_summary_rows(summary, &(PgQuery){.view = PG_VIEW_FILE, .max_rows = 1});
    pg_put_object(document, "totals");
    pg_put_total_figures(document, model, &files->total);
    if (pg_run_holds(model->header, PG_FACT(FAULTS)))
        put_fault_totals(document, model, &files->total.counts);
    else if (pg_run_holds(model->header, PG_FACT(TOUCHES)))
        put_touch_totals(document, model, &files->total);
    else
        pg_put(document, NULL, "Pages",
               pg_text("not recorded; `pagein footprint` shows the files that were used"));
    if (pg_run_holds(model->header, PG_FACT(FAULTS))) {
        put_untrapped_faults(document, summary);
        put_stack_ends(document, model, summary, &files->total.counts);
    }
    put_resident(document, model, residency);
    pg_put_end(document);
}

/* Says how long the run took, and what became of the processes that the filter takes. */
static void put_life(PgDocument *document, const PgPass *pass, PgValue duration)
{
    uint64_t count = 0;
    uint64_t exec_count = 0;
    const PgProcess *last = NULL;
    for (guint i = 0; i < pass->model->processes->len; i++) {
        const PgProcess *process = pass->model->processes->pdata[i];
        if (!pg_filter_ever_takes_process(pass->filter, process))
            continue;
        last = process;
        count++;
        exec_count += process->origin == PAGEIN__ORIGIN__ORIGIN_EXEC && process->parent_space &&
                      pg_filter_ever_takes_process(
                          pass->filter, pg_model_process(pass->model, process->parent_space));
    }
    g_autofree char *end = count == 1 ? pg_process_describe_end(last) : NULL;
    PgValue work =
        end && last->instructions
            ? pg_count_of(last->instructions, "instruction")
            : PG_PHRASE("{}{}", pg_count_of(count - exec_count, "process"),
                        pg_if(exec_count, PG_PHRASE(" and {}", pg_count_of(exec_count, "exec"))));
    pg_put(document, NULL, "Ran",
           PG_PHRASE("{}{}{}", duration, pg_if(count, PG_PHRASE(", {}", work)),
                     end ? PG_PHRASE("; pid {} {}{}", pg_id(last->pid),
                                     pg_text(last->ended ? "" : "was still "), pg_text(end))
                         : pg_text(NULL)));
}

static void put_span(PgDocument *document, const PgReportedRun *run)
{
    const PgFilter *filter = run->pass->filter;
    uint64_t begin_ns;
    uint64_t end_ns;
    pg_pass_span(run->pass, &begin_ns, &end_ns);
    PgValue duration =
        pg_if(pg_run_holds(run->pass->model->header, PG_FACT(TIMES)), pg_time(end_ns - begin_ns));
    pg_put(document, "duration_ns", NULL, duration);
    pg_put(document, "from", NULL, pg_text(run->from));
    pg_put(document, "until", NULL, pg_text(run->until));
    const PgModel *model = run->pass->model;
    pg_put(document, "from_ns", NULL, pg_if(duration.is_known, pg_time(begin_ns)));
    pg_put(document, "until_ns", NULL, pg_if(duration.is_known, pg_time(end_ns)));
    pg_put(document, "read_from_ns", NULL, pg_nonzero(pg_time(model->restored_time_ns)));
    pg_put(document, "read_until_ns", NULL, pg_if(model->has_unread_end, pg_time(model->time_ns)));
    PgValue dates = PG_PHRASE("{} from {} until {}", duration, pg_moment(model, begin_ns),
                              pg_moment(model, end_ns));
    if ((run->from || run->until) && pg_model_shows_dates(model) && !filter->from.mark &&
        !filter->until.mark)
        pg_put(document, NULL, "Part", dates);
    else if (run->from || run->until)
        pg_put(
            document, NULL, "Part",
            PG_PHRASE("{}{}{}", duration,
                      pg_if(run->from, PG_PHRASE(filter->from.mark ? " from '{}'" : " from {}",
                                                 pg_text(run->from))),
                      pg_if(run->until, PG_PHRASE(filter->until.mark ? " until '{}'" : " until {}",
                                                  pg_text(run->until)))));
    else if (duration.is_known)
        put_life(document, run->pass, duration);
    gboolean chooses =
        pg_filter_chooses_processes(filter) ||
        (filter && (filter->mappings || filter->kinds || filter->causes || filter->threads));
    pg_put(document, "filters", chooses ? "Only" : NULL, pg_command(run->filter_words, 0));
}

static void put_mark_names(PgDocument *document, const GArray *marks)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < MIN(marks->len, MAX_MARKS); i++)
        g_string_append_printf(names, "%s'%s'", i ? ", " : "",
                               g_array_index(marks, PgMilestone, i).text);
    PgValue rest = PG_PHRASE(" and {} more", pg_count(marks->len - MAX_MARKS));
    pg_put(document, NULL, "Marks",
           pg_if(marks->len,
                 PG_PHRASE("{}{}", pg_text(names->str), pg_if(marks->len > MAX_MARKS, rest))));
}

static void put_origin(PgDocument *document, const Pagein__RunHeader *header)
{
    static const char *const producers[] = {NULL, "valgrind", "ebpf", "perf", "text"};
    g_autoptr(GDateTime) start =
        g_date_time_new_from_unix_local((gint64)(header->start_wall_ns / 1000000000));
    if (header->start_wall_ns && start)
        pg_put(document, NULL, "Recorded",
               PG_PHRASE("{} {}{} with {}", pg_date(header->start_wall_ns / 1000000000),
                         pg_text(g_date_time_get_timezone_abbreviation(start)),
                         pg_if(header->host.len, PG_PHRASE(" on {}", pg_field(header->host))),
                         pg_text(pg_run_recorder(header))));
    pg_put(document, "producer", NULL,
           pg_text((unsigned)header->producer < G_N_ELEMENTS(producers)
                       ? producers[header->producer]
                       : NULL));
    pg_put(document, "host", NULL, pg_field(header->host));
    pg_put(document, "architecture", NULL, pg_field(header->architecture));
    pg_put(document, "kernel", NULL, pg_field(header->kernel));
    pg_put(document, "page_size", NULL, pg_size(header->page_size));
    pg_put(document, "start_wall_ns", NULL, pg_nonzero(pg_time(header->start_wall_ns)));
    pg_put(document, "start_time_ns", NULL,
           pg_if(pg_run_holds(header, PG_FACT(TIMES)), pg_time(header->start_time_ns)));
    pg_put(document, "interval_instructions", NULL, pg_count(header->interval_instructions));
    pg_put(document, "stack_depth", NULL, pg_count(header->stack_depth));
    pg_put_list(document, "facts");
    for (Pagein__Fact fact = 0; fact < PG_FACT_COUNT; fact++)
        if (header->facts >> fact & 1)
            pg_put(document, NULL, NULL, pg_text(pg_fact_name(fact)));
    pg_put_end(document);
}

static void put_counting(PgDocument *document, const PgModel *model)
{
    const PgStorms *storms = &model->storms;
    g_autofree char *counting = pg_model_describe_counting(model);
    if (counting)
        pg_put(document, NULL, "Light", pg_text(counting));
    if (!storms->last_ns) {
        pg_put(document, "storms", NULL, pg_text(NULL));
        return;
    }
    pg_put_object(document, "storms");
    pg_put(document, "major_faults", NULL, pg_count(storms->major_faults));
    pg_put(document, "pages", NULL, pg_count(storms->pages));
    pg_put(document, "stalls", NULL, pg_count(storms->stalls));
    pg_put(document, "first_time_ns", NULL, pg_time(storms->first_ns));
    pg_put(document, "last_time_ns", NULL, pg_time(storms->last_ns));
    pg_put_end(document);
}

static void put_run(PgDocument *document, const PgReportedRun *run)
{
    const PgModel *model = run->pass->model;
    const Pagein__RunHeader *header = model->header;
    g_auto(GStrv) command = pg_bytes_dup_all(header->command, header->n_command);
    g_auto(GStrv) limitations = pg_bytes_dup_all(header->limitations, header->n_limitations);
    pg_put_heading(document, *command ? pg_command(command, MAX_COMMAND_CHARACTERS)
                                      : pg_name(pg_text(run->source)));
    pg_put_object(document, "run");
    pg_put(document, "source", NULL, pg_text(run->source));
    pg_put(document, "records", NULL,
           pg_text(pg_run_holds(header, PG_FACT(FAULTS)) ? "faults" : "touches"));
    pg_put(document, "command", NULL, pg_command(command, 0));
    pg_put(document, "directory", NULL, pg_field(header->directory));
    pg_put(document, "label", "Label", pg_field(header->label));
    put_origin(document, header);
    put_counting(document, model);
    put_span(document, run);
    put_mark_names(document, model->marks);
    pg_put(document, "limitations", NULL, pg_command(limitations, 0));
    pg_put(document, "events", NULL, pg_if(!model->has_unread_end, pg_count(model->event_count)));
    pg_put(document, "skipped_events", NULL, pg_count(model->restored_event_count));
    pg_put(document, "lost_events", NULL, pg_count(model->lost_count));
    pg_put(document, "damage", NULL, pg_text(run->gaps->damage));
    pg_put(document, "unfinished", NULL,
           pg_if(!model->has_unread_end, pg_flag(run->gaps->unfinished)));
    pg_put_end(document);
}

static void put_milestones(PgDocument *document, const PgModel *model, const GArray *milestones)
{
    gboolean are_marks = milestones == model->marks;
    pg_put_list(document, are_marks ? "marks" : "losses");
    for (guint i = 0; i < milestones->len; i++) {
        const PgMilestone *milestone = &g_array_index(milestones, PgMilestone, i);
        pg_put_row(document);
        pg_put(document, are_marks ? "name" : "cause", NULL, pg_text(milestone->text));
        pg_put_pid(document, model, milestone->space, NULL);
        pg_put(document, "time_ns", NULL,
               pg_if(pg_run_holds(model->header, PG_FACT(TIMES)), pg_time(milestone->time_ns)));
        if (are_marks)
            pg_put(document, "instructions", NULL, pg_count(milestone->instructions));
        else
            pg_put(document, "events", NULL, pg_nonzero(pg_count(milestone->lost_count)));
    }
    pg_put_end(document);
}

/* Draws the working set of the process that has the largest one. */
static void put_working_set(PgDocument *document, const PgModel *model, const PgSummary *summary)
{
    g_autoptr(GArray) intervals = pg_summary_intervals(summary, NULL);
    if (intervals->len == 0)
        return;
    const PgInterval *all = (const PgInterval *)intervals->data;
    const PgInterval *peak = all;
    for (guint i = 0; i < intervals->len; i++)
        if (all[i].pages > peak->pages)
            peak = &all[i];
    const PgInterval *first = peak;
    while (first > all && first[-1].space == peak->space)
        first--;
    g_autoptr(GArray) pages = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (const PgInterval *at = first; at < all + intervals->len && at->space == peak->space; at++)
        g_array_append_vals(pages, &at->pages, 1);

    const PgProcess *process = pg_model_process(model, peak->space);
    PgValue whose = PG_PHRASE(" of {} {}", pg_text(pg_process_name(process)), pg_id(process->pid));
    pg_put_heading(document,
                   PG_PHRASE("Working set{} (pages in each of {}; all with --by interval)",
                             pg_if(model->processes->len > 1, whose),
                             pg_count_of(pages->len, "interval")));
    pg_put_curve(document, pages, pg_count(first->start_instructions),
                 pg_count_of(first[pages->len - 1].end_instructions, "instruction"));
}

/* Says how to get names, if the busiest code has none, or if some generated code has none. */
static void put_naming_advice(PgDocument *document, PgSummary *summary)
{
    g_autoptr(PgRows) functions =
        pg_summary_rows(summary, &(PgQuery){.view = PG_VIEW_FUNCTION, .max_rows = SHOWN_FUNCTIONS});
    const PgRow *rows = (const PgRow *)functions->rows->data;
    if (functions->rows->len && !rows->name && rows->file && !pg_names_is_generated(rows->file))
        pg_put_line(document, pg_text("  ??? is all of a file's code that has no symbol: record "
                                      "with its debug file installed."));
    if (pg_summary_has_unnamed_generated_code(summary))
        pg_put_folded(
            document, "  ",
            pg_text("??? in [anon] is generated code, which a perf map names. Run node with "
                    "--perf-basic-prof, or dotnet with DOTNET_PerfMapEnabled=1. Run java with "
                    "-XX:+PreserveFramePointer, and `jcmd PID Compiler.perfmap` before you record "
                    "it with pagein-probe --pid."),
            0);
}

static void put_overview(PgDocument *document, const PgReportedRun *run, PgSummary *summary)
{
    const PgModel *model = run->pass->model;
    gboolean has_faults = pg_run_holds(model->header, PG_FACT(FAULTS));
    for (size_t i = 0; i < model->header->n_limitations; i++)
        pg_put(document, NULL, i ? "" : "Limits", pg_field(model->header->limitations[i]));
    pg_put(document, NULL, "Findings",
           pg_if(!run->findings->is_judged, pg_text(run->findings->verdict)));
    if (run->levels && !run->findings->list->len)
        pg_put_run_timeline(document, model, run->levels, run->findings, 0);
    if (pg_document_has_pictures(document))
        pg_put_run_flame(document, model, summary);
    pg_put_top_of_view(document, pg_summary_view("cause"), model, summary, PG_CAUSE_COUNT);
    if (model->processes->len > 1)
        pg_put_top_of_view(document, pg_summary_view("process"), model, summary, 10);
    pg_put_top_of_view(document, pg_summary_view("file"), model, summary, 10);
    if (!has_faults)
        pg_put_top_of_view(document, pg_summary_view("mapping"), model, summary, 5);
    pg_put_top_of_view(document, pg_summary_view("function"), model, summary, SHOWN_FUNCTIONS);
    put_naming_advice(document, summary);
    if (!has_faults)
        pg_put_top_of_view(document, pg_summary_view("variable"), model, summary, 5);
    pg_put_top_of_view(document, pg_summary_view("refault"), model, summary, 5);
    pg_put_top_of_view(document, pg_summary_view("latency"), model, summary, 0);
    put_working_set(document, model, summary);
    if (g_hash_table_size(model->stacks) && !pg_document_has_pictures(document))
        pg_put_paragraph(document, pg_text("The run has call stacks: see them with --by stack."));
}

static void put_memory(PgDocument *document, const PgReportedRun *run)
{
    if (!run->memory || !run->memory->peak.resident_bytes)
        return;
    g_autoptr(GArray) limits = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    pg_put_heading(document, pg_text("Resident memory"));
    pg_put_prose(document, PG_PROSE_REMARK,
                 pg_text("The rest of this page is what `pagein memory` says, and options such as "
                         "--at are that command's."));
    pg_put_memory(document, run->memory, limits, run->gaps);
}

void pg_put_summary(PgDocument *document, const PgReportedRun *run, PgSummary *summary)
{
    const PgModel *model = run->pass->model;
    pg_put_object(document, NULL);
    pg_put(document, "version", NULL, pg_id(REPORT_VERSION));
    pg_put_findings(document, run->findings, SHOWN_FINDINGS);
    pg_put_waiting(document, run->findings);
    /* A timeline belongs beside the findings that it explains, or else after the run's facts. */
    if (run->levels && run->findings->list->len)
        pg_put_run_timeline(document, model, run->levels, run->findings, SHOWN_FINDINGS);
    put_run(document, run);
    pg_put_totals(document, model, summary, run->residency);
    if (pg_filter_chooses_processes(run->pass->filter) &&
        pg_run_holds(model->header, PG_FACT(PAGE_CACHE)))
        pg_put(document, NULL, "",
               pg_text("(the page cache counts only for files that these processes map)"));
    if (document->is_for_people) {
        put_overview(document, run, summary);
        put_memory(document, run);
    } else {
        put_milestones(document, model, model->marks);
        put_milestones(document, model, model->losses);
        for (const PgSummaryView *view = pg_summary_views; view->name; view++)
            pg_put_view(document, view, model, summary);
    }
    pg_put_end(document);
}
