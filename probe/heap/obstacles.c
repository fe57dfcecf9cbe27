/* Says why a process's allocations are not followed. Each obstacle completes "..., since ". */
#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "lib/recording/bytes.h"
#include "preload/common/obstacle.h"
#include "probe/heap/state.h"

void probe_heap_leave(ProbeProcesses *processes, ProbeProcess *process, const char *obstacle)
{
    process->heap->phase = PROBE_HEAP_LEFT;
    Pagein__HeapPages note = PAGEIN__HEAP_PAGES__INIT;
    note.obstacle = pg_bytes_of(obstacle);
    pg_write_note(&processes->output.notes, process->space,
                  PG_NOTE_OF(HEAP_PAGES, heap_pages, &note));
    if (processes->has_told_of_heap)
        return;
    processes->has_told_of_heap = TRUE;
    g_autofree char *name = pg_printable_basename(process->command[0] ?: "?");
    g_autofree char *cause = pg_printable(obstacle);
    pg_say("--heap cannot follow %s (%d), since %s. The pages of such a process are owned by the "
           "code that faults them in",
           name, process->pid, cause);
}

void probe_heap_leave_for(ProbeProcesses *processes, ProbeProcess *process, HeapStatus status,
                          const char *name)
{
    g_autofree char *calls = g_strdup_printf("it calls its allocator's own function %s()", name);
    probe_heap_leave(processes, process,
                     status == HEAP_BYPASSED
                         ? "it has a malloc() of its own, or one that is preloaded before pagein's"
                     : status == HEAP_OWN_CALLS ? calls
                                                : "it has no room left for the library's tables");
}

static const char *explain_absence(const ProbeProcess *process)
{
    /* The kernel ends a command's perf events, which tell of mappings, at such a program. */
    if (!process->layout.program)
        return "it is set-user-id or has file capabilities, so no library can be preloaded";
    Obstacle obstacle = obstacle_of(process->layout.program->path, false);
    return obstacle == OBSTACLE_STATIC ? "it is statically linked"
           : obstacle == OBSTACLE_MUSL ? "it uses musl and not glibc"
           : process->word_bits == 32  ? "it is a 32-bit program"
           : obstacle                  ? "it changes its rights, so no library can be preloaded"
                      : "it was started without pagein's LD_PRELOAD, or cannot read that library";
}

void probe_heap_stop_waiting(ProbeProcesses *processes, ProbeProcess *process)
{
    const ProbeHeap *heap = process->heap;
    if (heap->phase == PROBE_HEAP_AWAITED && !process->is_in_exec &&
        (!heap->has_library || process->word_bits == 32))
        probe_heap_leave(processes, process, explain_absence(process));
}
