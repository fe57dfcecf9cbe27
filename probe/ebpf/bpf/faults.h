/*
 * Page faults. The page tables are read before and after each, which shows the frame, the slot that
 * the page came from, and the other pages that the fault mapped.
 */
#pragma once

#include "probe/ebpf/bpf/causes.h"
#include "probe/ebpf/bpf/counters.h"
#include "probe/ebpf/bpf/stacks.h"
#include "probe/ebpf/bpf/titles.h"

enum {
    X86_PF_WRITE = 1 << 1,
    X86_PF_USER = 1 << 2,
    X86_PF_INSTR = 1 << 4,

    FAULT_FLAG_WRITE = 1 << 0,
    FAULT_FLAG_TRIED = 1 << 5,
    FAULT_FLAG_USER = 1 << 6,
    FAULT_FLAG_INSTRUCTION = 1 << 8,

    VM_FAULT_MAJOR = 0x4,
    VM_FAULT_RETRY = 0x400,
    VM_FAULT_ERROR = 0x873,

    FAULT_AROUND_PAGES = 16,
};

typedef struct {
    uint32_t thread; /* 0 between faults */
    uint32_t pid;
    uint64_t address;
    uint64_t start_ns;
    uint64_t pgd;
    uint64_t directory_place;
    uint64_t swap;
    uint64_t frame_before;
    uint64_t witness_frame;
    uint32_t window_before;
    uint16_t sleeps_before;
    uint8_t before;        /* ProbePageBefore */
    uint16_t count_before; /* the thread's count of faults when this one began */
    uint8_t flags;
    bool retrying;
    bool is_foreign; /* The thread faults in another process's memory, as a debugger does. */
} Fault;

THREAD_SLOT_MAP(faults, Fault);

/* Fault-around maps 16 pages, from a multiple of 16 or else from the start of the mapping. */
static __always_inline uint64_t window_start(uint64_t address)
{
    uint64_t page = address / PAGE_BYTES & -FAULT_AROUND_PAGES;
    if (page % TABLE_ENTRIES > TABLE_ENTRIES - PROBE_WINDOW_PAGES)
        page -= FAULT_AROUND_PAGES;
    return page * PAGE_BYTES;
}

static __always_inline uint32_t read_window(uint64_t table, uint64_t address, uint64_t *entries)
{
    bpf_probe_read_kernel(entries, PROBE_WINDOW_PAGES * sizeof *entries,
                          (void *)place_in(table, window_start(address), PROBE_PAGE_SHIFT));
    uint32_t present = 0;
    for (uint32_t i = 0; i < PROBE_WINDOW_PAGES; i++)
        present |= (entries[i] & PROBE_ENTRY_PRESENT) << i;
    return present;
}

static __noinline uint32_t present_in_window(uint64_t table, uint64_t address)
{
    uint64_t entries[PROBE_WINDOW_PAGES];
    return read_window(table, address, entries);
}

/* Returns a bit for each page of the window that the fault has mapped. */
static __noinline uint32_t send_window(const Fault *fault, uint64_t table)
{
    uint64_t entries[PROBE_WINDOW_PAGES];
    uint64_t start = window_start(fault->address);
    uint32_t own = 1u << (fault->address - start) / PAGE_BYTES;
    uint32_t mapped = read_window(table, fault->address, entries) & ~fault->window_before;
    ProbeWindow *window = mapped & ~own ? reserve(sizeof *window, PROBE_WINDOW, fault->pid) : NULL;
    if (!window)
        return mapped;
    window->address = start;
    window->mapped = mapped & ~own;
    __builtin_memcpy(window->entries, entries, sizeof entries);
    submit(window);
    return mapped;
}

/*
 * Returns the address of the fault's witness: a page that changes with the fault only if a large
 * folio was mapped. A write maps no window, so its witness can be the page next to its own.
 */
