/*
 * The add-on of --heap. It reads what has changed in each process's tables, a slice of time at a
 * turn, and the process never waits for it.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "probe/ebpf/addon.h"
#include "probe/heap/state.h"

#define MS_NS UINT64_C(1000000)
#define SLICE_NS (3 * MS_NS)
/* The time between two readings is a share of the process's age, within these bounds. */
#define LEAST_REST_NS (10 * MS_NS)
#define LONGEST_REST_NS (100 * MS_NS)
#define AGE_PER_REST 8
/* After a costly reading the rest is longer, so that readings take a small share of one core. */
#define REST_PER_SPENT 8
#define LONGEST_COSTLY_REST_NS (1000 * MS_NS)
/* A loader that has not mapped the library after this long is not going to. */
#define LOADER_WAIT_NS (1000 * MS_NS)
#define DRAIN_TRIES 8
#define REFUSALS_BELIEVED 3

typedef struct {
    ProbeAddon base;
    ProbeRecorder *recorder;
    ProbeProcesses *processes;
    GQueue turns;  /* the pids that have not had their turn in this round */
    GArray *rows;  /* HeapRow, as read in this slice */
    int memory_fd; /* that of the process which is being read */
    uint64_t slice_end_ns;
    uint64_t parts[HEAP_PART_COUNT][HEAP_PART_BYTES / sizeof(uint64_t)];
} Reader;

static const void *view(void *data, HeapPart part, uint64_t address, size_t size_bytes)
{
    Reader *reader = data;
    ssize_t read_bytes = pread(reader->memory_fd, reader->parts[part], size_bytes, (off_t)address);
    return read_bytes == (ssize_t)size_bytes ? reader->parts[part] : NULL;
}

static void add_row(void *data, const HeapRow *row)
{
    g_array_append_vals(((Reader *)data)->rows, row, 1);
}

static bool should_pause(void *data)
{
    return pg_clock_now_ns() >= ((Reader *)data)->slice_end_ns;
}

static gboolean write_field(const ProbeHeap *heap, size_t offset, uint32_t value)
{
    return pwrite(heap->memory_fd, &value, sizeof value, (off_t)(HEAP_OWN_START + offset)) ==
           sizeof value;
}

/* Fails if the tables are not made yet, or if the pid stands for another program by now. */
static gboolean read_header(Reader *reader, ProbeProcess *process, HeapHeader *header)
{
    ProbeHeap *heap = process->heap;
    if (heap->memory_fd < 0) {
        g_autofree char *path =
            g_strdup_printf("/proc/%d/mem", pg_procfs_living_thread(process->pid));
        heap->memory_fd = open(path, O_RDWR | O_CLOEXEC);
        if (heap->memory_fd < 0 && (errno == EACCES || errno == EPERM) &&
            ++heap->refusal_count == REFUSALS_BELIEVED)
            probe_heap_leave(reader->processes, process,
                             "the probe may not read its memory, which takes CAP_SYS_PTRACE");
    }
    return pread(heap->memory_fd, header, sizeof *header, HEAP_OWN_START) == sizeof *header &&
           header->nonce == heap->nonce;
}

/* Begins a new epoch, and a reading of the earlier ones. Returns FALSE if nothing has changed. */
static gboolean begin_reading(Reader *reader, ProbeProcess *process)
{
    ProbeHeap *heap = process->heap;
    HeapHeader header;
    if (!read_header(reader, process, &header))
        return FALSE;
    /* A child's tables may be older than the last reading of its parent's. */
    heap->read_epoch = heap->read_epoch ?: MAX(header.read_epoch, HEAP_EPOCH_STEP);
    if (header.stamp < heap->read_epoch)
        return FALSE;
    probe_heap_check_delay(reader->processes, process);
    heap->epoch = header.probe_steps + header.own_steps + HEAP_EPOCH_STEP;
    if (!write_field(heap, offsetof(HeapHeader, probe_steps),
                     header.probe_steps + HEAP_EPOCH_STEP) ||
        !read_header(reader, process, &header))
        return FALSE;
    heap->spent_ns = 0;
    heap->reading = (HeapReading){.view = view,
                                  .add_row = add_row,
                                  .should_pause = should_pause,
                                  .data = reader,
                                  .since_epoch = heap->read_epoch,
                                  .zone_place = header.first_zone_place};
    return TRUE;
}

/*
 * Passes on all that the kernel has recorded until now, so that the mappings and the sites of the
 * rows are known. Returns the process, or NULL if it has ended or begun another program.
 */
static ProbeProcess *catch_up(Reader *reader, const ProbeProcess *process, gboolean *has_caught_up)
{
    pid_t pid = process->pid;
    uint32_t space = process->space;
    uint64_t now_ns = pg_clock_now_ns();
    *has_caught_up = FALSE;
    for (int i = 0; i < DRAIN_TRIES && !*has_caught_up; i++) {
        reader->recorder->drain(reader->recorder);
        *has_caught_up = reader->processes->output.time_ns >= now_ns;
    }
    ProbeProcess *found = probe_processes_find(reader->processes, pid);
    return found && found->space == space ? found : NULL;
}

