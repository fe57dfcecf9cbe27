#include "lib/model/checkpoint/saver.h"

#include <string.h>

#include "lib/model/checkpoint/saved_rows.h"
#include "lib/recording/batch_writer.h"
#include "lib/recording/bytes.h"
#include "lib/recording/frame.h"

/*
 * A part stands for no more table entries than this, however well they compress. Even the smallest
 * frame earns the memory for that many, so a checkpoint stays within the reader's budget.
 */
#define PART_ENTRIES (1u << 13)

struct PgSaver {
    PgBatchWriter *writer;
    PgNoteWriter notes;
    uint64_t time_ns;
    GPtrArray *bodies; /* GBytes */
    size_t entry_count;

    /* The table that is being gathered. */
    uint32_t space;
    Pagein__SavedState state;
    ProtobufCMessage *table;
    size_t row_count;
    PgSavedRow rows[PART_ENTRIES];
    uint64_t storage[PART_ENTRIES * PG_MAX_SAVED_COLUMNS];
};

static void keep_body(const Pagein__Batch *batch, void *data)
{
    g_ptr_array_add(data, g_bytes_new(batch->body.data, batch->body.len));
}

PgSaver *pg_saver_new(void)
{
    PgSaver *saver = g_new0(PgSaver, 1);
    saver->bodies = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    saver->writer = pg_batch_writer_new(keep_body, saver->bodies);
    saver->notes = (PgNoteWriter){
        .add = pg_batch_writer_take, .data = saver->writer, .time_ns = &saver->time_ns};
    return saver;
}

GPtrArray *pg_saver_finish(PgSaver *saver, Pagein__Checkpoint head)
{
    pg_batch_writer_flush(saver->writer);
    pg_batch_writer_free(saver->writer);
    GPtrArray *parts = saver->bodies;
    g_free(saver);

    head.part_count = parts->len;
    for (head.part = 0; head.part < parts->len; head.part++) {
        g_autoptr(GBytes) body = g_ptr_array_index(parts, head.part);
        head.body.data = (uint8_t *)g_bytes_get_data(body, &head.body.len);
        g_ptr_array_index(parts, head.part) =
            pg_frame_encode(&PG_FRAME_OF(CHECKPOINT, checkpoint, &head));
    }
    return parts;
}

const PgNoteWriter *pg_saver_at(PgSaver *saver, uint64_t time_ns)
{
    saver->time_ns = time_ns;
    return &saver->notes;
}

void pg_saver_state(PgSaver *saver, uint32_t space, const Pagein__SavedState *state)
{
    pg_write_note(pg_saver_at(saver, 0), space,
                  PG_NOTE_OF(SAVED_STATE, saved_state, (Pagein__SavedState *)state));
}

static void begin_table(PgSaver *saver, uint32_t space, Pagein__SavedState state,
                        ProtobufCMessage *table)
{
    saver->space = space;
    saver->state = state;
    saver->table = table;
}

static void write_rows(PgSaver *saver)
{
    if (saver->row_count == 0)
        return;
    pg_saved_rows_pack(saver->table, saver->rows, saver->row_count, saver->storage);
    pg_saver_state(saver, saver->space, &saver->state);
    saver->row_count = 0;
}

static void make_room(PgSaver *saver, size_t entry_count)
{
    if (saver->entry_count + entry_count > PART_ENTRIES) {
        write_rows(saver);
        pg_batch_writer_flush(saver->writer);
        saver->entry_count = 0;
    }
    saver->entry_count += entry_count;
}

/* The table lies on the caller's stack, so the saver must not keep a pointer to it. */
static void end_table(PgSaver *saver)
{
    write_rows(saver);
    begin_table(saver, 0, (Pagein__SavedState){0}, NULL);
}

void pg_saver_regions(PgSaver *saver, const PgProcess *process, const uint32_t *indices)
{
    Pagein__SavedState__Regions table = PAGEIN__SAVED_STATE__REGIONS__INIT;
    begin_table(saver, process->space, PG_SAVED_OF(REGIONS, regions, &table), &table.base);
    PgRegion region = {0};
    for (uint32_t index; pg_address_space_peek(process->mappings, region.end, &region, &index);) {
        make_room(saver, 1);
        saver->rows[saver->row_count++] = (PgSavedRow){{
            [PG_SAVED_MAPPING] = indices[index],
            [PG_SAVED_OFFSET] = region.start - region.mapping->start,
            [PG_SAVED_SIZE] = region.end - region.start,
            [PG_SAVED_PROTECTION] = region.protection,
        }};
    }
    end_table(saver);
}