static __always_inline uint64_t witness_of(const Fault *fault)
{
    return fault->address ^
           (fault->flags & PROBE_FAULT_WRITE ? 1 : PROBE_WINDOW_PAGES) * PAGE_BYTES;
}

typedef struct {
    uint64_t entry;
    uint64_t witness_frame;
} Sighting;

static __always_inline Sighting look(const Fault *fault, Directory directory)
{
    uint64_t table = table_of(directory.entry);
    if (!table || !(fault->flags & PROBE_FAULT_WRITE))
        return (Sighting){entry_under(directory, fault->address),
                          probe_entry_frame(entry_under(directory, witness_of(fault)))};
    /* This is the commonest case, and one read fetches the entries of both page and witness. */
    uint64_t pair[2];
    read_pair(place_in(table, fault->address & ~PAGE_BYTES, PROBE_PAGE_SHIFT), pair);
    uint64_t is_odd = -(fault->address / PAGE_BYTES % 2);
    uint64_t swapped = (pair[0] ^ pair[1]) & is_odd;
    return (Sighting){pair[0] ^ swapped, probe_entry_frame(pair[1] ^ swapped)};
}

static __always_inline uint16_t fault_count_of(struct task_struct *task)
{
    return task->min_flt + task->maj_flt;
}

/*
 * Closes a fault that the thread began, and whose end no program saw. Either it failed, or the
 * kernel has counted it, and then it is a loss.
 */
static __always_inline void close_fault(Fault *fault, struct task_struct *task)
{
    if (fault->thread != (uint32_t)task->pid)
        return;
    fault->thread = 0;
    if (fault->pid && fault->pid != state.awaited_pid &&
        fault->count_before != fault_count_of(task))
        __sync_fetch_and_add(&state.unseen_count, 1);
}

static __always_inline void close_current_fault(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Fault *fault = thread_slot_if_any(&faults, task->pid);
    if (fault)
        close_fault(fault, task);
}

static __always_inline void begin_fault(Fault *fault, struct task_struct *task, uint32_t pid,
                                        struct mm_struct *mm, uint64_t address, uint32_t flags)
{
    close_fault(fault, task);
    fault->thread = task->pid;
    fault->pid = pid;
    fault->count_before = fault_count_of(task);
    fault->address = address;
    fault->retrying = false;
    fault->is_foreign = mm != task->mm;
    fault->flags = flags;
    /* Storing the pointer in the map and reading it back makes the verifier see a plain number. */
    *(void *volatile *)&fault->pgd = mm->pgd;
    Directory directory = find_directory(*(volatile uint64_t *)&fault->pgd, address);
    Sighting before = look(fault, directory);
    uint64_t table = table_of(directory.entry);
    fault->directory_place = directory.place;
    fault->swap = probe_entry_swap(before.entry);
    fault->frame_before = probe_entry_frame(before.entry);
    fault->before =
        judge_entry(table ? before.entry : directory.entry, !table, flags & PROBE_FAULT_WRITE);
    fault->sleeps_before = task->nvcsw;
    fault->witness_frame = before.witness_frame;
    if (!(flags & PROBE_FAULT_WRITE))
        fault->window_before = table ? present_in_window(table, address) : 0;
    fault->start_ns = bpf_ktime_get_ns();
}

/* The large folio that a fault's own page lies in. It is all zeroes if the fault mapped none. */
typedef struct {
    uint32_t page_count;
    uint32_t mapped_count;
} OwnFolio;

