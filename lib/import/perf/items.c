#include "lib/import/perf/items.h"

#include <string.h>

#include "lib/import/perf/files.h"
#include "lib/producer/writer/areas.h"
#include "lib/producer/writer/threads.h"
#include "lib/recording/bounds.h"
#include "lib/symbols/loose_code.h"

#define KERNEL_BIT (UINT64_C(1) << 63)

typedef struct {
    PgPerfItems *items;
    uint32_t pid;
    uint32_t parent_pid;
    /* `space` is 0 until the process does something, which keeps kernel threads out of the run. */
    uint32_t space;
    char *name;
    GHashTable *threads; /* a set of the living tids */
    PgThreads *marks; /* This joins the parts of marks. It is NULL until the process has a space. */
    PgAddressSpace *mappings;
    PgProgramLayout layout;
    PgLooseCode *loose_code; /* NULL until it is needed */
} Process;

struct PgPerfItems {
    PgBatchWriter *writer;
    PgNoteWriter notes;
    const PgPerfFacts *facts;
    PgPerfFiles *files;
    PgStackIds *stacks;
    GHashTable *processes; /* Process, by pid */
    uint32_t last_space;
    uint64_t time_ns;
};

static void free_process(void *data)
{
    Process *process = data;
    g_clear_pointer(&process->loose_code, pg_loose_code_free);
    pg_address_space_free(process->mappings);
    g_hash_table_unref(process->threads);
    g_clear_pointer(&process->marks, pg_threads_free);
    g_free(process->name);
    g_free(process);
}

PgPerfItems *pg_perf_items_new(PgBatchWriter *writer, const PgPerfFacts *facts,
                               uint64_t start_time_ns)
{
    PgPerfItems *items = g_new(PgPerfItems, 1);
    *items = (PgPerfItems){.writer = writer,
                           .notes = {pg_batch_writer_take, writer, &items->time_ns, NULL},
                           .facts = facts,
                           .processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
                           .time_ns = start_time_ns};
    items->files = pg_perf_files_new(facts, &items->notes);
    items->stacks = pg_stack_ids_new(&items->notes);
    return items;
}

void pg_perf_items_free(PgPerfItems *items)
{
    g_hash_table_unref(items->processes);
    pg_stack_ids_free(items->stacks);
    pg_perf_files_free(items->files);
    g_free(items);
}

static Process *find_process(PgPerfItems *items, uint32_t pid)
{
    return g_hash_table_lookup(items->processes, GUINT_TO_POINTER(pid));
}

static Process *process_of(PgPerfItems *items, uint32_t pid)
{
    Process *process = find_process(items, pid);
    if (process)
        return process;
    process = g_new(Process, 1);
    *process = (Process){.items = items,
                         .pid = pid,
                         .threads = g_hash_table_new(NULL, NULL),
                         .mappings = pg_address_space_new(FALSE),
                         .layout = {.program_is_mapped = TRUE}};
    g_hash_table_add(process->threads, GUINT_TO_POINTER(pid));
    g_hash_table_insert(items->processes, GUINT_TO_POINTER(pid), process);
    return process;
}

static void start_space(Process *process, Pagein__Origin origin, uint32_t parent_space)
{
    origin = parent_space ? origin : PAGEIN__ORIGIN__ORIGIN_UNKNOWN;
    process->space = ++process->items->last_space;
    g_clear_pointer(&process->marks, pg_threads_free);
    process->marks = pg_threads_new(&process->items->notes, process->space);
    pg_write_start(&process->items->notes, process->space,
                   &(PgProcessStart){process->pid, process->parent_pid, parent_space, origin,
                                     (const char *[]){process->name, NULL},
                                     .inherits = origin == PAGEIN__ORIGIN__ORIGIN_FORK});
}

static Process *active_process_of(PgPerfItems *items, uint32_t pid)
{
    Process *process = process_of(items, pid);
    if (!process->space)
        start_space(process, PAGEIN__ORIGIN__ORIGIN_UNKNOWN, 0);
    return process;
}

static void end_space(const Process *process, Pagein__Ending ending)
{
    if (process->space)
        pg_write_end(&process->items->notes, process->space, ending, 0, 0);
}

static void end_process(Process *process)
{
    end_space(process, PAGEIN__ENDING__ENDING_UNKNOWN);
    g_hash_table_remove(process->items->processes, GUINT_TO_POINTER(process->pid));
}

static void add_name(PgPerfItems *items, const PgPerfRecord *record)
{
    Process *process = process_of(items, record->pid);
    g_hash_table_add(process->threads, GUINT_TO_POINTER(record->tid));
    if (pg_threads_is_mark(record->name)) {
        pg_threads_rename(active_process_of(items, record->pid)->marks, record->tid, record->name);
    } else if (record->tid == record->pid && !process->space) {
        g_free(process->name);
        process->name = g_strdup(record->name);
    }
}

