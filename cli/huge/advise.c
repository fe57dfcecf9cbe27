#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/huge/actions.h"
#include "cli/huge/system.h"
#include "cli/reading.h"
#include "lib/analysis/huge/choice.h"
#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/recording/bytes.h"

#define SHOWN_AREAS 20

/* A run that holds either of these says what is unmapped and given back, and what is written. */
#define FACTS_OF_RELEASES (PG_FACT(TOUCHES) | PG_FACT(FRAMES))

static const char *const group_names[] = {[PG_GROUP_HEAP] = "heap",
                                          [PG_GROUP_ANON] = "anon",
                                          [PG_GROUP_SHARED] = "shared",
                                          [PG_GROUP_TEXT] = "text"};

static const char *const reasons[] = {
    [PG_VERDICT_YES] = "dense",           [PG_VERDICT_SPARSE] = "sparse",
    [PG_VERDICT_RELEASED] = "released",   [PG_VERDICT_SMALL] = "small",
    [PG_VERDICT_SCATTERED] = "scattered", [PG_VERDICT_COPIED] = "copied",
    [PG_VERDICT_HIDDEN] = "hidden"};

/* The verdict on the run, with what qualifies it. */
typedef struct {
    const PgModel *model;
    PgHugeChoice choice;
    const char *unknown; /* This says why there can be no verdict, or is NULL. */
    const char *doubt;   /* This says why the verdict is only likely, or is NULL. */
    GPtrArray *remarks;  /* These are further sentences of advice. */
} Conclusion;

static char *name_area(const PgHugeArea *area)
{
    const PgMapping *mapping = area->mapping;
    if (area->kind == PG_HUGE_AREA_HEAP)
        return g_strdup("[heap]");
    if (area->kind == PG_HUGE_AREA_ALLOCATOR)
        return g_strdup("[heap] of another allocator");
    if (area->kind == PG_HUGE_AREA_SHARED)
        return g_strconcat("[shared] ", mapping->file ? mapping->file->path : "memory", NULL);
    if (area->kind == PG_HUGE_AREA_PIECES)
        return g_strdup("[anon] under 4 MiB each");
    if (area->kind == PG_HUGE_AREA_SCATTERED)
        return g_strdup("[anon] that no huge page fits");
    if (area->kind == PG_HUGE_AREA_TEXT)
        return g_strdup(pg_mapping_name(mapping));
    if (!pg_mapping_may_be_generated(mapping))
        return g_strconcat("[bss] ", mapping->image->path, NULL);
    return g_strdup_printf("[anon] at 0x%" PRIx64, mapping->start);
}

static void put_area(PgDocument *document, const PgHugeArea *area, const Conclusion *conclusion)
{
    g_autofree char *name = name_area(area);
    uint64_t used_bytes = pg_area_used_bytes(area);
    uint64_t predicted_bytes = pg_area_predicted_bytes(area);
    gboolean has_regions = area->kind != PG_HUGE_AREA_SCATTERED;
    PgVerdict verdict = pg_area_verdict(area);
    gboolean is_known = !conclusion->unknown && verdict != PG_VERDICT_HIDDEN;
    gboolean is_yes = is_known && verdict == PG_VERDICT_YES;
    PgValue advice = pg_text(is_yes ? "yes" : is_known ? "no" : "unknown");

    pg_put_row(document);
    pg_put(document, "pid", conclusion->model->processes->len > 1 ? "PID" : NULL,
           pg_id(area->process->pid));
    pg_put(document, "program", NULL, pg_text(pg_process_name(area->process)));
    pg_put(document, "kind", NULL, pg_text(group_names[pg_area_group(area)]));
    pg_put(document, "used_bytes", "Used", pg_size(used_bytes));
    pg_put(document, "predicted_bytes", NULL, pg_size(predicted_bytes));
    pg_put(document, "regions", "Regions",
           pg_count(has_regions ? predicted_bytes >> PG_HUGE_SHIFT : 0));
    pg_put(document, "density", "Density",
           pg_if(has_regions, PG_VALUE(SHARE, .real = pg_area_density(area))));
    pg_put_list(document, "regions_by_density");
    for (int step = 0; step < PG_DENSITY_STEPS; step++)
        pg_put(document, NULL, NULL, pg_count(area->regions_by_density[step]));
    pg_put_end(document);
    pg_put(document, "added_bytes", "Added", pg_size(predicted_bytes - used_bytes));
    pg_put(document, "refilled_bytes", "Refilled",
           pg_if(pg_run_holds(conclusion->model->header, FACTS_OF_RELEASES),
                 pg_quiet(pg_size(pg_area_refilled_bytes(area)))));
    /* The kernel maps code in batches, so a count of code pages is not a count of faults. */
    pg_put(document, "faults_saved", "Faults saved",
           pg_if(area->kind != PG_HUGE_AREA_TEXT, pg_count(area->page_ins - area->huge_page_ins)));
    pg_put(document, "tlb_entries_small", "TLB now", pg_nonzero(pg_count(area->small_entries)));
    pg_put(document, "tlb_entries_huge", "TLB huge",
           pg_if(area->small_entries, pg_count(area->huge_entries)));
    pg_put(document, "advice", NULL, advice);
    pg_put(document, "reason", NULL, pg_text(reasons[verdict]));
    pg_put(document, NULL, "Advice",
           is_yes ? advice : PG_PHRASE("{}: {}", advice, pg_text(reasons[verdict])));
    pg_put(document, "area", "Area", pg_text(name));
}