/* If the witness shows that the fault mapped a large folio around its page, sends that folio. */
static __always_inline OwnFolio send_own_folio(const Fault *fault, Directory directory,
                                               uint64_t frame, uint64_t witness_frame)
{
    uint64_t table = table_of(directory.entry);
    uint64_t expected = frame + witness_of(fault) / PAGE_BYTES - fault->address / PAGE_BYTES;
    if (fault->witness_frame == expected || witness_frame != expected)
        return (OwnFolio){0, 0};
    uint32_t count = table ? page_count_around(frame) : 1u << (directory.shift - PROBE_PAGE_SHIFT);
    uint64_t before = frame & (count - 1);
    uint64_t start = (fault->address / PAGE_BYTES - before) * PAGE_BYTES;
    if (table)
        return (OwnFolio){
            count,
            count > 1 ? send_folio(fault->pid, fault->pgd, start, count, frame - before) : 1};
    ProbePages pages;
    __builtin_memset(&pages, 0, sizeof pages);
    pages.head = (ProbeHead){.pid = fault->pid, .type = PROBE_MAP};
    pages.address = start;
    pages.frame = frame - before;
    pages.count = count;
    send_pages(&pages);
    return (OwnFolio){count, count};
}

/*
 * Newer kernels map all of each large folio that fault-around reaches, so one at the window's first
 * or last page may go on outside it. Returns the number of pages that were sent.
 */
static __noinline uint32_t send_overhang(const Fault *fault, uint64_t table, uint64_t edge,
                                         uint64_t own_first_frame, uint32_t own_count)
{
    uint64_t address = window_start(fault->address) + edge * PAGE_BYTES;
    uint64_t frame = probe_entry_frame(read_word(place_in(table, address, PROBE_PAGE_SHIFT)));
    if (!frame || frame - own_first_frame < own_count)
        return 0;
    uint32_t count = page_count_around(frame);
    uint64_t before = frame & (count - 1);
    uint32_t outside = edge ? count - 1 - before : before;
    return outside ? send_folio(fault->pid, fault->pgd,
                                edge ? address + PAGE_BYTES : address - before * PAGE_BYTES,
                                outside, edge ? frame + 1 : frame - before)
                   : 0;
}

/* Returns a bit for each page of the window that lies below the page with the number `page`. */
static __always_inline uint64_t window_below(const Fault *fault, uint64_t page)
{
    int64_t count = (int64_t)(page - window_start(fault->address) / PAGE_BYTES);
    return count <= 0 ? 0 : count >= PROBE_WINDOW_PAGES ? UINT32_MAX : (UINT64_C(1) << count) - 1;
}

/* Sends the other pages that the fault has mapped, and returns their number. */
static __always_inline uint32_t send_neighbours(const Fault *fault, Directory directory,
                                                uint64_t frame, uint64_t witness_frame)
{
    uint64_t table = table_of(directory.entry);
    uint32_t mapped = table && !(fault->flags & PROBE_FAULT_WRITE) ? send_window(fault, table) : 0;
    OwnFolio own = send_own_folio(fault, directory, frame, witness_frame);
    uint64_t own_first_frame = frame & -(uint64_t)own.page_count;
    uint32_t count = own.mapped_count;
    if (mapped & 1)
        count += send_overhang(fault, table, 0, own_first_frame, own.page_count);
    if (mapped >> (PROBE_WINDOW_PAGES - 1))
        count +=
            send_overhang(fault, table, PROBE_WINDOW_PAGES - 1, own_first_frame, own.page_count);
    if (mapped && own.page_count) {
        uint64_t first_page = fault->address / PAGE_BYTES - (frame - own_first_frame);
        mapped &=
            window_below(fault, first_page) | ~window_below(fault, first_page + own.page_count);
    }
    count += __builtin_popcount(mapped);
    return count ? count - 1 : 0;
}

/* Counts the fault for its thread, follows the title, and returns the key of the stack. */
static __always_inline uint32_t look_at_thread(struct task_struct *task, uint32_t slot,
                                               const Fault *fault, bool major, uint64_t end_ns)
{
    Thread *thread = thread_in(slot, task);
    if (!thread || fault->is_foreign)
        return 0;
    *(major ? &thread->major_count : &thread->minor_count) += 1;
    follow_title(thread, task, fault->pid, end_ns);
    return settings.stack_depth ? capture_stack(fault->pid, end_ns, false) : 0;
}

