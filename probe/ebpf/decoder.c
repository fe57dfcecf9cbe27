#include "probe/ebpf/decoder.h"

#include <string.h>

#include "probe/ebpf/causes.h"
#include "probe/ebpf/file_keys.h"
#include "probe/ebpf/populating.h"
#include "probe/heap/heaps.h"
#include "probe/light/counts.h"
#include "probe/light/waits.h"
#include "probe/track/events.h"
#include "probe/track/file_steps.h"
#include "probe/track/mappings.h"
#include "probe/track/mark_switches.h"
#include "probe/track/title.h"

#define PAGE_BYTES (UINT64_C(1) << PROBE_PAGE_SHIFT)
#define SLOT_MASK ((UINT64_C(1) << PROBE_SWAP_SHIFT) - 1)

/* Reclaim writes a page right after it has unmapped it, so few need to be remembered. */
#define SHARED_UNMAPS 256
#define SHARED_UNMAP_LIFETIME_NS UINT64_C(1000000000)

G_STATIC_ASSERT((int)PROBE_REASON_MADVISE == PAGEIN__REASON__REASON_MADVISE);
G_STATIC_ASSERT(PROBE_TITLE_RECORD_BYTES == PROBE_TITLE_BYTES);

struct ProbeDecoder {
    ProbeRequest request;
    ProbeProcesses *processes;
    ProbePressure *pressure;
    const ProbeRings *rings;
    ProbeCounter *counter; /* It is NULL unless the run is light. */
    GQueue *newcomers;
    ProbeFileNames names;
    ProbePages shared_unmaps[SHARED_UNMAPS];
    size_t shared_unmap_count;
    ProbeRange forgotten; /* the latest PROBE_FORGET, if no page can have come since */
    /*
     * Each value has a bit for each of 64 slots, and its key is `swap` / 64. The table is NULL if
     * all slots are wanted.
     */
    GHashTable *known_slots;
};

ProbeDecoder *probe_decoder_new(const ProbeRequest *request, ProbeProcesses *processes,
                                ProbePressure *pressure, const ProbeRings *rings,
                                ProbeCounter *counter, GQueue *newcomers)
{
    ProbeDecoder *decoder = g_new0(ProbeDecoder, 1);
    decoder->pressure = pressure;
    decoder->rings = rings;
    decoder->counter = counter;
    decoder->newcomers = newcomers;
    decoder->request = *request;
    decoder->processes = processes;
    if (request->target != PROBE_TARGET_MACHINE)
        decoder->known_slots = g_hash_table_new(NULL, NULL);
    return decoder;
}

void probe_decoder_free(ProbeDecoder *decoder)
{
    probe_file_names_clear(&decoder->names);
    g_clear_pointer(&decoder->known_slots, g_hash_table_unref);
    g_free(decoder);
}

/* ---- Pages ---- */

void probe_set_swap(PgEvent *event, uint64_t swap)
{
    event->swap_device = swap >> PROBE_SWAP_SHIFT;
    event->swap_slot = swap & SLOT_MASK;
}

/* Returns whether the slot was known before. */
static gboolean set_slot_known(ProbeDecoder *decoder, uint64_t swap, gboolean known)
{
    if (!decoder->known_slots)
        return TRUE;
    void *key = GSIZE_TO_POINTER(swap / 64);
    uint64_t bit = UINT64_C(1) << swap % 64;
    uint64_t bits = GPOINTER_TO_SIZE(g_hash_table_lookup(decoder->known_slots, key));
    if (known != ((bits & bit) != 0))
        g_hash_table_insert(decoder->known_slots, key, GSIZE_TO_POINTER(bits ^ bit));
    return (bits & bit) != 0;
}

Pagein__Access probe_access_of(uint32_t flags)
{
    gboolean by_kernel = flags & PROBE_FAULT_KERNEL;
    if (flags & PROBE_FAULT_WRITE)
        return by_kernel ? PG_ACCESS(KERNEL_WRITE) : PG_ACCESS(WRITE);
    if (flags & PROBE_FAULT_READ)
        return by_kernel ? PG_ACCESS(KERNEL_READ) : PG_ACCESS(READ);
    return flags & PROBE_FAULT_EXEC ? PG_ACCESS(EXEC) : PG_ACCESS(UNKNOWN);
}