static char *make_command(const PgModel *model, PgHugeGroups groups)
{
    GString *command = g_string_new("pagein huge run");
    for (PgHugeGroup group = PG_GROUP_ANON; group < PG_GROUP_COUNT; group++)
        if (groups & 1U << group)
            g_string_append_printf(command, " --%s", group_names[group]);
    g_auto(GStrv) words = pg_bytes_dup_all(model->header->command, model->header->n_command);
    g_autofree char *typed = pg_printable_command((const char *const *)words);
    g_string_append_printf(command, " -- %s", *words ? typed : "COMMAND");
    return g_string_free(command, FALSE);
}

/* Without frames, the fault that maps a huge page looks like the only fault of a sparse region. */
static gboolean may_hide_huge_pages(const GPtrArray *areas)
{
    uint64_t filled = 0;
    uint64_t lone = 0;
    for (guint i = 0; i < areas->len; i++) {
        const PgHugeArea *area = areas->pdata[i];
        if (area->kind != PG_HUGE_AREA_TEXT && !area->original) {
            filled += area->filled_regions;
            lone += area->lone_regions;
        }
    }
    return lone > 1 && lone > filled / 2;
}

static void qualify(Conclusion *conclusion, const GPtrArray *areas, const PgGaps *gaps,
                    const PgFilter *filter)
{
    const Pagein__RunHeader *header = conclusion->model->header;
    gboolean sees_releases = pg_run_holds(header, FACTS_OF_RELEASES);
    if (gaps->damage || gaps->losses || gaps->trimmed)
        conclusion->unknown = "a part of the run is missing, so its memory looks smaller and "
                              "sparser than it was. Record it again";
    else if (conclusion->choice.verdict == PG_VERDICT_HIDDEN)
        conclusion->unknown = "the run had some already, which hide how much of them it used. "
                              "Record it under Valgrind, with `pagein record`";
    else if (!sees_releases && may_hide_huge_pages(areas))
        conclusion->unknown = "most regions had one fault, so they are nearly empty or in huge "
                              "pages already. Record it under Valgrind, with `pagein record`";
    else if (!sees_releases)
        conclusion->doubt =
            "This run does not show what memory was freed, or which pages were only "
            "read. To be sure, record it with `pagein record`.";
    else if (filter && (filter->kinds || filter->from.mark || filter->from.is_time))
        conclusion->doubt = "--from and --kind leave out pages that are in use, so the memory may "
                            "look sparser than it was.";
    else if (gaps->unfinished)
        conclusion->doubt = "The run has not ended, and what it does later may change this.";
    else if (!pg_run_holds(header, PG_FACT(TOUCHES) | PG_FACT(POPULATED)) &&
             conclusion->choice.verdict != PG_VERDICT_YES)
        conclusion->doubt =
            "This run does not show the memory that MAP_POPULATE or mlock() brought "
            "in. To be sure, record it with `pagein record`.";
}

