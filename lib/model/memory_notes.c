#include "lib/model/memory_notes.h"

#include "lib/model/budget.h"
#include "lib/model/cells.h"
#include "lib/model/makers.h"
#include "lib/model/visit.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"

static void apply_sample(PgModel *model, PgProcess *process, const PgItem *item)
{
    PgSampleWalk walk = {.note = item->note->sample,
                         .block.sampled_ms = pg_model_ms(model, item->time_ns)};
    process->is_sampled = TRUE;
    while (pg_budget_allows_more(model) && pg_sample_next(&walk))
        model->step_count +=
            1 + pg_usages_take(&process->usages, walk.first, walk.block, &model->used_bytes) / 8;
}

static void replace_text(char **text, ProtobufCBinaryData bytes)
{
    if (!bytes.len)
        return;
    g_free(*text);
    *text = pg_bytes_dup(bytes);
}

static uint64_t cell_of(const uint64_t *column, size_t length, size_t row)
{
    return row < length ? column[row] : 0;
}

static void apply_heap(PgModel *model, PgProcess *process, const Pagein__HeapPages *note)
{
    PgHeap *heap = &process->heap;
    replace_text(&heap->allocator, note->allocator);
    if (note->allocator.len)
        g_clear_pointer(&heap->obstacle, g_free);
    replace_text(&heap->obstacle, note->obstacle);
    heap->own_bytes = note->own_bytes ?: heap->own_bytes;
    /* What was known of a heap that is no longer followed would soon be wrong. */
    if (heap->obstacle || process->ended) {
        g_clear_pointer(&heap->pages, pg_table_free);
        return;
    }
    uint64_t index_limit = UINT64_MAX >> model->page_shift;
    for (uint64_t row = 0, index = 0; row < note->n_lengths && pg_budget_allows_more(model);
         row++) {
        uint64_t gap = cell_of(note->gaps, note->n_gaps, row);
        uint64_t length = note->lengths[row];
        if (length > PG_MAX_EVENT_PAGES || gap > index_limit || index + gap + length > index_limit)
            return;
        uint64_t live = cell_of(note->live_bytes_plus_1, note->n_live_bytes_plus_1, row);
        uint32_t stack = live > 1 ? cell_of(note->stacks, note->n_stacks, row) : 0;
        PgHeapPage page = {MIN(live, model->header->page_size + UINT64_C(1)),
                           stack ? pg_makers_find(model, process, stack, 0) : PG_NO_MAKER};
        pg_heap_set(heap, index + gap, length, page, &model->used_bytes);
        index += gap + length;
        model->step_count += length + 1;
        model->heap_change_count += length;
    }
}

static void apply_bill(PgModel *model, const Pagein__Bill *note)
{
    g_free(model->bill.cgroup.data);
    model->bill = *note;
    model->bill.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pagein__bill__descriptor);
    model->bill.cgroup = pg_bytes_of(pg_bytes_dup(note->cgroup));
}

static void apply_cached(PgModel *model, const Pagein__Cached *note)
{
    for (size_t i = 0; note->file && i + 3 <= note->n_runs && pg_budget_allows_more(model);
         i += 3) {
        uint64_t length = MIN(note->runs[i + 2], PG_MAX_EVENT_PAGES);
        for (uint64_t n = 0; n < length; n++) {
            PgCell *cell = pg_cells_get(&model->memory.frames,
                                        (note->runs[i] + n) & PG_MAX_LOCATION, &model->used_bytes);
            cell->billing =
                note->is_shared_memory ? PG_BILLED_AS_SHARED_MEMORY : PG_BILLED_AS_CACHE;
            /* A frame that a process maps is known by that mapping's file, or by having none. */
            if (cell->space)
                continue;
            cell->file = note->file;
            cell->file_page = note->runs[i + 1] + n;
            cell->used = TRUE;
        }
        model->step_count += length + 1;
    }
}

void pg_memory_notes_apply(PgModel *model, PgProcess *process, const PgItem *item)
{
    const Pagein__Note *note = item->note;
    if (model->keeps_only_names)
        return;
    if (note->body_case == PG_NOTE(SAMPLE) && process && !process->ended)
        apply_sample(model, process, item);
    else if (note->body_case == PG_NOTE(HEAP_PAGES) && process)
        apply_heap(model, process, note->heap_pages);
    else if (note->body_case == PG_NOTE(BILL))
        apply_bill(model, note->bill);
    else if (note->body_case == PG_NOTE(CACHED))
        apply_cached(model, note->cached);
}

void pg_memory_notes_inherit(PgModel *model, PgProcess *child, const PgProcess *parent)
{
    pg_heap_clear(&child->heap);
    pg_usages_clear(&child->usages);
    child->heap = pg_heap_copy(&parent->heap, &model->used_bytes);
    child->usages = pg_usages_copy(&parent->usages, &model->used_bytes);
    model->used_bytes += pg_usages_bytes(&child->usages) +
                         (child->heap.pages ? pg_table_bytes(child->heap.pages) : 0);
}

void pg_memory_notes_use_frame(PgModel *model, uint64_t frame, uint32_t time_ms)
{
    if (!frame || !(model->header->facts & PG_FACT(SAMPLES)))
        return;
    if (!model->memory.uses)
        model->memory.uses = pg_table_new(sizeof(uint32_t), &model->used_bytes);
    uint32_t *used_ms = pg_table_get(model->memory.uses, frame);
    if (!*used_ms || (int32_t)(time_ms - *used_ms) > 0)
        *used_ms = time_ms;
}

/* Others may go on mapping a page that the ending process has used. */
static void leave_use(void *data, const PgVisit *visit)
{
    PgModel *model = data;
    model->step_count++;
    PgPageUsage page = pg_usages_page(&visit->process->usages, visit->index);
    if (visit->page->state != PG_PAGE_RESIDENT || !page.usage)
        return;
    const PgCell *cell = pg_model_frame(model, visit->page->location);
    if (cell && (cell->shared || visit->process->loans))
        pg_memory_notes_use_frame(model, visit->page->location,
                                  page.usage == PG_USAGE(IDLE) ? page.idle_since_ms
                                                               : page.sampled_ms);
}

void pg_memory_notes_end_process(PgModel *model, PgProcess *process)
{
    if (process->is_sampled)
        pg_process_visit_pages(model, process, PG_ALL_PAGES, leave_use, model);
    pg_usages_clear(&process->usages);
    g_clear_pointer(&process->heap.pages, pg_table_free);
}