static void add_exec(PgPerfItems *items, const PgPerfRecord *record)
{
    Process *process = process_of(items, record->pid);
    end_space(process, PAGEIN__ENDING__ENDING_EXEC);
    g_free(process->name);
    process->name = g_strdup(record->name);
    g_hash_table_remove_all(process->threads);
    g_hash_table_add(process->threads, GUINT_TO_POINTER(record->pid));
    pg_address_space_unmap(process->mappings, 0, UINT64_MAX);
    process->layout = (PgProgramLayout){0};
    start_space(process, PAGEIN__ORIGIN__ORIGIN_EXEC, process->space);
}

static void add_fork(PgPerfItems *items, const PgPerfRecord *record)
{
    if (record->tid != record->pid) {
        g_hash_table_add(process_of(items, record->pid)->threads, GUINT_TO_POINTER(record->tid));
        return;
    }
    /* perf makes up a fork for each process that was there before it. */
    if (record->time_ns && find_process(items, record->pid))
        end_process(find_process(items, record->pid));
    Process *child = process_of(items, record->pid);
    const Process *parent = find_process(items, record->parent_pid);
    child->parent_pid = record->parent_pid;
    if (!record->time_ns || !parent || !parent->space)
        return;
    child->name = g_strdup(parent->name);
    child->layout = parent->layout;
    pg_address_space_copy(child->mappings, 0, parent->mappings, 0, UINT64_MAX);
    start_space(child, PAGEIN__ORIGIN__ORIGIN_FORK, parent->space);
}

static void add_exit(PgPerfItems *items, const PgPerfRecord *record)
{
    Process *process = find_process(items, record->pid);
    if (process && g_hash_table_remove(process->threads, GUINT_TO_POINTER(record->tid)) &&
        g_hash_table_size(process->threads) == 0)
        end_process(process);
}

static PgSpaceWriter space_of(const Process *process)
{
    return (PgSpaceWriter){&process->items->notes, process->space, process->mappings};
}

static void add_mapping(PgPerfItems *items, const PgPerfRecord *record)
{
    Process *process = active_process_of(items, record->pid);
    PgMapping area = {.start = record->address,
                      .size_bytes = record->size_bytes,
                      .protection = record->protection,
                      .shared = record->shared,
                      .name = record->name[0] == '[' ? record->name : ""};
    if (!pg_area_take_memory_path(&area, record->name) && record->name[0] != '[' &&
        strcmp(record->name, "//anon") != 0) {
        area.file = pg_perf_files_get(items->files, record);
        area.offset = record->offset;
    }
    pg_area_describe(space_of(process), &process->layout, area);
}

static const PgMapping *mapping_at(const Process *process, uint64_t address)
{
    const PgRegion *region = pg_address_space_find(process->mappings, address);
    return region ? region->mapping : NULL;
}

/* Returns the address of an entry of a call chain, or 0 if the entry does not lie in code. */
static uint64_t locate(const Process *process, const PgPerfCaller *caller)
{
    if (!caller->file)
        return caller->address;
    gboolean has_offsets = process->items->facts->has_offsets_in_stacks;
    for (const PgRegion *region = has_offsets ? pg_address_space_next(process->mappings, 0) : NULL;
         region; region = pg_address_space_next(process->mappings, region->end)) {
        const PgMapping *mapping = region->mapping;
        uint64_t address = mapping->start + caller->address - mapping->offset;
        if (region->protection & PROT_EXEC && address >= region->start && address < region->end &&
            strcmp(pg_mapping_name(mapping), caller->file) == 0)
            return address;
    }
    const PgRegion *region = pg_address_space_find(process->mappings, caller->address);
    return region && region->protection & PROT_EXEC && !(has_offsets && region->mapping->file)
               ? caller->address
               : 0;
}

static void name_code(Process *process, uint64_t address)
{
    PgNamer *namer = pg_perf_files_namer(process->items->files);
    /* The maps in /tmp belong to the processes of this machine. */
    PgPerfMapSource source = {.pid = (pid_t)process->pid,
                              .since_wall_ns =
                                  process->items->facts->is_from_here ? 0 : UINT64_MAX};
    if (!process->loose_code)
        process->loose_code = pg_loose_code_new(namer, &source);
    pg_space_place_code(space_of(process), process->loose_code, address, 0);
    pg_namer_mention(namer, mapping_at(process, address), PG_SYMBOL_FUNCTION, address);
}