static void read_fault(ProbeDecoder *decoder, ProbeProcess *process, const ProbeFault *fault)
{
    ProbeProcesses *processes = decoder->processes;
    if (probe_heap_is_own(process, fault->address)) {
        if (fault->flags & PROBE_FAULT_WRITE && fault->before != PROBE_WAS_READ_ONLY &&
            fault->before != PROBE_WAS_SWAPPED && fault->before != PROBE_WAS_USABLE)
            probe_heap_count_own_page(process);
        return;
    }
    /* Until exec returns, the registers are those of the program before. */
    PgEvent event = {.access = probe_access_of(fault->flags),
                     .tid = fault->head.tid,
                     .address = fault->address,
                     .ip = process->is_in_exec ? 0 : fault->ip,
                     .frame = fault->frame,
                     .latency_ns = fault->latency_ns};
    const PgMapping *mapping = probe_mappings_at(processes, process, event.address);
    /*
     * In a private mapping, a write gets a copy of the file's page, and a page that was there
     * before is a copy too. Neither belongs to the file.
     */
    if (mapping && (mapping->shared ||
                    (!(fault->flags & PROBE_FAULT_WRITE) && fault->before == PROBE_WAS_EMPTY)))
        probe_events_set_file(processes, mapping, &event);
    event.cause = probe_cause_of(fault, mapping, decoder->request.mode);
    /* The window of an anonymous page shows what other threads have mapped meanwhile. */
    if (event.cause != PG_CAUSE(ZERO) && event.cause != PG_CAUSE(SPURIOUS))
        event.neighbour_pages = fault->neighbour_pages;
    probe_events_set_code(processes, process, &event,
                          (ProbeStackTicket){fault->head.time_ns, fault->stack_key, 0, NULL});
    probe_events_send(processes, process,
                      fault->flags & PROBE_FAULT_MAJOR ? PG_KIND(MAJOR) : PG_KIND(MINOR), event, 1);
    if (fault->swap && fault->frame) {
        probe_set_swap(&event, fault->swap);
        event.latency_ns = event.neighbour_pages = event.cause = 0;
        probe_events_send(processes, process, PG_KIND(SWAP_IN), event, 1);
    }
}

static void read_window(ProbeDecoder *decoder, ProbeProcess *process, const ProbeWindow *window)
{
    ProbeRun run = {.processes = decoder->processes, .process = process};
    for (int i = 0; i < PROBE_WINDOW_PAGES; i++) {
        if (!(window->mapped >> i & 1))
            continue;
        PgEvent page = {.address = window->address + i * PAGE_BYTES,
                        .frame = probe_entry_frame(window->entries[i])};
        probe_events_set_file(decoder->processes,
                              probe_mappings_at(decoder->processes, process, page.address), &page);
        probe_run_add(&run, PG_KIND(MAP), &page);
    }
    probe_run_flush(&run);
}

/* Shared memory gets its slot only when it is written, after it has left every page table. */
static void swap_out_shared(ProbeDecoder *decoder, const ProbePages *write)
{
    for (size_t i = 0; i < SHARED_UNMAPS; i++) {
        ProbePages *unmap = &decoder->shared_unmaps[i];
        if (!unmap->count || unmap->frame - write->frame >= write->count)
            continue;
        PgEvent event = {.reason = unmap->reason, .address = unmap->address, .frame = unmap->frame};
        probe_set_swap(&event, write->swap + unmap->frame - write->frame);
        ProbeProcess *process = probe_processes_find(decoder->processes, (pid_t)unmap->head.pid);
        if (process && write->head.time_ns - unmap->head.time_ns < SHARED_UNMAP_LIFETIME_NS)
            probe_events_send(decoder->processes, process, PG_KIND(SWAP_OUT), event, unmap->count);
        unmap->count = 0;
    }
}

