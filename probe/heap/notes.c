/*
 * Turns rows into notes. The tables know nothing of mappings, so a row may tell of a page that the
 * allocator has since unmapped, and that is now something else's. Such pages are left out here.
 */
#include <string.h>

#include "lib/recording/bounds.h"
#include "probe/heap/state.h"
#include "probe/track/mappings.h"

#define NOTE_ROWS 512
#define KNOWN_SITES 127

/* All the stacks of a note fit the window of stacks at once. */
G_STATIC_ASSERT(NOTE_ROWS *PG_MAX_STACK_DEPTH *(sizeof(uint64_t) + sizeof(PgScriptFrame)) <
                PG_STACK_WINDOW_BYTES / 2);

typedef struct {
    ProbeProcesses *processes;
    ProbeProcess *process;
    size_t count;
    uint64_t end; /* This is the address after the last row. */
    uint32_t sites[NOTE_ROWS];
    uint64_t gaps[NOTE_ROWS];
    uint64_t lengths[NOTE_ROWS];
    uint64_t live_bytes_plus_1[NOTE_ROWS];
    uint64_t stacks[NOTE_ROWS];
} Draft;

/* Gives each row its stack's id, and returns whether any row had another before. */
static gboolean name_stacks(Draft *draft)
{
    struct {
        uint32_t site;
        uint32_t id;
    } known[KNOWN_SITES] = {0};
    gboolean has_changed = FALSE;
    for (size_t i = 0; i < draft->count; i++) {
        uint32_t site = draft->sites[i];
        __typeof__(*known) *entry = &known[site % KNOWN_SITES];
        if (entry->site != site) {
            ProbeSiteStack room;
            const PgStack *stack = probe_sites_stack(draft->process->heap->sites, site, &room);
            entry->site = site;
            entry->id = stack ? pg_stack_ids_get(draft->processes->stacks, stack) : 0;
        }
        has_changed |= entry->id != draft->stacks[i];
        draft->stacks[i] = entry->id;
    }
    return has_changed;
}

static void flush(Draft *draft)
{
    ProbeHeap *heap = draft->process->heap;
    if (!draft->count && heap->own_bytes == heap->noted_own_bytes)
        return;
    /* A later row's new stack may push an earlier row's out of the window. */
    memset(draft->stacks, 0, draft->count * sizeof *draft->stacks);
    while (name_stacks(draft))
        continue;
    Pagein__HeapPages note = PAGEIN__HEAP_PAGES__INIT;
    note.n_gaps = note.n_lengths = note.n_live_bytes_plus_1 = note.n_stacks = draft->count;
    note.gaps = draft->gaps;
    note.lengths = draft->lengths;
    note.live_bytes_plus_1 = draft->live_bytes_plus_1;
    note.stacks = draft->stacks;
    note.own_bytes = heap->own_bytes == heap->noted_own_bytes ? 0 : heap->own_bytes;
    heap->noted_own_bytes = heap->own_bytes;
    pg_write_note(&draft->processes->output.notes, draft->process->space,
                  PG_NOTE_OF(HEAP_PAGES, heap_pages, &note));
    draft->count = draft->end = 0;
}

static void add(Draft *draft, uint64_t start, uint64_t end, const HeapRow *row)
{
    if (draft->count == NOTE_ROWS || start < draft->end)
        flush(draft);
    size_t i = draft->count++;
    draft->gaps[i] = (start - draft->end) / HEAP_PAGE_BYTES;
    draft->lengths[i] = (end - start) / HEAP_PAGE_BYTES;
    draft->live_bytes_plus_1[i] = row->live_bytes + 1;
    draft->sites[i] = row->site;
    draft->end = end;
}

/* Returns the range that holds `start`, or NULL. It lowers `*end` to where that answer changes. */
static const PgRegion *look_up(const PgAddressSpace *ranges, uint64_t start, uint64_t *end)
{
    const PgRegion *region = ranges ? pg_address_space_next(ranges, start) : NULL;
    if (!region)
        return NULL;
    *end = MIN(*end, region->start <= start ? region->end : region->start);
    return region->start <= start ? region : NULL;
}

static gboolean is_sane(const HeapRow *row)
{
    return row->address % HEAP_PAGE_BYTES == 0 && row->page_count <= HEAP_SPAN_PAGES &&
           row->live_bytes <= HEAP_PAGE_BYTES;
}

/*
 * Goes through the parts of a row that are still mapped. Without `draft`, it only learns from a
 * live block that the block's whole mapping is the allocator's.
 */
static void go_through(ProbeProcess *process, const HeapRow *row, const PgAddressSpace *stale,
                       Draft *draft)
{
    PgAddressSpace *owned = process->heap->owned;
    uint64_t row_end = row->address + row->page_count * HEAP_PAGE_BYTES;
    for (uint64_t start = row->address, end; start < row_end; start = end) {
        end = row_end;
        const PgRegion *region = look_up(process->mappings, start, &end);
        if (!region || look_up(stale, start, &end))
            continue;
        gboolean is_owned = region->mapping->kind == PG_MAPPING_HEAP || look_up(owned, start, &end);
        if (!is_owned && row->live_bytes)
            pg_address_space_map(owned, &(PgMapping){.start = region->start,
                                                     .size_bytes = region->end - region->start});
        if (draft && (is_owned || row->live_bytes))
            add(draft, start, end, row);
    }
}

void probe_heap_note_rows(ProbeProcesses *processes, ProbeProcess *process, const HeapRow *rows,
                          size_t count, const PgAddressSpace *stale)
{
    Draft draft;
    draft.processes = processes;
    draft.process = process;
    draft.count = draft.end = 0;
    for (size_t i = 0; i < count; i++)
        if (is_sane(&rows[i]) && rows[i].live_bytes)
            go_through(process, &rows[i], stale, NULL);
    for (size_t i = 0; i < count; i++)
        if (is_sane(&rows[i]))
            go_through(process, &rows[i], stale, &draft);
    flush(&draft);
}
