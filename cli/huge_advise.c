#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/huge_choice.h"
#include "huge_actions.h"
#include "huge_system.h"
#include "reading.h"
#include "stream/bytes.h"
#include "table.h"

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
    const char *unknown; /* why there can be no verdict, or NULL */
    const char *doubt;   /* why the verdict is only likely, or NULL */
    GPtrArray *notes;    /* further sentences */
} Conclusion;

static char *name_area(const PgArea *area)
{
    const PgMapping *mapping = area->mapping;
    if (area->kind == PG_AREA_HEAP)
        return g_strdup("[heap]");
    if (area->kind == PG_AREA_ALLOCATOR)
        return g_strdup("[heap] of another allocator");
    if (area->kind == PG_AREA_SHARED)
        return g_strconcat("[shared] ", mapping->file ? mapping->file->path : "memory", NULL);
    if (area->kind == PG_AREA_PIECES)
        return g_strdup("[anon] under 4 MiB each");
    if (area->kind == PG_AREA_SCATTERED)
        return g_strdup("[anon] that no huge page fits");
    if (area->kind == PG_AREA_TEXT)
        return g_strdup(pg_mapping_name(mapping));
    if (!pg_mapping_may_be_generated(mapping))
        return g_strconcat("[bss] ", mapping->image->path, NULL);
    return g_strdup_printf("[anon] at 0x%" PRIx64, mapping->start);
}

static void set_count_if_known(json_t *row, const char *key, uint64_t count, gboolean is_known)
{
    json_object_set_new(row, key, is_known ? json_integer((json_int_t)count) : json_null());
}

static void add_area(json_t *rows, const PgArea *area, const Conclusion *conclusion)
{
    json_t *row = cli_add_row(rows);
    cli_set_count(row, "pid", area->process->pid);
    cli_set_text(row, "program", pg_process_name(area->process));
    cli_set_text(row, "kind", group_names[pg_area_group(area)]);
    g_autofree char *name = name_area(area);
    cli_set_text(row, "area", name);
    cli_set_count(row, "used_bytes", pg_area_used_bytes(area));
    cli_set_count(row, "predicted_bytes", pg_area_predicted_bytes(area));
    cli_set_count(row, "added_bytes", pg_area_predicted_bytes(area) - pg_area_used_bytes(area));
    set_count_if_known(row, "refilled_bytes", pg_area_refilled_bytes(area),
                       pg_run_holds(conclusion->model->header, FACTS_OF_RELEASES));
    gboolean has_regions = area->kind != PG_AREA_SCATTERED;
    cli_set_count(row, "regions", has_regions ? pg_area_predicted_bytes(area) >> PG_HUGE_SHIFT : 0);
    json_object_set_new(row, "density",
                        has_regions ? json_real(pg_area_density(area)) : json_null());
    json_t *quarters = json_array();
    for (int step = 0; step < PG_DENSITY_STEPS; step++)
        json_array_append_new(quarters, json_integer((json_int_t)area->regions_by_density[step]));
    json_object_set_new(row, "regions_by_density", quarters);
    /* The kernel maps code in batches, so its pages are no count of faults. */
    set_count_if_known(row, "faults_saved", area->page_ins - area->huge_page_ins,
                       area->kind != PG_AREA_TEXT);
    set_count_if_known(row, "tlb_entries_small", area->small_entries, area->small_entries > 0);
    set_count_if_known(row, "tlb_entries_huge", area->huge_entries, area->small_entries > 0);
    PgVerdict verdict = pg_area_verdict(area);
    gboolean is_known = !conclusion->unknown && verdict != PG_VERDICT_HIDDEN;
    cli_set_text(row, "advice", !is_known ? "unknown" : verdict == PG_VERDICT_YES ? "yes" : "no");
    cli_set_text(row, "reason", reasons[verdict]);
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
        const PgArea *area = areas->pdata[i];
        if (area->kind != PG_AREA_TEXT && !area->original) {
            filled += area->filled_regions;
            lone += area->lone_regions;
        }
    }
    return lone > 1 && lone > filled / 2;
}

static void qualify(Conclusion *conclusion, const GPtrArray *areas, const PgGaps *gaps)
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
    else if (gaps->unfinished)
        conclusion->doubt = "The run has not ended, and what it does later may change this.";
    else if (!pg_run_holds(header, PG_FACT(TOUCHES) | PG_FACT(POPULATED)) &&
             conclusion->choice.verdict != PG_VERDICT_YES)
        conclusion->doubt =
            "This run does not show the memory that MAP_POPULATE or mlock() brought "
            "in. To be sure, record it with `pagein record`.";
}