static void rest(ProbeHeap *heap)
{
    uint64_t now_ns = pg_clock_now_ns();
    uint64_t rest_ns =
        CLAMP((now_ns - heap->start_ns) / AGE_PER_REST, LEAST_REST_NS, LONGEST_REST_NS);
    heap->due_ns =
        now_ns + MAX(rest_ns, MIN(heap->spent_ns * REST_PER_SPENT, LONGEST_COSTLY_REST_NS));
    heap->spent_ns = 0;
    heap->reading.zone_place = 0;
}

/* Reads until the slice is over. A reading that is not finished goes on at the next turn. */
static void read_slice(Reader *reader, ProbeProcess *process)
{
    ProbeHeap *heap = process->heap;
    if (!heap->reading.zone_place && !begin_reading(reader, process)) {
        rest(heap);
        return;
    }
    heap->due_ns = pg_clock_now_ns();
    HeapReading reading = heap->reading;
    reader->memory_fd = heap->memory_fd;
    g_array_set_size(reader->rows, 0);
    heap->read_ns = pg_clock_now_ns();
    if (!heap_reading_go_on(&reading)) {
        rest(heap);
        return;
    }
    heap->spent_ns += pg_clock_now_ns() - heap->read_ns;
    heap->has_sent_rows = FALSE;
    heap->unmapped = pg_address_space_new(FALSE);
    gboolean has_caught_up;
    if (!catch_up(reader, process, &has_caught_up))
        return;
    g_autoptr(PgAddressSpace) unmapped = g_steal_pointer(&heap->unmapped);
    /* Rows that the process has sent itself may be newer than these, which are then read again. */
    if (!has_caught_up || heap->has_sent_rows || heap->phase != PROBE_HEAP_FOLLOWED)
        return;
    probe_heap_note_rows(reader->processes, process, (const HeapRow *)reader->rows->data,
                         reader->rows->len, unmapped);
    heap->reading = reading;
    if (reading.zone_place)
        return;
    heap->read_epoch = heap->epoch;
    write_field(heap, offsetof(HeapHeader, read_epoch), heap->epoch);
    rest(heap);
}

static void begin_round(Reader *reader)
{
    GHashTableIter all;
    void *pid, *process;
    uint64_t now_ns = pg_clock_now_ns();
    for (g_hash_table_iter_init(&all, reader->processes->by_pid);
         g_hash_table_iter_next(&all, &pid, &process);) {
        const ProbeHeap *heap = ((ProbeProcess *)process)->heap;
        if (heap && reader->processes->output.time_ns >= heap->start_ns + LOADER_WAIT_NS)
            probe_heap_stop_waiting(reader->processes, process);
        if (heap && heap->phase == PROBE_HEAP_FOLLOWED && now_ns >= heap->due_ns &&
            now_ns >= heap->start_ns + LEAST_REST_NS)
            g_queue_push_tail(&reader->turns, pid);
    }
}

/* Lets go of a process that outlives the recording. */
static void let_go(void *pid G_GNUC_UNUSED, void *data, void *reader_data)
{
    Reader *reader = reader_data;
    ProbeProcess *process = data;
    ProbeHeap *heap = process->heap;
    if (heap)
        probe_heap_stop_waiting(reader->processes, process);
    HeapHeader header;
    /* From now on, the process has nothing to send at its end. */
    if (heap && heap->phase == PROBE_HEAP_FOLLOWED && read_header(reader, process, &header))
        write_field(heap, offsetof(HeapHeader, read_epoch), UINT32_MAX);
}

static void tick(ProbeAddon *addon, gboolean is_last)
{
    Reader *reader = (Reader *)addon;
    if (is_last) {
        g_hash_table_foreach(reader->processes->by_pid, let_go, reader);
        return;
    }
    if (g_queue_is_empty(&reader->turns))
        begin_round(reader);
    reader->slice_end_ns = pg_clock_now_ns() + SLICE_NS;
    while (!g_queue_is_empty(&reader->turns) && !should_pause(reader)) {
        pid_t pid = GPOINTER_TO_INT(g_queue_pop_head(&reader->turns));
        ProbeProcess *process = probe_processes_find(reader->processes, pid);
        if (process && process->heap && process->heap->phase == PROBE_HEAP_FOLLOWED)
            read_slice(reader, process);
    }
}

static void start(ProbeAddon *addon, ProbeRecorder *recorder, ProbeProcesses *processes)
{
    Reader *reader = (Reader *)addon;
    reader->recorder = recorder;
    reader->processes = processes;
    processes->follows_heaps = TRUE;
}

static void free_reader(ProbeAddon *addon)
{
    Reader *reader = (Reader *)addon;
    g_queue_clear(&reader->turns);
    g_array_unref(reader->rows);
    g_free(reader);
}

ProbeAddon *probe_heap_open(const ProbeRequest *request, ProbePrograms *programs,
                            GPtrArray *limitations G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    if (!request->follows_heap)
        return NULL;
    programs->state->follows_heaps = TRUE;
    Reader *reader = g_new0(Reader, 1);
    reader->base = (ProbeAddon){PG_FACT(HEAP), start, tick, free_reader};
    reader->rows = g_array_new(FALSE, FALSE, sizeof(HeapRow));
    return &reader->base;
}
