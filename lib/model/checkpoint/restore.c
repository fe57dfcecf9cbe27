#include "lib/model/checkpoint/restore.h"

#include <string.h>

#include "lib/model/apply_note.h"
#include "lib/model/budget.h"
#include "lib/model/checkpoint/saved_rows.h"
#include "lib/model/memory_notes.h"
#include "lib/model/page.h"
#include "lib/recording/bytes.h"

#define SAVED(name) PAGEIN__SAVED_STATE__BODY_##name
#define PREFETCHED_ROWS 64

static uint64_t restore_kinds(uint64_t *by_kind, const uint64_t *saved, size_t count)
{
    uint64_t total = 0;
    for (size_t kind = 0; kind < MIN(count, PG_KIND_COUNT); kind++)
        if (pg_kind_is_event(kind))
            total += by_kind[kind] = saved[kind];
    return total;
}

static void restore_run(PgModel *model, const Pagein__SavedState__Run *run)
{
    model->restored_time_ns = model->time_ns;
    model->event_count = model->restored_event_count =
        restore_kinds(model->events_by_kind, run->events_by_kind, run->n_events_by_kind);
    memcpy(model->totals, model->events_by_kind, sizeof model->totals);
    restore_kinds(model->totals, run->totals_by_kind, run->n_totals_by_kind);
    model->lost_count = run->lost_count;
    model->loss_count = run->loss_count;
    model->uncounted_loss_count = run->uncounted_loss_count;
    model->omitted_process_count = run->omitted_process_count;
}

static void restore_process(PgProcess *process, const Pagein__SavedState__Process *saved)
{
    restore_kinds(process->totals, saved->events_by_kind, saved->n_events_by_kind);
    process->first_touch_time_ns = saved->first_touch_time_ns;
    process->instructions = saved->instructions;
    process->page_order = saved->page_order;
}

static void restore_mapping(PgModel *model, PgProcess *process,
                            const Pagein__SavedState__PastMapping *past)
{
    if (!past->mapping || past->mapping->start + past->mapping->size_bytes <= past->mapping->start)
        return;
    g_autofree char *name = pg_bytes_dup(past->mapping->name);
    PgMapping mapping = pg_notes_mapping(model, past->mapping, name);
    mapping.replaced_bytes = past->replaced_bytes;
    mapping.image = pg_notes_file(model, past->image);
    mapping.bias = past->bias;
    pg_address_space_restore(process->mappings, &mapping);
    pg_budget_charge_space(model, process);
}

static void restore_region(PgModel *model, PgProcess *process, const PgSavedRow *row)
{
    pg_address_space_restore_region(process->mappings, row->at[PG_SAVED_MAPPING],
                                    row->at[PG_SAVED_OFFSET], row->at[PG_SAVED_SIZE],
                                    row->at[PG_SAVED_PROTECTION] & PG_ANY_PROTECTION);
    pg_budget_charge_space(model, process);
    model->step_count += PG_REGION_STEPS;
}

static uint64_t take_length(PgModel *model, const PgSavedRow *row)
{
    uint64_t length = MIN(row->at[PG_SAVED_LENGTH], PG_MAX_SAVED_RUN);
    model->step_count += length + 1;
    return length;
}

static void restore_pages(PgModel *model, PgProcess *process, const PgSavedRow *row)
{
    uint64_t length = take_length(model, row);
    uint64_t state = row->at[PG_SAVED_STATE];
    uint64_t device = state == PG_PAGE_SWAPPED ? row->at[PG_SAVED_SWAP_DEVICE] : 0;
    if (state == PG_PAGE_FRESH || state > PG_PAGE_EVICTED || device >= PG_MAX_SWAP_DEVICES ||
        row->at[PG_SAVED_INDEX] > UINT64_MAX >> model->page_shift)
        return;
    gboolean located =
        row->at[PG_SAVED_LOCATION] && (state == PG_PAGE_SWAPPED || state == PG_PAGE_RESIDENT);

    for (uint64_t n = 0; n < length; n++) {
        PgPageRef page = pg_page_at(process, row->at[PG_SAVED_INDEX] + n);
        if (page.state->state != PG_PAGE_FRESH)
            continue;
        *page.state = (PgPage){
            .maker = row->at[PG_SAVED_MAKER],
            .location = located ? row->at[PG_SAVED_LOCATION] + n : 0,
            .swap_device = device,
            .state = state,
            .order = row->at[PG_SAVED_ORDER] ? row->at[PG_SAVED_ORDER] + n : 0,
            .event_count = row->at[PG_SAVED_EVENT_COUNT],
            .accesses = row->at[PG_SAVED_ACCESSES],
        };
        pg_page_count(page, 1);
        pg_page_claim(model, page);
    }
}

static void restore_heap(PgModel *model, PgProcess *process, const PgSavedRow *row)
{
    PgHeapPage page = {MIN(row->at[PG_SAVED_LIVE_BYTES], model->header->page_size + UINT64_C(1)),
                       row->at[PG_SAVED_ALLOCATOR] % PG_MAKER_LIMIT};
    if (row->at[PG_SAVED_INDEX] <= UINT64_MAX >> model->page_shift)
        pg_heap_set(&process->heap, row->at[PG_SAVED_INDEX], take_length(model, row), page,
                    &model->used_bytes);
}

