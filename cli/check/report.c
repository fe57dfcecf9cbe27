#include "cli/check/report.h"

#include "lib/base/compare.h"
#include "lib/report/figures.h"
#include "lib/report/views.h"

#define REPORT_VERSION 1

static void put_span(PgDocument *document, const CliReading *reading)
{
    const CliInput *input = reading->input;
    uint64_t count = reading->pass->span_count;
    pg_put(document, "source", "Run", pg_text(pg_source_name(reading->source)));
    pg_put(document, "filters", *input->words ? "Only" : NULL, pg_command(input->words, 0));
    pg_put(document, "spans", count > 1 ? "Spans" : NULL, pg_count(count));
}

static void put_limits(PgDocument *document, const PgModel *model, const PgSpan *span,
                       const CliVerdict *verdict)
{
    static const struct {
        const char *key, *limit_key, *title;
    } names[CLI_LIMIT_COUNT] = {{"faults", "max_faults", "Faults"},
                                {"major_faults", "max_major", "Major"},
                                {"peak_resident_bytes", "max_resident_bytes", "Resident"}};
    for (CliLimitKind kind = 0; kind < CLI_LIMIT_COUNT; kind++) {
        const CliLimit *limit = &verdict->limits[kind];
        gboolean is_size = kind == CLI_LIMIT_RESIDENT;
        PgValue found =
            pg_if(limit->is_known, is_size ? pg_size(limit->found) : pg_count(limit->found));
        PgValue most =
            pg_if(limit->is_set, is_size ? pg_size(limit->limit) : pg_count(limit->limit));
        PgValue when =
            pg_time(span->peak_time_ns - MIN(span->peak_time_ns, model->header->start_time_ns));
        pg_put(document, names[kind].key, NULL, found);
        pg_put(document, names[kind].limit_key, NULL, most);
        pg_put(
            document, NULL, names[kind].title,
            pg_if(limit->is_set, PG_PHRASE("{}{}; the limit is {}", pg_or(found, "not known"),
                                           pg_if(is_size && found.is_known && found.number,
                                                 PG_PHRASE(" at the peak, {} into the run", when)),
                                           most)));
    }
    pg_put(document, "blind_spots", NULL, pg_text(verdict->blind_spots));
    pg_put_list(document, "doubts");
    for (guint i = 0; i < verdict->doubts->len; i++)
        pg_put(document, NULL, NULL, pg_text(verdict->doubts->pdata[i]));
    pg_put_end(document);
}

static void put_frame(PgDocument *document, const PgStackFrame *frame)
{
    gboolean is_gap = frame->kind == PG_STACK_FRAME_GAP;
    PgValue line = pg_nonzero(pg_id(frame->source ? frame->line : 0));
    if (is_gap && !document->is_for_people)
        return;
    pg_put_row(document);
    pg_put(document, "function", "Function",
           pg_name(pg_or(pg_text(frame->function), is_gap ? frame->label : "???")));
    pg_put(document, "source", NULL, pg_text(frame->source));
    pg_put(document, "line", NULL, line);
    pg_put(document, "file", NULL, pg_text(frame->file));
    pg_put(document, "inlined", NULL, pg_flag(frame->inlined_in));
    pg_put(document, NULL, "Place",
           pg_name(PG_PHRASE("{}{}{}", pg_text(frame->source ?: frame->file),
                             pg_if(line.is_known, PG_PHRASE(":{}", line)),
                             pg_if(frame->inlined_in, pg_text(" (inlined)")))));
}

static void put_offender_head(PgDocument *document, const PgModel *model, const PgSample *sample)
{
    const PgCounts *counts = &sample->counts;
    uint64_t count = pg_counts_page_ins(counts);
    gboolean is_counted = !sample->address && pg_run_is_counted(model->header);
    PgValue cause = !sample->address && !sample->mapping && !is_counted
                        ? pg_text("taken by a system call that maps pages at once")
                    : sample->cause ? PG_PHRASE("{} ({})", pg_text(pg_cause_name(sample->cause)),
                                                pg_text(pg_cause_words(sample->cause)))
                                    : pg_text("cause not known");
    pg_put_card(document,
                .title = PG_PHRASE(
                    "{}{}: {}{}",
                    pg_count_of(count, count == counts->major_faults ? "major fault" : "fault"),
                    pg_if(counts->major_faults && counts->minor_faults,
                          PG_PHRASE(", {} major", pg_count(counts->major_faults))),
                    cause, pg_if(sample->mapping, PG_PHRASE(", in {}", pg_text(sample->mapping)))));
    pg_put_line(
        document,
        PG_PHRASE(
            "{} {}, thread {}{}; {}{} into the run{}{}", pg_text(pg_process_name(sample->process)),
            pg_id(sample->process->pid), pg_id(sample->tid),
            pg_if(sample->thread, PG_PHRASE(" '{}'", pg_text(sample->thread))),
            pg_text(is_counted  ? "first counted "
                    : count > 1 ? "the first "
                                : ""),
            pg_time(sample->time_ns - MIN(sample->time_ns, model->header->start_time_ns)),
            pg_if(sample->address, PG_PHRASE(", at {}", pg_address(sample->address))),
            pg_if(counts->timed_faults, PG_PHRASE(is_counted ? "; took about {}" : "; took {}",
                                                  pg_time(counts->latency_ns)))));
}

