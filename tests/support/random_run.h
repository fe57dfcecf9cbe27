/* Seeded items of every kind, crowded into few addresses and frames so that they collide. */
#pragma once

#include "lib/recording/bytes.h"
#include "lib/recording/item.h"
#include "lib/recording/stack.h"

#define PAGE_BYTES UINT64_C(4096)
#define RUN_PAGES 200
#define RUN_FRAMES 300
#define RUN_FILES 4

typedef struct {
    GRand *random;
    uint64_t time_ns;
    uint32_t space_count;
    uint32_t stack_count;
    void (*take)(const PgItem *item, void *data);
    void *data;
    gboolean forks_pages; /* Some children start with their parents' pages. */
} RandomRun;

static inline uint32_t below(RandomRun *run, uint32_t limit)
{
    return g_rand_int_range(run->random, 0, (gint32)limit);
}

static inline uint32_t recent_space(RandomRun *run)
{
    return run->space_count - below(run, MIN(run->space_count, 4) + 1);
}

static inline void give_note(RandomRun *run, uint32_t space, const Pagein__Note *note)
{
    run->take(&(PgItem){PG_KIND(NOTE), space, ++run->time_ns, .note = note}, run->data);
}

static inline void give_event(RandomRun *run)
{
    PgItem item = {PG_KIND(TOUCH) + below(run, PG_KIND_COUNT - PG_KIND(TOUCH)), recent_space(run),
                   ++run->time_ns, .event = {0}};
    item.event.access = below(run, PG_ACCESS_COUNT);
    item.event.address = below(run, (RUN_PAGES - 20) * PAGE_BYTES);
    item.event.extra_pages = below(run, 4) ? 0 : below(run, 20);
    item.event.instructions = run->time_ns * 3;
    item.event.frame = below(run, 8) ? below(run, RUN_FRAMES - 20) : 0;
    item.event.old_frame = below(run, RUN_FRAMES - 20);
    item.event.swap_device = below(run, 3);
    item.event.swap_slot = below(run, RUN_FRAMES - 20);
    item.event.file = below(run, 3) ? 0 : below(run, RUN_FILES + 1);
    item.event.file_page = below(run, 1000);
    item.event.ip = below(run, 5) * 9 * PAGE_BYTES;
    item.event.stack = below(run, 2) ? 0 : below(run, run->stack_count + 1);
    run->take(&item, run->data);
}

static inline void give_life_note(RandomRun *run)
{
    if (below(run, 2)) {
        Pagein__ProcessEnd end = PAGEIN__PROCESS_END__INIT;
        end.ending = below(run, 5);
        end.status = below(run, 9);
        give_note(run, recent_space(run), &PG_NOTE_OF(PROCESS_END, process_end, &end));
        return;
    }
    ProtobufCBinaryData words[] = {pg_bytes_of("a\xff"), pg_bytes_of(""), pg_bytes_of("c d")};
    Pagein__ProcessStart start = PAGEIN__PROCESS_START__INIT;
    start.pid = 1 + below(run, 999);
    start.parent_pid = below(run, 999);
    start.parent_space = recent_space(run);
    start.origin = below(run, 3);
    start.command = words;
    start.n_command = below(run, 4);
    start.cgroup = words[below(run, 3)];
    start.word_bits = 32 << below(run, 2);
    start.inherits = below(run, 3) > 0;
    start.inherits_pages = run->forks_pages && start.inherits;
    give_note(run, below(run, 4) ? ++run->space_count : recent_space(run),
              &PG_NOTE_OF(PROCESS_START, process_start, &start));
}