static void note_hindrance(Conclusion *conclusion, CliHindrance hindrance)
{
    if (hindrance.finding)
        g_ptr_array_add(conclusion->notes, g_strdup_printf("On this machine, %s. First: %s",
                                                           hindrance.finding, hindrance.fix));
}

/* `thp` is NULL for a run from another machine, whose settings are not known. */
static void add_notes(Conclusion *conclusion, const CliThp *thp)
{
    const PgHugeChoice *choice = &conclusion->choice;
    gboolean is_yes = choice->verdict == PG_VERDICT_YES && !conclusion->unknown;
    if (is_yes && choice->peak.refilled_bytes > PG_HUGE_BYTES) {
        g_autofree char *size = cli_format(CLI_BYTES, choice->peak.refilled_bytes);
        g_ptr_array_add(conclusion->notes,
                        g_strdup_printf("In time, khugepaged would fill in again up to %s of what "
                                        "the program gives back.",
                                        size));
    }
    if (is_yes && thp)
        note_hindrance(conclusion, thp->off);
    if (is_yes && thp && choice->groups & 1U << PG_GROUP_SHARED)
        note_hindrance(conclusion, thp->shared);
    if (thp && thp->mode == CLI_THP_ALWAYS)
        g_ptr_array_add(
            conclusion->notes,
            g_strdup("This machine gives huge pages unasked (mode `always`), so a plain "
                     "run has much of their gain and their cost already."));
    if (conclusion->doubt)
        g_ptr_array_add(conclusion->notes, g_strdup(conclusion->doubt));
}

static json_t *make_result(const Conclusion *conclusion, const GPtrArray *areas)
{
    const PgHugeChoice *choice = &conclusion->choice;
    gboolean is_yes = choice->verdict == PG_VERDICT_YES && !conclusion->unknown;
    g_autofree char *command = is_yes ? make_command(conclusion->model, choice->groups) : NULL;
    json_t *result = json_object();
    cli_set_text(result, "advice", conclusion->unknown ? "unknown" : is_yes ? "yes" : "no");
    cli_set_text(result, "reason",
                 conclusion->unknown && choice->verdict != PG_VERDICT_HIDDEN
                     ? "incomplete"
                     : reasons[choice->verdict]);
    json_object_set_new(result, "certain",
                        json_boolean(!conclusion->unknown && !conclusion->doubt));
    cli_set_text(result, "command", command);
    cli_set_count(result, "used_bytes", choice->peak.used_bytes);
    cli_set_count(result, "predicted_bytes", choice->peak.predicted_bytes);
    set_count_if_known(result, "refilled_bytes", choice->peak.refilled_bytes,
                       pg_run_holds(conclusion->model->header, FACTS_OF_RELEASES));
    json_t *notes = json_array();
    for (guint i = 0; i < conclusion->notes->len; i++)
        json_array_append_new(notes, cli_json_text(conclusion->notes->pdata[i]));
    json_object_set_new(result, "notes", notes);
    json_t *rows = json_array();
    for (guint i = 0; i < areas->len; i++)
        add_area(rows, areas->pdata[i], conclusion);
    json_object_set_new(result, "areas", rows);
    return result;
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void append_areas(GString *text, json_t *rows, gboolean has_several_processes)
{
    static const CliColumn columns[] = {
        {"pid", "PID", CLI_ID},
        {"used_bytes", "Used", CLI_BYTES},
        {"regions", "Regions", CLI_COUNT},
        {"density", "Density", CLI_SHARE},
        {"added_bytes", "Added", CLI_BYTES},
        {"refilled", "Refilled", CLI_BYTES},
        {"faults_saved", "Faults saved", CLI_COUNT},
        {"tlb_entries_small", "TLB now", CLI_COUNT},
        {"tlb_entries_huge", "TLB huge", CLI_COUNT},
        {"verdict", "Advice", CLI_TEXT},
        {"area", "Area", CLI_TEXT},
        {0},
    };
    size_t count = json_array_size(rows);
    for (size_t i = 0; i < MIN(count, SHOWN_AREAS); i++) {
        json_t *row = json_array_get(rows, i);
        gboolean is_yes = strcmp(text_of(row, "advice"), "yes") == 0;
        g_autofree char *other =
            g_strjoin(": ", text_of(row, "advice"), text_of(row, "reason"), NULL);
        cli_set_text(row, "verdict", is_yes ? "yes" : other);
        if (json_integer_value(json_object_get(row, "refilled_bytes")) > 0)
            json_object_set(row, "refilled", json_object_get(row, "refilled_bytes"));
    }
    cli_table_append(text, columns + !has_several_processes, rows,
                     (CliLayout){.max_rows = SHOWN_AREAS, .width = cli_terminal_width()});
    if (count > SHOWN_AREAS)
        g_string_append_printf(text, "and %zu smaller areas, which --json lists\n",
                               count - SHOWN_AREAS);
}

static void append_verdict(GString *text, const Conclusion *conclusion, const char *command)
{
    PgHugeChoice choice = conclusion->choice;
    g_autofree char *used = cli_format(CLI_BYTES, choice.peak.used_bytes);
    g_autofree char *predicted = cli_format(CLI_BYTES, choice.peak.predicted_bytes);
    g_autofree char *refilled = cli_format(CLI_BYTES, choice.peak.refilled_bytes);
    const char *yes = conclusion->doubt ? "Huge pages would probably pay" : "Use huge pages";
    const char *no =
        conclusion->doubt ? "Huge pages would probably not pay" : "Do not use huge pages";
    if (conclusion->unknown)
        g_string_append_printf(text, "\nThis run cannot tell whether huge pages would pay: %s.\n",
                               conclusion->unknown);
    else if (command)
        g_string_append_printf(text, "\n%s: %s would become %s.\n\n  %s\n", yes, used, predicted,
                               command);
    else if (choice.verdict == PG_VERDICT_SPARSE)
        g_string_append_printf(text, "\n%s: the memory is sparse, and %s would become %s.\n", no,
                               used, predicted);
    else if (choice.verdict == PG_VERDICT_RELEASED)
        g_string_append_printf(text,
                               "\n%s: the program gives back %s in pieces, which khugepaged would "
                               "fill in again.\n",
                               no, refilled);
    else if (choice.verdict == PG_VERDICT_SCATTERED)
        g_string_append_printf(text, "\n%s: the memory is in mappings that none fits.\n", no);
    else
        g_string_append_printf(text, "\n%s: too little memory is in use to gain.\n", no);
}

static void print_text(const Conclusion *conclusion, json_t *result)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_areas(text, json_object_get(result, "areas"), conclusion->model->processes->len > 1);
    append_verdict(text, conclusion, text_of(result, "command"));
    for (guint i = 0; i < conclusion->notes->len; i++)
        g_string_append_printf(text, "\n%s\n", (const char *)conclusion->notes->pdata[i]);
    if (!pg_run_holds(conclusion->model->header, PG_FACT(INTERVALS)))
        g_string_append(text,
                        "\nFor TLB entries, record with `pagein record --interval 10000000`.\n");
    fputs(text->str, stdout);
}