/* A fault inside a system call is blamed on the code that made the call, as the probe does too. */
static void set_code(Process *process, const PgPerfRecord *record, PgEvent *event)
{
    uint64_t ips[PG_MAX_STACK_DEPTH];
    size_t depth = 0;
    for (size_t i = 0; i < record->depth && depth < PG_MAX_STACK_DEPTH; i++) {
        if (record->chain[i].address & KERNEL_BIT && depth == 0)
            continue;
        /* Where code has no frame pointers, the kernel's walk runs on into data. */
        uint64_t ip = locate(process, &record->chain[i]);
        if (!ip)
            break;
        ip -= depth > 0;
        ips[depth++] = ip;
        name_code(process, ip);
    }
    event->ip = depth ? ips[0] : record->depth ? record->chain[0].address : 0;
    if (depth && process->items->facts->has_stacks)
        event->stack =
            pg_stack_ids_get(process->items->stacks, &(PgStack){.ips = ips, .depth = depth});
}

static void add_huge_page(const Process *process, PgEvent fault, uint64_t size_bytes)
{
    uint64_t page_count = size_bytes / PG_PERF_PAGE_BYTES;
    uint64_t pages_before = fault.address % size_bytes / PG_PERF_PAGE_BYTES;
    for (uint64_t done = 0; done < page_count; done += PG_MAX_EVENT_PAGES) {
        PgEvent event = {.address =
                             fault.address - fault.address % size_bytes + done * PG_PERF_PAGE_BYTES,
                         .frame = fault.frame ? fault.frame - pages_before + done : 0,
                         .extra_pages = MIN(page_count - done, PG_MAX_EVENT_PAGES) - 1};
        pg_batch_writer_add(
            process->items->writer,
            &(PgItem){PG_KIND(MAP), process->space, process->items->time_ns, .event = event});
    }
}

static void add_fault(PgPerfItems *items, const PgPerfRecord *record)
{
    Process *process = active_process_of(items, record->pid);
    PgEvent event = {.tid = record->tid, .address = record->address};
    set_code(process, record, &event);
    if (event.ip == event.address)
        event.access = PG_ACCESS(EXEC);
    /*
     * page-faults fires before the fault, when the address has no frame yet, or still its old one.
     */
    if (record->event != PG_PERF_ANY_FAULT)
        event.frame = record->physical_address / PG_PERF_PAGE_BYTES;
    const PgRegion *region = pg_address_space_find(process->mappings, event.address);
    const PgMapping *mapping = region ? region->mapping : NULL;
    /* A private page that can be written may be a copy, so it does not count as the file's. */
    if (event.frame && mapping && mapping->file &&
        (mapping->shared || !(region->protection & PROT_WRITE))) {
        event.file = mapping->file->id;
        event.file_page = (event.address - mapping->start + mapping->offset) / PG_PERF_PAGE_BYTES;
    }
    pg_namer_mention(pg_perf_files_namer(items->files), mapping, PG_SYMBOL_VARIABLE, event.address);
    pg_namer_mention(pg_perf_files_namer(items->files), mapping, PG_SYMBOL_SECTION, event.address);
    Pagein__Kind kind = record->event == PG_PERF_MAJOR_FAULT ? PG_KIND(MAJOR) : PG_KIND(MINOR);
    pg_batch_writer_add(items->writer,
                        &(PgItem){kind, process->space, items->time_ns, .event = event});
    if (record->page_size_bytes > PG_PERF_PAGE_BYTES && record->event != PG_PERF_ANY_FAULT)
        add_huge_page(process, event, record->page_size_bytes);
}

void pg_perf_items_add_loss(PgPerfItems *items, uint64_t count, const char *cause)
{
    pg_write_loss(&items->notes, 0, count, cause, 0);
}

void pg_perf_items_add(PgPerfItems *items, const PgPerfRecord *record)
{
    static void (*const adders[])(PgPerfItems *, const PgPerfRecord *) = {
        [PG_PERF_FAULT] = add_fault, [PG_PERF_MAPPING] = add_mapping, [PG_PERF_NAME] = add_name,
        [PG_PERF_EXEC] = add_exec,   [PG_PERF_FORK] = add_fork,       [PG_PERF_EXIT] = add_exit,
    };
    items->time_ns = MAX(items->time_ns, record->time_ns);
    if (record->kind == PG_PERF_LOST)
        pg_perf_items_add_loss(items, record->count, "perf's buffer was full; enlarge it with -m");
    else if (record->kind < G_N_ELEMENTS(adders) && (record->pid || record->kind == PG_PERF_FAULT))
        adders[record->kind](items, record);
}
