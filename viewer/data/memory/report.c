#include "viewer/data/memory/report.h"

#include "lib/base/printable.h"
#include "lib/report/memory/bill_report.h"
#include "viewer/data/overview.h"
#include "viewer/data/text.h"

static char *describe_stack(const PgMemoryOwner *owner)
{
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < owner->depth; i++) {
        g_autofree char *frame = text_frame(owner->frames[i]);
        g_string_append_printf(text, "%s%s", i ? "\n← " : "", frame);
    }
    return g_string_free(text, FALSE);
}

static OwnerRow row_of(const PgOwned *group)
{
    const PgMemoryOwner *owner = group->owner;
    const PgStackFrame *frame = owner->depth ? owner->frames[owner->place_index] : NULL;
    OwnerRow row = {.kind = owner->kind,
                    .stack_count = group->owner_count,
                    .name =
                        pg_printable(owner->kind == PG_OWNER_FILE ? owner->mapping : owner->label),
                    .program = pg_printable(owner->program ?: ""),
                    .callers = pg_owner_callers(owner),
                    .stack = describe_stack(owner),
                    .function = frame && frame->function ? pg_printable(frame->function) : NULL,
                    .file = pg_printable_basename(frame && frame->file ? frame->file : ""),
                    .line = frame ? owner->place->line : 0};
    memcpy(row.bytes, group->bytes, sizeof row.bytes);
    return row;
}

static void clear_row(void *data)
{
    OwnerRow *row = data;
    char *strings[] = {row->name, row->program, row->callers, row->stack, row->function, row->file};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
}

static GArray *list_owners(const PgCensus *census, PgAmount amount)
{
    g_autoptr(GArray) groups = pg_census_groups(census, amount);
    GArray *rows = g_array_sized_new(FALSE, FALSE, sizeof(OwnerRow), groups->len);
    g_array_set_clear_func(rows, clear_row);
    for (guint i = 0; i < groups->len; i++) {
        OwnerRow row = row_of(&g_array_index(groups, PgOwned, i));
        g_array_append_val(rows, row);
    }
    return rows;
}

static Listing *list_source(const PgMemoryAnswer *answer, const MemoryQuestion *question,
                            PgNames *names)
{
    ListingBuilder *builder = listing_begin(answer->model, names, question->listing_choice,
                                            pg_amount_name(question->amount));
    for (guint i = 0; i < answer->census->rows->len; i++) {
        const PgOwned *row = &g_array_index(answer->census->rows, PgOwned, i);
        const PgSite *sites[PG_MAX_STACK_SITES];
        for (uint32_t depth = 0; depth < row->owner->depth; depth++)
            sites[depth] = &row->owner->sites[depth];
        if (row->bytes[question->amount])
            listing_add(builder, sites, row->owner->depth, row->owner->place_index,
                        row->bytes[question->amount]);
    }
    return listing_end(builder);
}

MemoryReport *memory_report_new(const PgMemoryAnswer *answer, const MemoryQuestion *question,
                                PgNames *source_names)
{
    const PgCensus *census = answer->census;
    MemoryReport *report = g_new(MemoryReport, 1);
    *report = (MemoryReport){
        .question = *question,
        .story = pg_memory_story(answer),
        .peak = answer->peak,
        .time_ns = census->time_ns,
        .idle_ns = census->idle_ns,
        .has_programs = census->program_count < census->process_count,
        .owners = list_owners(census, question->amount),
        .flame = pg_flame_of_census(census, question->amount),
        .timeline = pg_history_timeline(answer->history, OVERVIEW_SERIES),
        .curve = answer->curve ? g_memdup2(answer->curve, sizeof *answer->curve) : NULL,
        .listing = question->listing_choice ? list_source(answer, question, source_names) : NULL};
    memcpy(report->bytes, census->bytes, sizeof report->bytes);
    memcpy(report->knows, census->knows, sizeof report->knows);
    for (PgAmount amount = 0; amount < PG_AMOUNT_COUNT; amount++)
        report->matters[amount] = pg_amount_matters(census, amount);
    g_free(report->flame->name);
    report->flame->name = pg_value_text(PG_PHRASE("{} {}", pg_size(report->flame->weight),
                                                  pg_text(pg_amount_name(question->amount))));
    if (answer->waste && (pg_amount_matters(answer->waste, PG_AMOUNT_FREED) ||
                          pg_amount_matters(answer->waste, PG_AMOUNT_PINNED)))
        report->waste_time_ns = answer->waste->time_ns;
    if (answer->bill) {
        report->bill = sheets_new();
        pg_put_bill(&report->bill->document, answer->model, answer->bill);
    }
    return report;
}

void memory_report_free(MemoryReport *report)
{
    g_array_unref(report->story);
    g_array_unref(report->owners);
    pg_flame_free(report->flame);
    pg_timeline_free(report->timeline);
    g_free(report->curve);
    if (report->bill)
        pg_document_free(&report->bill->document);
    g_clear_pointer(&report->listing, listing_free);
    g_free(report);
}