static gboolean check_facts(const CliReading *reading, GError **error)
{
    const Pagein__RunHeader *header = reading->model->header;
    /* Major faults alone are few of the pages. A run with neither kind has all faults, unsorted. */
    PgFacts pages =
        pg_run_holds(header, PG_FACT(MAJOR_FAULTS)) ? PG_FACT(MINOR_FAULTS) : PG_FACTS_OF_PAGES;
    return cli_reading_require(reading, pages, error) &&
           cli_reading_require(reading, PG_FACT(MAPPINGS), error);
}

static gboolean is_from_this_machine(const PgModel *model)
{
    g_autofree char *host = pg_bytes_dup(model->header->host);
    return strcmp(host, g_get_host_name()) == 0;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every area", NULL},
        {0},
    };
    PgSourceOptions source = {0};
    g_auto(GStrv) operands = cli_parse(command, argv, options, &source, 1, 1, error);
    if (!operands)
        return 2;
    g_auto(CliReading) reading = {0};
    g_autoptr(PgHugeAdvice) advice = pg_huge_advice_new();
    if (!cli_reading_open(&reading, operands[0], &source, error) || !check_facts(&reading, error))
        return 1;
    CliThp here = cli_thp_read();
    const CliThp *thp = is_from_this_machine(reading.model) ? &here : NULL;
    if (thp)
        pg_huge_advice_limit_refills(advice, thp->max_ptes_none);
    if (!cli_reading_replay(&reading, &(PgObserver){.item = pg_huge_advice_add, .data = advice},
                            error))
        return 1;
    g_autoptr(GPtrArray) areas = pg_huge_advice_areas(advice);
    if (areas->len == 0) {
        cli_reading_finish(&reading);
        return pg_fail(error, PG_ERROR_FAILED,
                       "cannot advise on %s: it has no page of a heap, an anonymous mapping or a "
                       "program's code; record the program with `pagein record`",
                       pg_source_name(reading.source));
    }
    g_auto(PgGaps) gaps = cli_reading_gaps(&reading);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    Conclusion conclusion = {reading.model, pg_huge_choose(advice, areas), .notes = notes};
    qualify(&conclusion, areas, &gaps);
    add_notes(&conclusion, thp);
    g_autoptr(json_t) result = make_result(&conclusion, areas);
    if (json)
        cli_print_json(result);
    else
        print_text(&conclusion, result);
    return cli_reading_finish(&reading);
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
    .run = run,
};
