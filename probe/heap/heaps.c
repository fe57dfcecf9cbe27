#include <unistd.h>

#include "lib/recording/bytes.h"
#include "probe/heap/state.h"

#define OWN_NAME "[pagein heap]"
/* The tables grow by little and often, so their mapping is described in steps of this size. */
#define OWN_STEP_BYTES (UINT64_C(16) << 20)

static gboolean is_followed(const ProbeProcess *process)
{
    return process->heap && process->heap->phase == PROBE_HEAP_FOLLOWED;
}

void probe_heap_begin(const ProbeProcesses *processes, ProbeProcess *process)
{
    if (!processes->follows_heaps)
        return;
    uint64_t time_ns = processes->output.time_ns;
    process->heap = g_new(ProbeHeap, 1);
    *process->heap = (ProbeHeap){.memory_fd = -1, .start_ns = time_ns, .due_ns = time_ns};
}

void probe_heap_inherit(const ProbeProcesses *processes, ProbeProcess *child,
                        const ProbeProcess *parent, gboolean has_own_memory)
{
    const ProbeHeap *old = parent->heap;
    if (!old)
        return;
    probe_heap_begin(processes, child);
    child->heap_code_start = parent->heap_code_start;
    child->heap_code_end = parent->heap_code_end;
    ProbeHeap *heap = child->heap;
    heap->phase = has_own_memory ? old->phase : PROBE_HEAP_LEFT;
    heap->has_library = old->has_library;
    if (heap->phase != PROBE_HEAP_FOLLOWED)
        return;
    heap->nonce = old->nonce;
    heap->own_bytes = old->own_bytes;
    heap->sites = probe_sites_copy(old->sites);
    heap->owned = pg_address_space_new(FALSE);
    pg_address_space_copy(heap->owned, 0, old->owned, 0, UINT64_MAX);
}

void probe_heap_end(ProbeProcesses *processes, ProbeProcess *process, gboolean was_cut_off)
{
    /* A signal may have come before the loader got to the library. */
    if (process->heap && !was_cut_off)
        probe_heap_stop_waiting(processes, process);
    else if (is_followed(process))
        probe_heap_check_delay(processes, process);
}

void probe_heap_free(ProbeHeap *heap)
{
    if (!heap)
        return;
    if (heap->memory_fd >= 0)
        close(heap->memory_fd);
    g_clear_pointer(&heap->sites, probe_sites_free);
    g_clear_pointer(&heap->owned, pg_address_space_free);
    g_clear_pointer(&heap->unmapped, pg_address_space_free);
    g_free(heap);
}

static void take_state(ProbeProcesses *processes, ProbeProcess *process, const HeapState *state)
{
    ProbeHeap *heap = process->heap;
    g_autofree char *name = g_strndup(state->name, sizeof state->name);
    process->heap_code_start = state->code_start;
    process->heap_code_end = state->code_end;
    if (state->status == HEAP_NO_SITES) {
        g_autofree char *cause = g_strdup_printf(
            "process %d allocates from more stacks than --heap can tell apart, so some of its "
            "blocks have none",
            process->pid);
        probe_output_loss(&processes->output, cause);
    } else if (state->status != HEAP_FOLLOWED) {
        probe_heap_leave_for(processes, process, state->status, name);
    } else if (!heap->sites) {
        heap->phase = PROBE_HEAP_FOLLOWED;
        heap->nonce = state->nonce;
        heap->due_ns = processes->output.time_ns;
        heap->read_epoch = HEAP_EPOCH_STEP;
        heap->sites = probe_sites_new();
        heap->owned = pg_address_space_new(FALSE);
        Pagein__HeapPages note = PAGEIN__HEAP_PAGES__INIT;
        note.allocator = pg_bytes_of(name);
        pg_write_note(&processes->output.notes, process->space,
                      PG_NOTE_OF(HEAP_PAGES, heap_pages, &note));
    }
}

void probe_heap_receive(ProbeProcesses *processes, ProbeProcess *process, HeapMessageKind kind,
                        uint64_t a, uint64_t b, const void *payload)
{
    ProbeHeap *heap = process->heap;
    if (heap && kind == HEAP_MESSAGE_STATE && b == sizeof(HeapState)) {
        take_state(processes, process, payload);
    } else if (is_followed(process) && kind == HEAP_MESSAGE_MAPPED) {
        pg_address_space_map(heap->owned, &(PgMapping){.start = a, .size_bytes = b});
    } else if (is_followed(process) && kind == HEAP_MESSAGE_ROWS) {
        heap->has_sent_rows = TRUE;
        probe_heap_check_delay(processes, process);
        probe_heap_note_rows(processes, process, payload, b / sizeof(HeapRow), NULL);
    }
}

void probe_heap_see_site(ProbeProcess *process, uint64_t site, gboolean tells_lines,
                         const PgStack *stack)
{
    if (!is_followed(process) || !stack || !stack->depth || !site || site >= HEAP_SITE_LIMIT)
        return;
    PgStack known = *stack;
    known.script_count = tells_lines ? known.script_count : 0;
    probe_sites_see(process->heap->sites, site, &known);
}

void probe_heap_see_area(ProbeProcesses *processes, ProbeProcess *process, PgProcArea *area)
{
    if (process->heap && g_str_has_suffix(area->name, "/" HEAP_LIBRARY))
        process->heap->has_library = TRUE;
    /* The loader maps the preloaded libraries first. */
    if (process->heap && !process->heap->has_library && !process->is_being_adopted &&
        g_str_has_suffix(area->name, "/libc.so.6"))
        probe_heap_stop_waiting(processes, process);
    if (!probe_heap_is_own(process, area->start))
        return;
    area->name = OWN_NAME;
    area->start &= -OWN_STEP_BYTES;
    area->end = (area->end + OWN_STEP_BYTES - 1) & -OWN_STEP_BYTES;
}

void probe_heap_see_unmap(const ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                          uint64_t size_bytes)
{
    if (!is_followed(process))
        return;
    ProbeHeap *heap = process->heap;
    pg_address_space_unmap(heap->owned, start, size_bytes);
    if (heap->unmapped && processes->output.time_ns >= heap->read_ns)
        pg_address_space_map(heap->unmapped,
                             &(PgMapping){.start = start, .size_bytes = size_bytes});
}

void probe_heap_see_remap(ProbeProcess *process, uint64_t start, uint64_t new_start,
                          uint64_t new_size_bytes)
{
    if (is_followed(process) && pg_address_space_find(process->heap->owned, start))
        pg_address_space_map(process->heap->owned,
                             &(PgMapping){.start = new_start, .size_bytes = new_size_bytes});
}

void probe_heap_count_own_page(ProbeProcess *process)
{
    if (process->heap)
        process->heap->own_bytes += HEAP_PAGE_BYTES;
}
