#include "lib/model/apply.h"

#include "lib/model/apply_note.h"
#include "lib/model/budget.h"
#include "lib/model/checkpoint/memory_states.h"
#include "lib/model/loans.h"
#include "lib/model/makers.h"
#include "lib/model/page_ranges.h"
#include "lib/model/paging.h"
#include "lib/recording/counts.h"
#include "lib/recording/facts.h"
#include "lib/recording/frame.h"

#define SMALLEST_PAGE_BYTES 4096

static void milestone_clear(void *milestone)
{
    g_free(((PgMilestone *)milestone)->text);
}

static GArray *new_milestones(void)
{
    GArray *milestones = g_array_new(FALSE, FALSE, sizeof(PgMilestone));
    g_array_set_clear_func(milestones, milestone_clear);
    return milestones;
}

PgModel *pg_model_new(const Pagein__RunHeader *header)
{
    Pagein__Frame frame = PG_FRAME_OF(HEADER, header, (Pagein__RunHeader *)header);

    PgModel *model = g_new0(PgModel, 1);
    model->header_frame = pg_frame_copy(&frame);
    model->header = model->header_frame->header;
    model->page_shift = g_bit_storage(MAX(header->page_size, SMALLEST_PAGE_BYTES)) - 1;
    model->header_frame->header->page_size = 1u << model->page_shift;
    model->header_frame->header->facts = pg_run_facts(header);
    pg_budget_init(model);
    model->time_ns = header->start_time_ns;
    model->processes = g_ptr_array_new_with_free_func((GDestroyNotify)pg_process_free);
    model->processes_by_space = g_hash_table_new(NULL, NULL);
    model->files = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)pg_file_free);
    model->stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    model->makers = pg_makers_new();
    model->memory_states = pg_memory_states_new();
    model->marks = new_milestones();
    model->losses = new_milestones();
    pg_paging_init(model);
    return model;
}

void pg_model_free(PgModel *model)
{
    for (guint i = 0; i < model->processes->len; i++)
        pg_loans_free(((PgProcess *)model->processes->pdata[i])->loans);
    pg_paging_clear(model);
    g_array_unref(model->losses);
    g_array_unref(model->marks);
    g_hash_table_unref(model->processes_by_space);
    g_ptr_array_unref(model->processes);
    pg_makers_unref(model->makers);
    pg_memory_states_unref(model->memory_states);
    g_free(model->bill.cgroup.data);
    g_hash_table_unref(model->stacks);
    g_hash_table_unref(model->files);
    pg_frame_free(model->header_frame);
    g_free(model);
}

static PgProcess *process_of(PgModel *model, const PgItem *item)
{
    PgProcess **recent =
        &model->recent_processes[item->space % G_N_ELEMENTS(model->recent_processes)];
    if (*recent && (*recent)->space == item->space)
        return *recent;
    PgProcess *process = (PgProcess *)pg_model_process(model, item->space);
    if (!process && item->space && !model->is_overdrawn) {
        process = pg_process_new(item->space, item->time_ns, &model->used_bytes);
        g_ptr_array_add(model->processes, process);
        g_hash_table_insert(model->processes_by_space, GUINT_TO_POINTER(item->space), process);
        model->used_bytes += PG_PROCESS_COST_BYTES;
    }
    if (process)
        *recent = process;
    return process;
}

/*
 * Minor faults are always counted, and so are the major faults that had no trap to time. A swap-in
 * is counted because its fault is.
 */
static void count_storm(PgStorms *storms, const PgItem *item)
{
    if (item->kind == PG_KIND(MINOR) || item->kind == PG_KIND(SWAP_IN) ||
        (item->kind == PG_KIND(MAJOR) && !item->event.latency_ns))
        return;
    if (item->kind == PG_KIND(NOTE))
        storms->stalls += item->note->stall->count;
    else
        *(item->kind == PG_KIND(MAJOR) ? &storms->major_faults : &storms->pages) +=
            item->event.count;
    storms->first_ns = storms->first_ns ?: item->time_ns;
    storms->last_ns = item->time_ns;
}

static void count_event(PgModel *model, PgProcess *process, const PgItem *item)
{
    model->event_count++;
    model->events_by_kind[item->kind]++;
    model->step.weight = pg_event_count(item);
    if (item->event.count)
        count_storm(&model->storms, item);
    if (item->kind == PG_KIND(MAJOR) && !item->event.latency_ns)
        model->untimed_major_count += item->event.count;
    else if (item->kind == PG_KIND(MINOR) && !item->event.latency_ns && !item->event.cause)
        model->untimed_minor_count += item->event.count;
    if (process && model->header->facts & PG_FACT(TOUCHES)) {
        const PgRegion *region = pg_address_space_find(process->mappings, item->event.address);
        model->step.weight = !(region && region->mapping->valgrind);
    }
    uint64_t amount = pg_event_amount(item, model->step.weight);
    model->totals[item->kind] += amount;
    if (!process)
        return;
    process->totals[item->kind] += amount;
    process->instructions = MAX(process->instructions, item->event.instructions);
    if (!process->first_touch_time_ns)
        process->first_touch_time_ns = item->time_ns;
    if (pg_kind_is_fault(item->kind))
        process->latest_fault = pg_trigger_of(&item->event);
}

static void apply_event(PgModel *model, PgProcess *process, const PgItem *item)
{
    count_event(model, process, item);
    if (model->keeps_only_names || model->header->facts & PG_FACT(COUNTED))
        return;
    model->step_count += item->event.extra_pages;
    uint64_t pages_above = ~item->event.address >> model->page_shift;
    if (G_LIKELY(item->event.extra_pages <= pages_above)) {
        pg_paging_apply(model, process, item);
        return;
    }
    PgItem within = *item;
    within.event.extra_pages = pages_above;
    pg_paging_apply(model, process, &within);
}

static gboolean is_wanted(const PgModel *model, const Pagein__Note *note)
{
    return !model->keeps_only_names || (!model->is_overdrawn && note->body_case != PG_NOTE(STACK) &&
                                        note->body_case != PG_NOTE(MARK));
}

gboolean pg_model_apply(PgModel *model, const PgItem *item, GError **error)
{
    if (model->keeps_only_names)
        pg_budget_allows_more(model);
    else if (!pg_budget_is_ample(model) && !pg_budget_check(model, error))
        return FALSE;
    model->step_count++;
    model->previous_time_ns = model->time_ns;
    model->time_ns = MAX(model->time_ns, item->time_ns);
    PgProcess *process = process_of(model, item);
    model->step = (PgStep){.model = model, .item = item, .process = process, .weight = 1};
    if (pg_item_note(item, PG_NOTE(STALL)) && item->note->stall->count)
        count_storm(&model->storms, item);
    if (pg_kind_is_event(item->kind))
        apply_event(model, process, item);
    else if (item->kind == PG_KIND(BLOCK))
        model->step_count += item->block.instruction_count;
    else if (is_wanted(model, item->note))
        pg_notes_apply(model, process, item);
    return TRUE;
}

gboolean pg_model_settle(PgModel *model, GError **error)
{
    if (model->is_unsettled)
        pg_page_ranges_settle(model);
    model->is_unsettled = FALSE;
    return !model->is_overdrawn || pg_budget_check(model, error);
}

void pg_model_prefetch(const PgModel *model, const PgItem *item)
{
    if (pg_kind_is_event(item->kind))
        pg_paging_prefetch(model, pg_model_process(model, item->space), &item->event);
}