static void add_hindrance(Conclusion *conclusion, CliHindrance hindrance)
{
    if (hindrance.finding)
        g_ptr_array_add(conclusion->remarks, g_strdup_printf("On this machine, %s. First: %s",
                                                             hindrance.finding, hindrance.fix));
}

/* Adds advice. `thp` is NULL for a run from another machine, whose settings are not known. */
static void add_remarks(Conclusion *conclusion, const CliThp *thp)
{
    const PgHugeChoice *choice = &conclusion->choice;
    gboolean is_yes = choice->verdict == PG_VERDICT_YES && !conclusion->unknown;
    if (is_yes && choice->peak.refilled_bytes > PG_HUGE_BYTES) {
        g_autofree char *size = pg_format_size(choice->peak.refilled_bytes);
        g_ptr_array_add(conclusion->remarks,
                        g_strdup_printf("In time, khugepaged would fill in again up to %s of what "
                                        "the program gives back.",
                                        size));
    }
    if (is_yes && thp)
        add_hindrance(conclusion, thp->off);
    if (is_yes && thp && choice->groups & 1U << PG_GROUP_SHARED)
        add_hindrance(conclusion, thp->shared);
    if (thp && thp->mode == CLI_THP_ALWAYS)
        g_ptr_array_add(
            conclusion->remarks,
            g_strdup("This machine gives huge pages unasked (mode `always`), so a plain "
                     "run has much of their gain and their cost already."));
    if (conclusion->doubt)
        g_ptr_array_add(conclusion->remarks, g_strdup(conclusion->doubt));
}

static void put_verdict(PgDocument *document, const Conclusion *conclusion, const char *command)
{
    PgVerdict verdict = conclusion->choice.verdict;
    PgValue used = pg_size(conclusion->choice.peak.used_bytes);
    PgValue predicted = pg_size(conclusion->choice.peak.predicted_bytes);
    PgValue refilled = pg_size(conclusion->choice.peak.refilled_bytes);
    PgValue yes = pg_text(conclusion->doubt ? "Huge pages would probably pay" : "Use huge pages");
    PgValue no =
        pg_text(conclusion->doubt ? "Huge pages would probably not pay" : "Do not use huge pages");
    if (conclusion->unknown)
        pg_put_paragraph(document,
                         PG_PHRASE("This run cannot tell whether huge pages would pay: {}.",
                                   pg_text(conclusion->unknown)));
    else if (command)
        pg_put_paragraph(document, PG_PHRASE("{}: {} would become {}.\n\n  {}", yes, used,
                                             predicted, pg_text(command)));
    else if (verdict == PG_VERDICT_SPARSE)
        pg_put_paragraph(document, PG_PHRASE("{}: the memory is sparse, and {} would become {}.",
                                             no, used, predicted));
    else if (verdict == PG_VERDICT_RELEASED)
        pg_put_paragraph(
            document,
            PG_PHRASE(
                "{}: the program gives back {} in pieces, which khugepaged would fill in again.",
                no, refilled));
    else if (verdict == PG_VERDICT_SCATTERED)
        pg_put_paragraph(document, PG_PHRASE("{}: the memory is in mappings that none fits.", no));
    else
        pg_put_paragraph(document, PG_PHRASE("{}: too little memory is in use to gain.", no));

    pg_put(document, "advice", NULL,
           pg_text(conclusion->unknown ? "unknown"
                   : command           ? "yes"
                                       : "no"));
    pg_put(document, "reason", NULL,
           pg_text(conclusion->unknown && verdict != PG_VERDICT_HIDDEN ? "incomplete"
                                                                       : reasons[verdict]));
    pg_put(document, "certain", NULL, pg_flag(!conclusion->unknown && !conclusion->doubt));
    pg_put(document, "command", NULL, pg_text(command));
    pg_put(document, "used_bytes", NULL, used);
    pg_put(document, "predicted_bytes", NULL, predicted);
    pg_put(document, "refilled_bytes", NULL,
           pg_if(pg_run_holds(conclusion->model->header, FACTS_OF_RELEASES), refilled));
}

