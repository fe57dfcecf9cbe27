/* Says where the run falls short of following a heap. Each obstacle completes "..., since ". */
#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "lib/recording/bytes.h"
#include "preload/common/obstacle.h"
#include "probe/heap/state.h"

#define NOTABLE_DELAY_NS UINT64_C(5000000000)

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

static gboolean is_awaited(const ProbeProcess *process)
{
    return process->heap && process->heap->phase == PROBE_HEAP_AWAITED && !process->is_in_exec;
}

static gboolean has_lost(const ProbeProcesses *processes)
{
    return processes->output.lost_count || processes->output.uncounted_loss_count;
}

void probe_heap_see_program(ProbeProcesses *processes, ProbeProcess *process)
{
    const PgFile *program = process->layout.program;
    if (!is_awaited(process) || !program)
        return;
    /* What it says of rights holds for the probe's own, and not for the process's. */
    Obstacle obstacle = obstacle_of(program->path, false);
    if (obstacle == OBSTACLE_STATIC)
        probe_heap_leave(processes, process, "it is statically linked");
    else if (obstacle == OBSTACLE_MUSL)
        probe_heap_leave(processes, process, "it uses musl and not glibc");
    else if (process->word_bits == 32)
        probe_heap_leave(processes, process, "it is a 32-bit program");
}

void probe_heap_stop_waiting(ProbeProcesses *processes, ProbeProcess *process)
{
    if (!is_awaited(process))
        return;
    if (process->heap->has_library) {
        if (has_lost(processes))
            probe_heap_leave(processes, process, "the probe lost events as it started");
        return;
    }
    /* The kernel ends a command's perf events, which tell of mappings, at a set-user-id program. */
    probe_heap_leave(processes, process,
                     process->layout.program
                         ? "it was started without pagein's LD_PRELOAD, or cannot read that library"
                         : "it is set-user-id or has file capabilities, so it takes no library");
}

void probe_heap_check_delay(ProbeProcesses *processes, ProbeProcess *process)
{
    uint64_t *due_ns = &process->heap->due_ns;
    if (processes->output.time_ns < *due_ns + NOTABLE_DELAY_NS)
        return;
    g_autofree char *cause = g_strdup_printf(
        "the probe was held up, so what the run says of the heap of process %d is out of date",
        process->pid);
    probe_output_counted_loss(&processes->output, 0, cause, *due_ns);
    *due_ns = processes->output.time_ns;
}