static inline void give_mapping_note(RandomRun *run)
{
    uint32_t space = recent_space(run);
    Pagein__Range range = PAGEIN__RANGE__INIT;
    range.start = below(run, RUN_PAGES / 2 - 30) * PAGE_BYTES;
    range.size_bytes = below(run, 30) * PAGE_BYTES;
    uint64_t other_start = range.start + RUN_PAGES / 2 * PAGE_BYTES;
    if (below(run, 2)) {
        range.start = other_start;
        other_start -= RUN_PAGES / 2 * PAGE_BYTES;
    }
    Pagein__Mapping map = PAGEIN__MAPPING__INIT;
    map.start = range.start;
    map.size_bytes = range.size_bytes;
    map.kind = below(run, 5);
    map.protection = below(run, 8);
    map.file = map.kind == PAGEIN__MAPPING_KIND__MAPPING_KIND_FILE ? 1 + below(run, RUN_FILES) : 0;
    map.offset = map.file ? below(run, 8) * PAGE_BYTES : 0;
    map.shared = below(run, 2);
    map.valgrind = below(run, 2);
    map.name = pg_bytes_of(below(run, 4) ? "" : "[vdso]");
    map.keeps_pages = below(run, 2);
    Pagein__Protect protect = PAGEIN__PROTECT__INIT;
    protect.start = range.start;
    protect.size_bytes = range.size_bytes;
    protect.protection = map.protection;
    Pagein__Remap remap = PAGEIN__REMAP__INIT;
    remap.start = range.start;
    remap.size_bytes = range.size_bytes;
    remap.new_start = other_start;
    const Pagein__Note notes[] = {
        PG_NOTE_OF(MAP, map, &map),         PG_NOTE_OF(MAP, map, &map),
        PG_NOTE_OF(UNMAP, unmap, &range),   PG_NOTE_OF(PROTECT, protect, &protect),
        PG_NOTE_OF(FORGET, forget, &range), PG_NOTE_OF(REMAP, remap, &remap),
    };
    give_note(run, space, &notes[below(run, G_N_ELEMENTS(notes))]);
}

static inline void give_naming_note(RandomRun *run)
{
    g_autofree char *name = g_strdup_printf("name %u", below(run, 100));
    Pagein__Segment segment = PAGEIN__SEGMENT__INIT;
    segment.address = below(run, 8) * PAGE_BYTES;
    segment.file_size = 6 * PAGE_BYTES;
    segment.memory_size = 40 * PAGE_BYTES;
    segment.protection = below(run, 8);
    Pagein__File file = PAGEIN__FILE__INIT;
    file.id = below(run, RUN_FILES + 1);
    file.path = file.build_id = pg_bytes_of(name);
    file.size_bytes = below(run, 3);
    file.device = below(run, 3);
    file.inode = below(run, 3);
    file.modified_ns = below(run, 3);
    file.segments = (Pagein__Segment *[]){&segment};
    file.n_segments = below(run, 2);
    Pagein__Symbol symbol = PAGEIN__SYMBOL__INIT;
    symbol.file = file.id;
    symbol.kind = below(run, 3);
    symbol.address = below(run, 99) * 512;
    symbol.size_bytes = 1 + below(run, 512);
    symbol.name = file.path;
    Pagein__Stack stack = PAGEIN__STACK__INIT;
    stack.id = ++run->stack_count;
    stack.ips = (uint64_t[]){below(run, 9999), UINT64_MAX, 7};
    stack.n_ips = below(run, 4);
    stack.end = below(run, PG_STACK_END_COUNT);
    stack.script_frames = (uint32_t[]){0, below(run, 3), below(run, 9), below(run, 99)};
    stack.n_script_frames = stack.n_ips ? below(run, 2) * PG_SCRIPT_FRAME_NUMBERS : 0;
    Pagein__Thread thread = PAGEIN__THREAD__INIT;
    thread.tid = 1 + below(run, 3);
    thread.name = file.path;
    thread.ended = below(run, 3) == 0;
    Pagein__Mark mark = PAGEIN__MARK__INIT;
    mark.name = file.path;
    mark.instructions = run->time_ns * 3;
    Pagein__Loss loss = PAGEIN__LOSS__INIT;
    loss.count = below(run, 9);
    loss.cause = file.path;
    Pagein__FrameRange range = PAGEIN__FRAME_RANGE__INIT;
    range.first_frame = below(run, 9);
    range.frame_count = below(run, RUN_FRAMES);
    range.node = below(run, 2);
    range.zone = file.path;
    Pagein__MemoryLayout layout = PAGEIN__MEMORY_LAYOUT__INIT;
    layout.ranges = (Pagein__FrameRange *[]){&range, &range};
    layout.n_ranges = below(run, 3);
    Pagein__SwapDevice device = PAGEIN__SWAP_DEVICE__INIT;
    device.id = below(run, 3);
    device.path = file.path;
    device.slot_count = below(run, RUN_FRAMES);
    const Pagein__Note notes[] = {
        PG_NOTE_OF(FILE, file, &file),
        PG_NOTE_OF(SYMBOL, symbol, &symbol),
        PG_NOTE_OF(STACK, stack, &stack),
        PG_NOTE_OF(MARK, mark, &mark),
        PG_NOTE_OF(THREAD, thread, &thread),
        PG_NOTE_OF(LOSS, loss, &loss),
        PG_NOTE_OF(MEMORY_LAYOUT, memory_layout, &layout),
        PG_NOTE_OF(SWAP_DEVICE, swap_device, &device),
    };
    give_note(run, recent_space(run), &notes[below(run, G_N_ELEMENTS(notes))]);
}