static void put_advice(PgDocument *document, const Conclusion *conclusion, const GPtrArray *areas)
{
    gboolean is_yes = conclusion->choice.verdict == PG_VERDICT_YES && !conclusion->unknown;
    g_autofree char *command =
        is_yes ? make_command(conclusion->model, conclusion->choice.groups) : NULL;
    pg_put_object(document, NULL);
    PG_PUT_TABLE (document, .key = "areas", .max_rows = SHOWN_AREAS)
        for (guint i = 0; i < areas->len; i++)
            put_area(document, areas->pdata[i], conclusion);
    if (areas->len > SHOWN_AREAS)
        pg_put_line(document, PG_PHRASE("and {} smaller areas, which --json lists",
                                        pg_count(areas->len - SHOWN_AREAS)));
    put_verdict(document, conclusion, command);
    pg_put_list(document, "notes");
    for (guint i = 0; i < conclusion->remarks->len; i++) {
        pg_put(document, NULL, NULL, pg_text(conclusion->remarks->pdata[i]));
        pg_put_paragraph(document, pg_text(conclusion->remarks->pdata[i]));
    }
    pg_put_end(document);
    if (!pg_run_holds(conclusion->model->header, PG_FACT(INTERVALS)))
        pg_put_paragraph(
            document, pg_text("For TLB entries, record with `pagein record --interval 10000000`."));
    pg_put_end(document);
}

static gboolean check_facts(const CliReading *reading, GError **error)
{
    const Pagein__RunHeader *header = reading->model->header;
    /*
     * Major faults alone cover few of the pages, so a run that has them needs minor faults too. A
     * run that names neither kind has all of its faults, unsorted.
     */
    PgFacts pages =
        pg_run_holds(header, PG_FACT(MAJOR_FAULTS)) ? PG_FACT(MINOR_FAULTS) : PG_FACTS_OF_PAGES;
    return pg_run_require_uncounted(header, pg_source_name(reading->source), error) &&
           cli_reading_require(reading, pages, error) &&
           cli_reading_require(reading, PG_FACT(MAPPINGS), error);
}

static gboolean is_from_this_machine(const PgModel *model)
{
    g_autofree char *host = pg_bytes_dup(model->header->host);
    return strcmp(host, g_get_host_name()) == 0;
}

static gboolean report(CliReading *reading, PgDocument *document, GError **error)
{
    if (!check_facts(reading, error))
        return FALSE;
    PgHugeAdvice *advice = pg_pass_add(reading->pass, &pg_huge_advice_analysis);
    CliThp here = cli_thp_read();
    const CliThp *thp = is_from_this_machine(reading->model) ? &here : NULL;
    if (thp)
        pg_huge_advice_limit_refills(advice, thp->max_ptes_none);
    if (!cli_reading_replay(reading, error))
        return FALSE;
    g_autoptr(GPtrArray) areas = pg_huge_advice_areas(advice);
    if (areas->len == 0) {
        cli_reading_finish(reading);
        return pg_fail(error, PG_ERROR_FAILED,
                       "cannot advise on %s: it has no page of a heap, an anonymous mapping or a "
                       "program's code%s",
                       pg_source_name(reading->source),
                       reading->input->filter ? " that passes the filters"
                                              : "; record the program with `pagein record`");
    }
    g_auto(PgGaps) gaps = cli_reading_gaps(reading);
    g_autoptr(GPtrArray) remarks = g_ptr_array_new_with_free_func(g_free);
    Conclusion conclusion = {reading->model, pg_huge_choose(advice, areas), .remarks = remarks};
    qualify(&conclusion, areas, &gaps, reading->input->filter);
    add_remarks(&conclusion, thp);
    put_advice(document, &conclusion, areas);
    return TRUE;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    return cli_run_report(command, argv, "Print JSON, with every area", report, error);
}

const CliCommand cli_huge_advise = {
    .name = "huge advise",
    .operands = "SOURCE",
    .summary = "Say what huge pages would save and cost for each heap, mapping and program text",
    .details =
        "Used is the peak in small pages. Regions are the 2 MiB pages that it would take, and\n"
        "Added is the difference. Refilled is what the program gives back and khugepaged would\n"
        "fill in again. The TLB columns need a recording with intervals.\n\n"
        "Examples:\n"
        "  pagein record --interval 10000000 -o app.pagein -- ./app\n"
        "  pagein huge advise app.pagein\n",
    .needs_all_events = TRUE,
    .run = run,
};