static void read_pages(ProbeDecoder *decoder, ProbeProcess *process, const ProbePages *pages)
{
    static const Pagein__Kind kinds[] = {
        [PROBE_MAP] = PG_KIND(MAP),
        [PROBE_UNMAP] = PG_KIND(UNMAP),
        [PROBE_SWAP_OUT] = PG_KIND(SWAP_OUT),
        [PROBE_CACHE_ADD] = PG_KIND(CACHE_ADD),
        [PROBE_CACHE_REMOVE] = PG_KIND(CACHE_REMOVE),
        [PROBE_SWAP_WRITE] = PG_KIND(SWAP_WRITE),
        [PROBE_SWAP_READ] = PG_KIND(SWAP_READ),
        [PROBE_MIGRATE] = PG_KIND(MIGRATE),
        [PROBE_FRAME_FREE] = PG_KIND(FRAME_FREE),
        [PROBE_SLOT_FREE] = PG_KIND(SLOT_FREE),
    };
    ProbeRecordType type = pages->head.type;
    if (type <= PROBE_SWAP_OUT && !process)
        return;
    gboolean was_known = FALSE;
    for (uint32_t i = 0; pages->swap && i < pages->count; i++)
        was_known |= set_slot_known(decoder, pages->swap + i, type != PROBE_SLOT_FREE);
    if (type == PROBE_SLOT_FREE && !was_known)
        return;
    if (pages->shared_memory && type == PROBE_UNMAP)
        decoder->shared_unmaps[decoder->shared_unmap_count++ % SHARED_UNMAPS] = *pages;
    if (pages->shared_memory && type == PROBE_SWAP_WRITE)
        swap_out_shared(decoder, pages);

    if (pages->reason)
        probe_pressure_see_eviction(decoder->pressure, process, pages->reason);
    PgEvent event = {.access = pages->is_written ? PG_ACCESS(WRITE) : PG_ACCESS(UNKNOWN),
                     .reason = pages->reason,
                     .tid = pages->head.tid,
                     .address = pages->address,
                     .frame = pages->frame,
                     .old_frame = pages->old_frame};
    probe_set_swap(&event, pages->swap);
    if (pages->file.inode) {
        event.file = probe_file_id_of(decoder->processes->files, pages->file, pages->file_page);
        event.file_page = pages->file_page;
    } else if (type == PROBE_MAP || type == PROBE_UNMAP) {
        /* A large folio in a private mapping of a file is never a copy. */
        const PgRegion *region = pg_address_space_find(process->mappings, pages->address);
        probe_events_set_file(decoder->processes, region ? region->mapping : NULL, &event);
    }
    probe_events_send(decoder->processes, process, kinds[type], event, pages->count);
}

/* ---- Names, processes and mappings ---- */

static void read_neighbour(ProbeDecoder *decoder, const ProbeNeighbour *neighbour)
{
    g_autofree char *cgroup = probe_path_join(&neighbour->cgroup);
    /* A sample stands for many pages, so it would overstate a file that is smaller than those. */
    gboolean stands_for_file =
        !neighbour->is_dropped && neighbour->file.size_bytes >= neighbour->page_count * PAGE_BYTES;
    probe_pressure_read_neighbour(
        decoder->pressure, neighbour, cgroup,
        stands_for_file
            ? probe_file_names_read(&decoder->names, decoder->processes->files, &neighbour->file)
            : 0);
}

static void read_kill(ProbeDecoder *decoder, const ProbeProcess *process, const ProbeKill *kill)
{
    g_autofree char *cgroup = kill->by_cgroup ? probe_path_join(&kill->cgroup) : NULL;
    probe_pressure_read_kill(decoder->pressure, process, kill, cgroup);
}

/*
 * The kernel takes a command's perf events away when it runs a set-user-id program. A full ring
 * gives the same silence, so after a loss only the count of unseen faults tells of such a program.
 */
static void report_set_user_id(ProbeDecoder *decoder, const ProbeTask *task)
{
    if (!probe_rings_are_inherited(&decoder->request) ||
        decoder->request.mode != PROBE_MODE_TRACEPOINTS || probe_rings_have_dropped(decoder->rings))
        return;
    g_autofree char *cause = g_strdup_printf(
        "process %u runs under a program that is set-user-id or has file capabilities, where only "
        "--mode fentry, --all, --pid and --cgroup see faults",
        task->head.pid);
    probe_output_loss(&decoder->processes->output, cause);
}