/* `ip` is that of the trap, or 0 if it is not at hand. */
static __always_inline void end_fault(struct task_struct *task, uint32_t slot, const Fault *fault,
                                      bool major, uint64_t ip)
{
    uint64_t end_ns = bpf_ktime_get_ns();
    Directory directory = {fault->directory_place, 0, PMD_SHIFT};
    if (directory.place)
        directory.entry = read_word(directory.place);
    else
        directory = find_directory(fault->pgd, fault->address);
    Sighting after = look(fault, directory);
    uint64_t frame = probe_entry_frame(after.entry);
    uint32_t stack_key = look_at_thread(task, slot, fault, major, end_ns);

    ProbeFault *record = reserve_at(sizeof *record, PROBE_FAULT, fault->pid, end_ns);
    if (!record)
        return;
    uint64_t latency_ns = fault->start_ns ? end_ns - fault->start_ns : 0;
    record->head.tid = tid_of_typed(task);
    record->address = fault->address;
    record->ip = (int64_t)ip > 0 ? ip : ((struct pt_regs *)bpf_task_pt_regs(task))->ip;
    record->frame = frame;
    record->swap = fault->swap;
    record->latency_ns = latency_ns;
    record->flags = fault->flags | (major ? PROBE_FAULT_MAJOR : 0) |
                    (frame != fault->frame_before ? PROBE_FAULT_NEW_FRAME : 0);
    bool has_waited =
        fault->sleeps_before != (uint16_t)task->nvcsw || latency_ns > HANDLED_FAULT_NS;
    record->before = fault->before == PROBE_WAS_EMPTY && has_waited && !fault->is_foreign
                         ? judge_slow_fault(fault->address)
                         : fault->before;
    record->stack_key = stack_key;
    /* The record was reserved first, so it comes before those of the neighbours. */
    record->neighbour_pages =
        frame ? send_neighbours(fault, directory, frame, after.witness_frame) : 0;
    submit(record);
    if (frame)
        set_wanted(frame, 1, true);
}

/* After vfork, a child's faults fill its parent's page tables. */
static __always_inline uint32_t pid_of_current_memory(struct task_struct *task)
{
    if (bpf_core_field_exists(task->mm->owner))
        return pid_of_typed(task->mm->owner);
    return pid_of_typed(task);
}

/* Ends the current thread's fault. If another thread took its slot, only the start is unknown. */
static __always_inline void end_current_fault(uint64_t address, bool major, uint64_t ip)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t slot = find_slot_inline(task->pid);
    Fault *fault = value_in(&faults, slot);
    if (!fault || fault->thread != (uint32_t)task->pid || fault->address != address) {
        uint32_t pid = pid_of_current_memory(task);
        if (!is_followed(pid))
            return;
        slot = own_slot(slot, task->pid);
        fault = value_in(&faults, slot);
        if (!fault)
            return;
        *fault = (Fault){.pid = pid, .address = address};
        fault->pgd = (uint64_t)BPF_CORE_READ(task, mm, pgd);
    }
    fault->thread = 0;
    if (fault->pid)
        end_fault(task, slot, fault, major, ip);
}

/* ---- With tracepoints and perf events ---- */

static __always_inline uint32_t flags_of_trap(uint64_t code)
{
    return (code & X86_PF_WRITE   ? PROBE_FAULT_WRITE
            : code & X86_PF_INSTR ? PROBE_FAULT_EXEC
                                  : PROBE_FAULT_READ) |
           (code & X86_PF_USER ? 0 : PROBE_FAULT_KERNEL);
}