/*
 * Returns the entry that would lengthen the latest row, and sets `*length` to that row's length. Of
 * the columns that rise from entry to entry, the caller must advance all but the index.
 */
static PgSavedRow run_so_far(const PgSaver *saver, uint64_t *length)
{
    PgSavedRow next = saver->row_count ? saver->rows[saver->row_count - 1] : (PgSavedRow){0};
    *length = next.at[PG_SAVED_LENGTH];
    next.at[PG_SAVED_LENGTH] = *length > 0 && *length < PG_MAX_SAVED_RUN;
    next.at[PG_SAVED_INDEX] += *length;
    return next;
}

static void add_entry(PgSaver *saver, const PgSavedRow *row, const PgSavedRow *predicted)
{
    if (memcmp(row, predicted, sizeof *row) == 0)
        saver->rows[saver->row_count - 1].at[PG_SAVED_LENGTH]++;
    else
        saver->rows[saver->row_count++] = *row;
}

/*
 * Returns the entries from `*index` on in the next chunk that holds any, or NULL if there is no
 * such chunk. It only peeks, so chunks that are shared with a copy of the table stay shared.
 */
static const void *next_entries(const PgTable *table, uint64_t *index, size_t *count)
{
    const void *entries = pg_table_peek_next(table, index, UINT64_MAX);
    *count = PG_TABLE_CHUNK_ENTRIES - *index % PG_TABLE_CHUNK_ENTRIES;
    return entries;
}

static void add_page(PgSaver *saver, uint64_t index, const PgPage *page, uint32_t maker)
{
    PgSavedRow row = {{
        [PG_SAVED_LENGTH] = 1,
        [PG_SAVED_INDEX] = index,
        [PG_SAVED_STATE] = page->state,
        [PG_SAVED_LOCATION] = page->location,
        [PG_SAVED_SWAP_DEVICE] = page->swap_device,
        [PG_SAVED_ORDER] = page->order,
        [PG_SAVED_EVENT_COUNT] = page->event_count,
        [PG_SAVED_ACCESSES] = page->accesses,
        [PG_SAVED_MAKER] = maker,
    }};
    uint64_t length;
    PgSavedRow next = run_so_far(saver, &length);
    next.at[PG_SAVED_LOCATION] += next.at[PG_SAVED_LOCATION] ? length : 0;
    next.at[PG_SAVED_ORDER] += next.at[PG_SAVED_ORDER] ? length : 0;
    add_entry(saver, &row, &next);
}

void pg_saver_pages(PgSaver *saver, const PgProcess *process, const PgKeptMakers *makers)
{
    Pagein__SavedState__Pages table = PAGEIN__SAVED_STATE__PAGES__INIT;
    begin_table(saver, process->space, PG_SAVED_OF(PAGES, pages, &table), &table.base);
    uint64_t index = 0;
    size_t count;
    for (const PgPage *pages; (pages = next_entries(process->pages, &index, &count));
         index += count) {
        make_room(saver, PG_TABLE_CHUNK_ENTRIES);
        for (size_t i = 0; i < count; i++)
            if (pages[i].state != PG_PAGE_FRESH)
                add_page(saver, index + i, &pages[i],
                         process->ended ? PG_NO_MAKER : pg_kept_maker(makers, pages[i].maker));
    }
    end_table(saver);
}

/* Adds an entry of a table in which only the index rises from entry to entry. */
static void add_plain_entry(PgSaver *saver, const PgSavedRow *row)
{
    make_room(saver, 1);
    uint64_t length;
    PgSavedRow next = run_so_far(saver, &length);
    add_entry(saver, row, &next);
}

void pg_saver_heap(PgSaver *saver, const PgProcess *process, const PgKeptMakers *makers)
{
    const PgHeap *heap = &process->heap;
    Pagein__HeapPages note = PAGEIN__HEAP_PAGES__INIT;
    note.allocator = pg_bytes_of(heap->allocator);
    note.obstacle = pg_bytes_of(heap->obstacle);
    note.own_bytes = heap->own_bytes;
    if (heap->allocator || heap->obstacle || heap->own_bytes)
        pg_write_note(pg_saver_at(saver, 0), process->space,
                      PG_NOTE_OF(HEAP_PAGES, heap_pages, &note));

    Pagein__SavedState__Heap table = PAGEIN__SAVED_STATE__HEAP__INIT;
    begin_table(saver, process->space, PG_SAVED_OF(HEAP, heap, &table), &table.base);
    const PgHeapPage *page;
    for (uint64_t index = 0;
         heap->pages && (page = pg_table_peek_next(heap->pages, &index, UINT64_MAX)); index++)
        add_plain_entry(saver, &(PgSavedRow){{
                                   [PG_SAVED_LENGTH] = 1,
                                   [PG_SAVED_INDEX] = index,
                                   [PG_SAVED_LIVE_BYTES] = page->live_bytes_plus_1,
                                   [PG_SAVED_ALLOCATOR] = pg_kept_maker(makers, page->maker),
                               }});
    end_table(saver);
}