static void put_offender(PgDocument *document, const PgSamples *samples, const PgSample *sample)
{
    const PgModel *model = samples->model;
    pg_put_object(document, NULL);
    put_offender_head(document, model, sample);
    pg_put_faults(document, model, &sample->counts, FALSE);
    pg_put(document, "latency_ns", NULL,
           pg_if(sample->counts.timed_faults, pg_time(sample->counts.latency_ns)));
    pg_put(document, "cause", NULL, pg_if(sample->cause, pg_text(pg_cause_name(sample->cause))));
    pg_put(document, "mapping", NULL, pg_text(sample->mapping));
    pg_put_pid(document, model, sample->process->space, NULL);
    pg_put(document, "tid", NULL, pg_nonzero(pg_id(sample->tid)));
    pg_put(document, "thread", NULL, pg_text(sample->thread));
    pg_put(document, "first_address", NULL, pg_nonzero(pg_address(sample->address)));
    pg_put(document, "first_time_ns", NULL, pg_time(sample->time_ns));
    pg_put(document, "stack_end", NULL,
           pg_if(sample->stack_end, pg_text(pg_stack_end_name(sample->stack_end))));
    PG_PUT_TABLE (document, .key = "frames", .indent = 2)
        for (size_t i = 0; i < sample->depth; i++)
            for (const PgStackFrame *frame =
                     pg_names_site_source(samples->names, &sample->sites[i]->site);
                 frame; frame = frame->inlined_in)
                put_frame(document, frame);
    pg_put_card_end(document);
    pg_put_end(document);
}

static int compare_samples(const void *left, const void *right)
{
    return PG_COMPARE(pg_counts_page_ins(&(*(const PgSample *const *)right)->counts),
                      pg_counts_page_ins(&(*(const PgSample *const *)left)->counts));
}

static void put_offenders(PgDocument *document, const PgSamples *samples, const CliVerdict *verdict)
{
    g_autoptr(GPtrArray) offenders = g_ptr_array_new();
    for (guint i = 0; i < samples->samples->len; i++) {
        PgSample *sample = samples->samples->pdata[i];
        if (cli_limit_is_passed(&verdict->limits[CLI_LIMIT_FAULTS]) ||
            (cli_limit_is_passed(&verdict->limits[CLI_LIMIT_MAJOR]) && sample->counts.major_faults))
            g_ptr_array_add(offenders, sample);
    }
    g_ptr_array_sort(offenders, compare_samples);
    pg_put_list(document, "offenders");
    gboolean lacks_lines = FALSE;
    for (guint i = 0; i < offenders->len; i++) {
        const PgSample *offender = offenders->pdata[i];
        put_offender(document, samples, offender);
        lacks_lines |= offender->depth && offender->sites[0]->site.ip &&
                       !pg_names_site_source(samples->names, &offender->sites[0]->site)->line;
    }
    pg_put_end(document);
    if (lacks_lines)
        pg_put_paragraph(document, pg_text("Lines need the recorded build with -g, or its debug "
                                           "file; see --sysroot and --debug-dir."));
    if (offenders->len && !pg_run_holds(samples->model->header, PG_FACT(STACKS)))
        pg_put_paragraph(document, pg_text("Record with --stacks 64 to see the callers."));
    if (offenders->len && !pg_run_holds(samples->model->header, PG_FACT(CAUSES)))
        pg_put_paragraph(document, pg_text("Record as root, with eBPF, to see the causes."));
}

void cli_check_report(PgDocument *document, const CliReading *reading, const PgSpan *span,
                      const CliVerdict *verdict)
{
    g_autofree char *failure = cli_verdict_failure(verdict);
    pg_put_object(document, NULL);
    pg_put(document, "version", NULL, pg_id(REPORT_VERSION));
    pg_put(document, "passed", NULL, pg_flag(!failure));
    pg_put(document, "failure", NULL, pg_text(failure));
    if (failure)
        pg_put_prose(document, PG_PROSE_FAILED, PG_PHRASE("Failed: {}.", pg_text(failure)));
    else
        pg_put_prose(document, PG_PROSE_PASSED, pg_text("Passed: the limits were kept."));
    g_autofree char *caveat = failure ? NULL : cli_verdict_caveat(verdict);
    pg_put_prose(document, PG_PROSE_CAVEAT, pg_text(caveat));
    cli_reading_put_caveats(reading, document);
    put_span(document, reading);
    put_limits(document, reading->model, span, verdict);
    put_offenders(document, span->samples, verdict);
    pg_put_end(document);
}