static void restore_usages(PgModel *model, PgProcess *process, const PgSavedRow *row)
{
    PgPageUsage page = {row->at[PG_SAVED_USAGE] & PG_USAGE(UNKNOWN), row->at[PG_SAVED_SAMPLED_MS],
                        row->at[PG_SAVED_IDLE_SINCE_MS], row->at[PG_SAVED_IS_DOUBTFUL] != 0};
    process->is_sampled = TRUE;
    for (uint64_t n = take_length(model, row); n-- > 0;)
        pg_usages_restore(&process->usages, row->at[PG_SAVED_INDEX] + n, page, &model->used_bytes);
}

static void restore_cells(PgModel *model, PgCells *cells, const PgSavedRow *row)
{
    uint64_t length = take_length(model, row);
    for (uint64_t n = 0; n < length; n++) {
        PgCell *cell = pg_cells_get(cells, (row->at[PG_SAVED_INDEX] + n) & PG_MAX_LOCATION,
                                    &model->used_bytes);
        cell->file = row->at[PG_SAVED_FILE];
        cell->file_page = row->at[PG_SAVED_FILE_PAGE] + (cell->file ? n : 0);
        cell->fault_count = row->at[PG_SAVED_FAULT_COUNT];
        cell->billing = MIN(row->at[PG_SAVED_CHARGE], PG_BILLED_AS_SHARED_MEMORY);
        cell->used = TRUE;
        if (row->at[PG_SAVED_USED_MS])
            pg_memory_notes_use_frame(model, (row->at[PG_SAVED_INDEX] + n) & PG_MAX_LOCATION,
                                      row->at[PG_SAVED_USED_MS]);
    }
}

/* Frames lie all over a large table. Looked up together, their cache misses overlap. */
static void prefetch_frames(const PgModel *model, const Pagein__SavedState__Pages *pages,
                            size_t first, uint64_t location)
{
    const PgTable *cells = model->memory.frames.table;
    for (size_t i = first; cells && i < MIN(first + PREFETCHED_ROWS, pages->n_locations); i++) {
        location += pages->locations[i];
        __builtin_prefetch(pg_table_peek(cells, location));
    }
}

static gboolean restore_table(PgModel *model, PgProcess *process, const Pagein__SavedState *state,
                              const ProtobufCMessage *table, GError **error)
{
    PgSavedRow row = {0};
    for (size_t i = 0; i < pg_saved_rows_count(table); i++) {
        if (!pg_budget_check(model, error))
            return FALSE;
        if (state->body_case == SAVED(PAGES) && i % PREFETCHED_ROWS == 0)
            prefetch_frames(model, state->pages, i, row.at[PG_SAVED_LOCATION]);
        pg_saved_rows_read(table, i, &row);
        if (state->body_case == SAVED(REGIONS))
            restore_region(model, process, &row);
        else if (state->body_case == SAVED(PAGES))
            restore_pages(model, process, &row);
        else if (state->body_case == SAVED(HEAP))
            restore_heap(model, process, &row);
        else if (state->body_case == SAVED(USAGES))
            restore_usages(model, process, &row);
        else if (state->body_case == SAVED(MAKERS))
            pg_makers_restore(model,
                              &(PgMaker){row.at[PG_SAVED_SPACE], row.at[PG_SAVED_STACK],
                                         row.at[PG_SAVED_IP], row.at[PG_SAVED_MAPPING_COUNT]});
        else if (state->body_case == SAVED(FRAMES))
            restore_cells(model, &model->memory.frames, &row);
        else if (state->slots->swap_device < PG_MAX_SWAP_DEVICES)
            restore_cells(model, &model->memory.swap[state->slots->swap_device], &row);
    }
    return TRUE;
}

gboolean pg_restore_state(PgModel *model, const PgItem *item, GError **error)
{
    const Pagein__SavedState *state = item->note->saved_state;
    PgProcess *process = (PgProcess *)pg_model_process(model, item->space);
    if (model->keeps_only_names) {
        gboolean holds_mappings =
            state->body_case == SAVED(PAST_MAPPING) || state->body_case == SAVED(REGIONS);
        if (!holds_mappings || model->is_overdrawn)
            return TRUE;
    }
    switch (state->body_case) {
    case SAVED(RUN):
        restore_run(model, state->run);
        return TRUE;
    case SAVED(EVENTS_BEFORE):
        model->event_count = state->events_before;
        return TRUE;
    case SAVED(PROCESS):
        if (process)
            restore_process(process, state->process);
        return TRUE;
    case SAVED(PAST_MAPPING):
        if (process)
            restore_mapping(model, process, state->past_mapping);
        return TRUE;
    case SAVED(REGIONS):
        return !process || restore_table(model, process, state, &state->regions->base, error);
    case SAVED(PAGES):
        /* No checkpoint that pagein wrote has a fork or a move among its notes. */
        return !process || process->loans || process->aliases ||
               restore_table(model, process, state, &state->pages->base, error);
    case SAVED(HEAP):
        return !process || restore_table(model, process, state, &state->heap->base, error);
    case SAVED(USAGES):
        return !process || restore_table(model, process, state, &state->usages->base, error);
    case SAVED(MAKERS):
        return restore_table(model, NULL, state, &state->makers->base, error);
    case SAVED(FRAMES):
        return restore_table(model, NULL, state, &state->frames->base, error);
    case SAVED(SLOTS):
        return restore_table(model, NULL, state, &state->slots->base, error);
    default:
        return TRUE;
    }
}