static void read_exec(ProbeDecoder *decoder, const ProbeTask *task, const char *cgroup)
{
    ProbeProcesses *processes = decoder->processes;
    pid_t pid = (pid_t)task->head.pid;
    GStrv command = pg_split_words(task->arguments, task->argument_bytes);
    ProbeProcess *process = probe_processes_find(processes, pid);
    if (!process || !process->is_in_exec)
        process = probe_processes_exec(processes, pid, g_strdupv(command));
    /* While a process has its perf events, they report the program before this record comes. */
    if (!process->layout.program)
        report_set_user_id(decoder, task);
    g_free(process->seen_arguments);
    process->seen_arguments = command[0] ? probe_title_digest(command) : NULL;
    /* The command that the probe started is already known in full, and as it was typed. */
    if (!command[0] || (decoder->request.target == PROBE_TARGET_COMMAND && process->space == 1))
        g_clear_pointer(&command, g_strfreev);
    process->is_in_exec = FALSE;
    process->word_bits = task->is_32_bit ? 32 : 64;
    probe_processes_update(processes, process, command, cgroup);
    probe_heap_see_program(processes, process);
}

static void read_task(ProbeDecoder *decoder, const ProbeTask *task)
{
    ProbeProcesses *processes = decoder->processes;
    pid_t pid = (pid_t)task->head.pid;
    g_autofree char *cgroup = probe_path_join(&task->cgroup);
    if (task->head.type == PROBE_EXEC) {
        read_exec(decoder, task, cgroup);
        return;
    }
    gboolean is_fork = task->head.type == PROBE_FORK;
    pid_t known_pid = is_fork ? (pid_t)task->parent_pid : pid;
    ProbeProcess *process = probe_processes_find(processes, known_pid);
    if (!process && task->followed) {
        g_queue_push_tail(decoder->newcomers, GINT_TO_POINTER(pid));
        /* The snapshot has not reached the parent yet, or else it is outside the cgroup. */
        if (decoder->request.target != PROBE_TARGET_CGROUP)
            process = probe_processes_adopt(processes, known_pid);
        else
            probe_processes_adopt(processes, pid);
    }
    if (process && is_fork) {
        ProbeProcess *child =
            probe_processes_fork(processes, pid, process, cgroup, !task->shares_memory);
        child->size = (ProbeSize){TRUE, .anonymous_pages = task->anonymous_pages};
        pg_threads_rename(child->threads, pid, pg_threads_name(process->threads, task->head.tid));
    } else if (process) {
        probe_processes_update(processes, process, NULL, cgroup);
        if (!task->followed) {
            probe_mark_switches_release(process);
            probe_processes_end(processes, process, -1);
        }
    }
}

/* A title may be longer than the arguments were, and then ends at its first zero byte. */
static void read_title(ProbeProcesses *processes, ProbeProcess *process, const ProbeTitle *title)
{
    size_t size_bytes = MIN(title->argument_bytes, sizeof title->text);
    if (size_bytes && title->text[size_bytes - 1])
        size_bytes += strnlen(title->text + size_bytes, sizeof title->text - size_bytes);
    if (!process->is_in_exec)
        probe_processes_see_arguments(processes, process, pg_split_words(title->text, size_bytes));
}

static void read_range(ProbeProcesses *processes, ProbeProcess *process, const ProbeRange *range)
{
    if (range->head.type == PROBE_REPLACE)
        probe_fork_rules_drop(&process->fork_rules, range->start, range->size_bytes);
    if (range->head.type == PROBE_MUNMAP)
        probe_mappings_unmap(processes, process, range->start, range->size_bytes);
    else if (range->head.type == PROBE_FORGET || range->head.type == PROBE_REPLACE)
        probe_mappings_forget(processes, process, range->start, range->size_bytes);
    else if (range->head.type == PROBE_FORK_ADVICE)
        probe_fork_rules_advise(&process->fork_rules, range->start, range->size_bytes,
                                (int)range->advice);
    else if (range->head.type == PROBE_DETACH)
        probe_mappings_detach(processes, process, range->start);
    else if (range->head.type == PROBE_MREMAP)
        probe_mappings_remap(processes, process, range->start, range->size_bytes, range->new_start,
                             range->new_size_bytes, range->keeps_old);
    else
        probe_mappings_set_break(processes, process, range->new_start);
}