static inline void give_memory_note(RandomRun *run)
{
    uint8_t usages[32];
    for (size_t i = 0; i < sizeof usages; i++)
        usages[i] = below(run, 2) ? 0x55 : below(run, 256);
    Pagein__Sample sample = PAGEIN__SAMPLE__INIT;
    sample.ranges = (uint64_t[]){below(run, 2) * 64, 64, below(run, 2) * 64, 64};
    sample.n_ranges = below(run, 5);
    sample.usages = (ProtobufCBinaryData){sizeof usages, usages};
    Pagein__HeapPages heap = PAGEIN__HEAP_PAGES__INIT;
    heap.gaps = (uint64_t[]){below(run, RUN_PAGES / 2), below(run, 50)};
    heap.lengths = (uint64_t[]){below(run, 30), below(run, 30)};
    heap.live_bytes_plus_1 = (uint64_t[]){below(run, 3), below(run, 2 * PAGE_BYTES)};
    heap.stacks = (uint64_t[]){run->stack_count, below(run, run->stack_count + 1)};
    heap.n_gaps = heap.n_lengths = heap.n_live_bytes_plus_1 = 2;
    heap.n_stacks = below(run, 3);
    heap.allocator = pg_bytes_of(below(run, 2) ? "glibc" : "");
    heap.obstacle = pg_bytes_of(below(run, 20) ? "" : "it is static");
    heap.own_bytes = below(run, 3);
    Pagein__Bill bill = PAGEIN__BILL__INIT;
    bill.cgroup = pg_bytes_of("/service");
    bill.current_bytes = below(run, 999);
    Pagein__Cached cached = PAGEIN__CACHED__INIT;
    cached.file = below(run, RUN_FILES + 1);
    cached.runs = (uint64_t[]){below(run, RUN_FRAMES - 20), below(run, 9), below(run, 20)};
    cached.n_runs = 3;
    cached.is_shared_memory = below(run, 2);
    const Pagein__Note notes[] = {
        PG_NOTE_OF(SAMPLE, sample, &sample),
        PG_NOTE_OF(SAMPLE, sample, &sample),
        PG_NOTE_OF(HEAP_PAGES, heap_pages, &heap),
        PG_NOTE_OF(HEAP_PAGES, heap_pages, &heap),
        PG_NOTE_OF(BILL, bill, &bill),
        PG_NOTE_OF(CACHED, cached, &cached),
    };
    run->time_ns += 1000000;
    give_note(run, recent_space(run), &notes[below(run, G_N_ELEMENTS(notes))]);
}

static inline void give_item(RandomRun *run)
{
    uint32_t choice = below(run, 100);
    if (choice < 2)
        give_life_note(run);
    else if (choice < 10)
        give_naming_note(run);
    else if (choice < 25)
        give_mapping_note(run);
    else if (choice < 32)
        give_memory_note(run);
    else
        give_event(run);
}