SEC("raw_tp")
int fault_taken(uint64_t *arguments)
{
    uint64_t address = arguments[0], code = arguments[2];
    struct task_struct *task = bpf_get_current_task_btf();
    /*
     * A profiler that follows a bad frame pointer traps too, as our own programs do, perhaps in the
     * middle of a real fault. The kernel neither handles nor counts such a trap.
     */
    if (task->pagefault_disabled || (int64_t)address < 0)
        return 0;
    uint32_t pid = pid_of_current_memory(task);
    if (!is_followed(pid))
        return 0;
    Fault *fault = value_in(&faults, own_slot(find_slot_inline(task->pid), task->pid));
    if (!fault)
        return 0;
    begin_fault(fault, task, pid, task->mm, address, flags_of_trap(code));
    return 0;
}

SEC("perf_event")
int minor_fault_counted(struct bpf_perf_event_data *context)
{
    end_current_fault(context->addr, false, context->ip);
    return 0;
}

SEC("perf_event")
int major_fault_counted(struct bpf_perf_event_data *context)
{
    end_current_fault(context->addr, true, context->ip);
    return 0;
}

/* ---- With fentry and fexit, which also see MAP_POPULATE, mlock and the like ---- */

GATED_PROGRAM("fentry", fault_entered)
{
    struct mm_struct *mm = ((struct vm_area_struct *)arguments[0])->vm_mm;
    uint64_t address = arguments[1];
    uint32_t flags = arguments[2];
    struct task_struct *task = bpf_get_current_task_btf();
    bool is_own = mm == task->mm;
    uint32_t pid = is_own ? pid_of_current_memory(task) : pid_of_memory(mm);
    bool followed = is_followed(pid);
    if (is_own && !followed)
        return 0;
    Fault *fault = thread_slot(&faults, task->pid);
    if (!fault || (fault->thread == (uint32_t)task->pid && fault->retrying &&
                   fault->address == address && fault->count_before == fault_count_of(task)))
        return 0;
    begin_fault(fault, task, followed ? pid : 0, mm, address,
                (flags & FAULT_FLAG_WRITE         ? PROBE_FAULT_WRITE
                 : flags & FAULT_FLAG_INSTRUCTION ? PROBE_FAULT_EXEC
                                                  : PROBE_FAULT_READ) |
                    (flags & FAULT_FLAG_USER ? 0 : PROBE_FAULT_KERNEL));
    return 0;
}

/* This program counts faults by the same rules as the kernel's mm_account_fault(). */
GATED_PROGRAM("fexit", fault_handled)
{
    uint32_t flags = arguments[2], result = arguments[4];
    struct task_struct *task = bpf_get_current_task_btf();
    Fault *fault = thread_slot_if_any(&faults, task->pid);
    bool is_ours = fault && fault->thread == (uint32_t)task->pid;
    if (result & (VM_FAULT_RETRY | VM_FAULT_ERROR)) {
        if (is_ours)
            fault->retrying = result & VM_FAULT_RETRY;
    } else if (is_ours && pid_of_typed(task) == settings.own_pid) {
        /* The daemon read a command line: the page is back, but the process took no fault. */
        fault->thread = 0;
        if (fault->pid)
            send_mapped(fault->pid, fault->pgd, fault->address & -PAGE_BYTES, 1);
    } else {
        /* Page tables can be freed while a fault waits to be retried. */
        if (is_ours && fault->retrying)
            fault->directory_place = 0;
        end_current_fault(arguments[1], result & VM_FAULT_MAJOR || flags & FAULT_FLAG_TRIED, 0);
    }
    return 0;
}

/* Shared memory keeps its slots in the page cache, not in page tables. */
GATED_PROGRAM("fentry", swap_cache_searched)
{
    uint32_t thread = bpf_get_current_pid_tgid();
    Counter *counter = settings.is_light ? counter_if_any(thread) : NULL;
    if (counter && !counter->swap)
        counter->swap = swap_of_entry(argument(arguments, 0));
    if (settings.is_light)
        return 0;
    Fault *fault = thread_slot_if_any(&faults, thread);
    if (fault && fault->thread == thread && !fault->swap)
        fault->swap = swap_of_entry(argument(arguments, 0));
    return 0;
}