static void read_heap_message(ProbeProcesses *processes, ProbeProcess *process,
                              const ProbeHeapMessage *message)
{
    ProbeStackTicket ticket = {message->head.time_ns, message->stack_key, 0, NULL};
    if (message->kind == HEAP_MESSAGE_SITE)
        probe_heap_see_site(
            process, message->a, message->b,
            probe_unwinder_callers(processes->unwinder, process, message->head.tid, ticket));
    else
        probe_heap_receive(processes, process, message->kind, message->a, message->b,
                           message->payload);
}

static void read_exit(ProbeDecoder *decoder, ProbeProcess *process, const ProbeExit *exit)
{
    if (decoder->counter)
        probe_counter_see_exit(decoder->counter, process);
    probe_processes_end(decoder->processes, process, (int)exit->wait_status);
}

/* Without fentry, one call of madvise() may send its range several times. */
static gboolean is_repeat(ProbeDecoder *decoder, const ProbeHead *record)
{
    ProbeRange *last = &decoder->forgotten;
    if (record->type != PROBE_FORGET) {
        last->size_bytes = record->type == PROBE_POPULATE ? last->size_bytes : 0;
        return FALSE;
    }
    const ProbeRange *range = (const ProbeRange *)record;
    gboolean is_same = last->head.pid == record->pid && last->start == range->start &&
                       last->size_bytes == range->size_bytes;
    *last = *range;
    return is_same;
}

void probe_decoder_read(ProbeDecoder *decoder, const ProbeHead *record)
{
    if (is_repeat(decoder, record))
        return;
    ProbeProcesses *processes = decoder->processes;
    ProbeRecordType type = record->type;
    pid_t pid = (pid_t)record->pid;
    /* Only its own fault proves that a process which we do not know is alive. */
    ProbeProcess *process = type == PROBE_FAULT || type == PROBE_MAJOR
                                ? probe_processes_adopt(processes, pid)
                                : probe_processes_find(processes, pid);
    if (type >= PROBE_MAP && type <= PROBE_SLOT_FREE)
        read_pages(decoder, process, (const ProbePages *)record);
    else if (type >= PROBE_FORK && type <= PROBE_CGROUP_CHANGE)
        read_task(decoder, (const ProbeTask *)record);
    else if (type == PROBE_FILE)
        probe_file_names_read(&decoder->names, decoder->processes->files,
                              (const ProbeFileName *)record);
    else if (type == PROBE_NEIGHBOUR)
        read_neighbour(decoder, (const ProbeNeighbour *)record);
    else if (type == PROBE_COUNTS)
        probe_counter_read_counts(decoder->counter, (const ProbeCounts *)record);
    else if (type == PROBE_BUNDLE)
        probe_waits_read_bundle(processes, decoder->pressure, process, (const ProbeBundle *)record);
    else if (!process)
        return;
    else if (type == PROBE_MAJOR)
        probe_waits_read_major(processes, process, (const ProbeMajor *)record);
    else if (type == PROBE_STALL)
        probe_pressure_read_stall(decoder->pressure, process, (const ProbeStall *)record, 0);
    else if (type == PROBE_KILL)
        read_kill(decoder, process, (const ProbeKill *)record);
    else if (type == PROBE_FAULT)
        read_fault(decoder, process, (const ProbeFault *)record);
    else if (type == PROBE_FILE_STEP)
        probe_file_steps_read(processes, process, (const ProbeFileStep *)record);
    else if (type == PROBE_WINDOW)
        read_window(decoder, process, (const ProbeWindow *)record);
    else if (type == PROBE_TITLE)
        read_title(processes, process, (const ProbeTitle *)record);
    else if (type == PROBE_POPULATE)
        probe_populating_read_call(processes, process, (const ProbePopulate *)record);
    else if (type == PROBE_POPULATED)
        probe_populating_read_pages(processes, process, (const ProbePopulated *)record);
    else if (type == PROBE_HEAP_MESSAGE)
        read_heap_message(processes, process, (const ProbeHeapMessage *)record);
    else if (type == PROBE_EXIT)
        read_exit(decoder, process, (const ProbeExit *)record);
    else
        read_range(processes, process, (const ProbeRange *)record);
}
