#include "probe/light/sizes.h"

#define SMALLEST_CHANGE_PAGES 16
#define CHANGES_FOR_EACH_SIZE 256
/* The kernel's counts move in steps of this many pages, or more. */
#define COUNT_STEP_PAGES 32

static gboolean differs(uint64_t told_pages, uint64_t pages)
{
    return (uint64_t)ABS((int64_t)(pages - told_pages)) >=
           MAX(SMALLEST_CHANGE_PAGES, pages / CHANGES_FOR_EACH_SIZE);
}

/* If munmap() made the size swing, the mappings changed about once for each swing. */
static Pagein__Release release_of(ProbeFaultMix mix, uint64_t swing_pages)
{
    if (mix.heap_count > mix.fresh_count / 2)
        return PAGEIN__RELEASE__RELEASE_BREAK;
    return mix.remap_count * MAX(swing_pages, COUNT_STEP_PAGES) >= mix.fresh_count / 2
               ? PAGEIN__RELEASE__RELEASE_UNMAP
               : PAGEIN__RELEASE__RELEASE_ADVICE;
}

/* Writes a note for a peak that has come and gone since the record before. */
static void tell_peak(ProbeProcesses *processes, ProbeProcess *process, const ProbeCounts *record)
{
    ProbeSize *told = &process->size;
    told->peak_pages = MAX(told->peak_pages, record->resident_pages);
    if (record->peak_pages < told->peak_pages || !differs(told->peak_pages, record->peak_pages))
        return;
    told->peak_pages = record->peak_pages;
    Pagein__Size note = PAGEIN__SIZE__INIT;
    note.resident_bytes = told->peak_pages << PROBE_PAGE_SHIFT;
    note.anonymous_bytes = told->anonymous_pages << PROBE_PAGE_SHIFT;
    told->resident_pages = told->peak_pages;
    pg_write_note(&processes->output.notes, process->space, PG_NOTE_OF(SIZE, size, &note));
}

void probe_size_read(ProbeProcesses *processes, ProbeProcess *process, const ProbeCounts *record,
                     ProbeFaultMix mix)
{
    ProbeSize *told = &process->size;
    if (!record->has_size || process->is_in_exec)
        return;
    uint64_t pages = record->anonymous_pages;
    uint64_t least_pages = MIN(record->least_pages, pages);
    uint64_t most_pages = MAX(record->most_pages, pages);
    if (!told->has_start)
        *told = (ProbeSize){TRUE, pages, .peak_pages = record->peak_pages};
    tell_peak(processes, process, record);
    int64_t grown_pages = (int64_t)(pages - told->anonymous_pages);
    /* A small buffer can come and go for ever without moving the kernel's counts. */
    gboolean has_released = record->least_pages != UINT64_MAX ||
                            (!grown_pages && mix.fresh_count > 8 * COUNT_STEP_PAGES);
    if (!has_released && !mix.ip && !differs(told->anonymous_pages, pages) &&
        !differs(told->resident_pages, record->resident_pages))
        return;
    Pagein__Size note = PAGEIN__SIZE__INIT;
    note.resident_bytes = record->resident_pages << PROBE_PAGE_SHIFT;
    note.anonymous_bytes = pages << PROBE_PAGE_SHIFT;
    note.grown_bytes = grown_pages * (1 << PROBE_PAGE_SHIFT);
    note.ip = mix.ip;
    note.stack = mix.stack;
    if (has_released) {
        note.dip_bytes = (pages - least_pages) << PROBE_PAGE_SHIFT;
        note.rise_bytes = (most_pages - pages) << PROBE_PAGE_SHIFT;
        note.release = release_of(mix, most_pages - least_pages);
    }
    *told = (ProbeSize){TRUE, pages, record->resident_pages, told->peak_pages};
    pg_write_note(&processes->output.notes, process->space, PG_NOTE_OF(SIZE, size, &note));
}
