#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/huge_advice.h"
#include "huge_actions.h"
#include "reading.h"
#include "stream/bytes.h"
#include "table.h"

#define SHOWN_AREAS 20

/* What `pagein huge run` can cover. Each is one choice for the whole tree of processes. */
typedef enum {
    GROUP_HEAP,
    GROUP_ANON,
    GROUP_TEXT,
    GROUP_COUNT
} Group;

static const char *const group_names[] = {"heap", "anon", "text"};

typedef struct {
    uint64_t used_bytes;
    uint64_t predicted_bytes;
    uint64_t gaining_bytes; /* used by the areas that would gain */
    uint64_t scattered_bytes;
    uint64_t wasted_bytes; /* added to those that are sparse */
} Total;

static Group group_of(const PgArea *area)
{
    return area->kind == PG_AREA_HEAP   ? GROUP_HEAP
           : area->kind == PG_AREA_TEXT ? GROUP_TEXT
                                        : GROUP_ANON;
}

static char *name_area(const PgArea *area)
{
    const PgMapping *mapping = area->mapping;
    if (area->kind == PG_AREA_HEAP)
        return g_strdup("[heap]");
    if (area->kind == PG_AREA_SLICES)
        return g_strdup("[anon] under 2 MiB each");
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

static void add_area(json_t *rows, const PgArea *area)
{
    static const char *const reasons[] = {[PG_VERDICT_YES] = "dense",
                                          [PG_VERDICT_SPARSE] = "sparse",
                                          [PG_VERDICT_SMALL] = "small",
                                          [PG_VERDICT_SCATTERED] = "scattered"};
    json_t *row = cli_add_row(rows);
    cli_set_count(row, "pid", area->process->pid);
    cli_set_text(row, "program", pg_process_name(area->process));
    cli_set_text(row, "kind", group_names[group_of(area)]);
    g_autofree char *name = name_area(area);
    cli_set_text(row, "area", name);
    cli_set_count(row, "used_bytes", pg_area_used_bytes(area));
    cli_set_count(row, "predicted_bytes", pg_area_predicted_bytes(area));
    cli_set_count(row, "added_bytes", pg_area_predicted_bytes(area) - pg_area_used_bytes(area));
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
    set_count_if_known(row, "tlb_entries_small", area->small_entries.peak, area->interval);
    set_count_if_known(row, "tlb_entries_huge", area->huge_entries.peak, area->interval);
    PgVerdict verdict = pg_area_verdict(area);
    cli_set_text(row, "advice", verdict == PG_VERDICT_YES ? "yes" : "no");
    cli_set_text(row, "reason", reasons[verdict]);
}

static void add_to_total(Total *total, const PgArea *area)
{
    PgVerdict verdict = pg_area_verdict(area);
    total->used_bytes += pg_area_used_bytes(area);
    total->predicted_bytes += pg_area_predicted_bytes(area);
    if (verdict == PG_VERDICT_YES)
        total->gaining_bytes += pg_area_used_bytes(area);
    if (verdict == PG_VERDICT_SCATTERED)
        total->scattered_bytes += pg_area_used_bytes(area);
    if (verdict == PG_VERDICT_SPARSE)
        total->wasted_bytes += pg_area_predicted_bytes(area) - pg_area_used_bytes(area);
}

static gboolean pays(Total total)
{
    return total.gaining_bytes > 4 * total.wasted_bytes;
}

/* NULL if nothing pays. The heap comes with every option, so a sparse one can outweigh them. */
static char *make_command(const PgModel *model, const Total *totals)
{
    GString *command = g_string_new("pagein huge run");
    Total chosen = totals[GROUP_HEAP];
    for (Group group = GROUP_ANON; group < GROUP_COUNT; group++) {
        if (!pays(totals[group]))
            continue;
        g_string_append_printf(command, " --%s", group_names[group]);
        chosen.gaining_bytes += totals[group].gaining_bytes;
        chosen.wasted_bytes += totals[group].wasted_bytes;
    }
    g_auto(GStrv) words = pg_bytes_dup_all(model->header->command, model->header->n_command);
    g_autofree char *typed = pg_printable_command((const char *const *)words);
    g_string_append_printf(command, " -- %s", *words ? typed : "COMMAND");
    return g_string_free(command, !pays(chosen));
}

static json_t *make_result(const PgModel *model, const GPtrArray *areas)
{
    json_t *rows = json_array();
    Total totals[GROUP_COUNT] = {0};
    for (guint i = 0; i < areas->len; i++) {
        add_area(rows, areas->pdata[i]);
        add_to_total(&totals[group_of(areas->pdata[i])], areas->pdata[i]);
    }
    g_autofree char *command = make_command(model, totals);
    Total covered = {0};
    for (Group group = 0; group < GROUP_COUNT; group++) {
        if (group == GROUP_HEAP ||
            (command ? pays(totals[group]) : totals[group].wasted_bytes > 0)) {
            covered.used_bytes += totals[group].used_bytes;
            covered.predicted_bytes += totals[group].predicted_bytes;
            covered.wasted_bytes += totals[group].wasted_bytes;
        }
    }
    json_t *result = json_object();
    cli_set_text(result, "advice", command ? "yes" : "no");
    cli_set_text(result, "reason",
                 command                              ? "dense"
                 : covered.wasted_bytes               ? "sparse"
                 : totals[GROUP_ANON].scattered_bytes ? "scattered"
                                                      : "small");
    cli_set_text(result, "command", command);
    cli_set_count(result, "used_bytes", covered.used_bytes);
    cli_set_count(result, "predicted_bytes", covered.predicted_bytes);
    json_object_set_new(result, "areas", rows);
    return result;
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static char *size_of(const json_t *object, const char *key)
{
    return cli_format(CLI_BYTES, json_integer_value(json_object_get(object, key)));
}

static void append_areas(GString *text, json_t *rows, gboolean has_several_processes)
{
    static const CliColumn columns[] = {
        {"pid", "PID", CLI_ID},
        {"used_bytes", "Used", CLI_BYTES},
        {"regions", "Regions", CLI_COUNT},
        {"density", "Density", CLI_SHARE},
        {"added_bytes", "Added", CLI_BYTES},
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
        g_autofree char *no = g_strconcat("no: ", text_of(row, "reason"), NULL);
        cli_set_text(row, "verdict", is_yes ? "yes" : no);
    }
    cli_table_append(text, columns + !has_several_processes, rows,
                     (CliLayout){.max_rows = SHOWN_AREAS, .width = cli_terminal_width()});
    if (count > SHOWN_AREAS)
        g_string_append_printf(text, "and %zu smaller areas, which --json lists\n",
                               count - SHOWN_AREAS);
}

static void print_text(const PgModel *model, json_t *result)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_areas(text, json_object_get(result, "areas"), model->processes->len > 1);
    g_autofree char *used = size_of(result, "used_bytes");
    g_autofree char *predicted = size_of(result, "predicted_bytes");
    const char *command = text_of(result, "command");
    if (command)
        g_string_append_printf(text, "\nUse huge pages: %s would become %s.\n\n  %s\n", used,
                               predicted, command);
    else if (strcmp(text_of(result, "reason"), "sparse") == 0)
        g_string_append_printf(
            text, "\nDo not use huge pages: the memory is sparse, and %s would become %s.\n", used,
            predicted);
    else if (strcmp(text_of(result, "reason"), "scattered") == 0)
        g_string_append(text,
                        "\nDo not use huge pages: the memory is in mappings that none fits.\n");
    else
        g_string_append(text, "\nDo not use huge pages: too little memory is in use to gain.\n");
    if (!model->header->interval_instructions)
        g_string_append(text,
                        "\nFor TLB entries, record with `pagein record --interval 10000000`.\n");
    fputs(text->str, stdout);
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
    if (!cli_reading_open(&reading, operands[0], &source, error) ||
        !cli_reading_replay(&reading, &(PgObserver){.item = pg_huge_advice_add, .data = advice},
                            error))
        return 1;
    g_autoptr(GPtrArray) areas = pg_huge_advice_areas(advice);
    gboolean is_text = reading.model->header->producer == PAGEIN__PRODUCER__PRODUCER_TEXT;
    if (areas->len == 0 || is_text) {
        cli_reading_finish(&reading);
        return pg_fail(error, PG_ERROR_FAILED,
                       "cannot advise on %s: %s; record the program with `pagein record`",
                       pg_source_name(reading.source),
                       is_text
                           ? "a text file does not say what was mapped or freed, so its heap "
                             "cannot be told from stacks and files"
                           : "it has no page of a heap, an anonymous mapping or a program's code");
    }
    if (reading.model->restored_event_count)
        pg_say("the run's start is gone, so only the pages that came in after it are counted");
    g_autoptr(json_t) result = make_result(reading.model, areas);
    if (json)
        cli_print_json(result);
    else
        print_text(reading.model, result);
    return cli_reading_finish(&reading);
}

const CliCommand cli_huge_advise = {
    .name = "huge advise",
    .operands = "SOURCE",
    .summary = "Say what huge pages would save and cost for each heap, mapping and program text",
    .details =
        "Used is the peak in small pages. Regions are the 2 MiB pages that it would take, and\n"
        "Added is the difference. The TLB columns need a recording with intervals.\n\n"
        "Examples:\n"
        "  pagein record --interval 10000000 -o app.pagein -- ./app\n"
        "  pagein huge advise app.pagein\n",
    .run = run,
};