void pg_saver_usages(PgSaver *saver, const PgProcess *process)
{
    Pagein__SavedState__Usages table = PAGEIN__SAVED_STATE__USAGES__INIT;
    begin_table(saver, process->space, PG_SAVED_OF(USAGES, usages, &table), &table.base);
    const PgTable *blocks = process->usages.blocks;
    for (uint64_t block = 0; blocks && pg_table_peek_next(blocks, &block, UINT64_MAX); block++) {
        for (uint64_t n = 0; n < PG_SAMPLE_BLOCK_PAGES; n++) {
            uint64_t index = block * PG_SAMPLE_BLOCK_PAGES + n;
            PgPageUsage page = pg_usages_page(&process->usages, index);
            if (page.usage)
                add_plain_entry(saver, &(PgSavedRow){{
                                           [PG_SAVED_LENGTH] = 1,
                                           [PG_SAVED_INDEX] = index,
                                           [PG_SAVED_USAGE] = page.usage,
                                           [PG_SAVED_SAMPLED_MS] = page.sampled_ms,
                                           [PG_SAVED_IDLE_SINCE_MS] = page.idle_since_ms,
                                           [PG_SAVED_IS_DOUBTFUL] = page.is_doubtful,
                                       }});
        }
    }
    end_table(saver);
}

void pg_saver_makers(PgSaver *saver, const PgKeptMakers *makers)
{
    Pagein__SavedState__Makers table = PAGEIN__SAVED_STATE__MAKERS__INIT;
    begin_table(saver, 0, PG_SAVED_OF(MAKERS, makers, &table), &table.base);
    for (guint i = 0; i < makers->list->len; i++) {
        const PgMaker *maker = &g_array_index(makers->list, PgMaker, i);
        make_room(saver, 1);
        saver->rows[saver->row_count++] = (PgSavedRow){{
            [PG_SAVED_SPACE] = maker->space,
            [PG_SAVED_STACK] = maker->stack,
            [PG_SAVED_IP] = maker->ip,
            [PG_SAVED_MAPPING_COUNT] = maker->mapping_count,
        }};
    }
    end_table(saver);
}

static void add_cell(PgSaver *saver, uint64_t index, const PgCell *cell, const PgTable *uses)
{
    const uint32_t *used_ms = uses ? pg_table_peek(uses, index) : NULL;
    PgSavedRow row = {{
        [PG_SAVED_LENGTH] = 1,
        [PG_SAVED_INDEX] = index,
        [PG_SAVED_FILE] = cell->file,
        [PG_SAVED_FILE_PAGE] = cell->file_page,
        [PG_SAVED_FAULT_COUNT] = cell->fault_count,
        [PG_SAVED_CHARGE] = cell->billing,
        [PG_SAVED_USED_MS] = used_ms ? *used_ms : 0,
    }};
    uint64_t length;
    PgSavedRow next = run_so_far(saver, &length);
    next.at[PG_SAVED_FILE_PAGE] += next.at[PG_SAVED_FILE] ? length : 0;
    add_entry(saver, &row, &next);
}

static void save_cells(PgSaver *saver, const PgCells *cells, const PgTable *uses)
{
    if (!cells->table)
        return;
    uint64_t index = 0;
    size_t count;
    for (const PgCell *entries; (entries = next_entries(cells->table, &index, &count));
         index += count) {
        make_room(saver, PG_TABLE_CHUNK_ENTRIES);
        for (size_t i = 0; i < count; i++)
            if (entries[i].used)
                add_cell(saver, index + i, &entries[i], uses);
    }
    write_rows(saver);
}

void pg_saver_memory(PgSaver *saver, const PgMemory *memory)
{
    Pagein__SavedState__Cells table = PAGEIN__SAVED_STATE__CELLS__INIT;
    begin_table(saver, 0, PG_SAVED_OF(FRAMES, frames, &table), &table.base);
    save_cells(saver, &memory->frames, memory->uses);
    begin_table(saver, 0, PG_SAVED_OF(SLOTS, slots, &table), &table.base);
    for (; table.swap_device < PG_MAX_SWAP_DEVICES; table.swap_device++)
        save_cells(saver, &memory->swap[table.swap_device], NULL);
    end_table(saver);
}
