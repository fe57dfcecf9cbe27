#include "bench/collector_workload.h"

#include "lib/recording/bounds.h"
#include "lib/recording/bytes.h"

#define PROCESS_COUNT 16
#define PAGE_BYTES UINT64_C(4096)
#define HEAP UINT64_C(0x7f0000000000)
#define CODE UINT64_C(0x555500000000)

struct Workload {
    PgBatchWriter *writer;
    GRand *random;
    uint64_t time_ns;
    uint64_t frame_count;
    uint64_t pages_per_process;
    uint32_t *owners;  /* for each frame, its page's number in `resident`, plus 1 */
    uint8_t *resident; /* for each page of each process */
    uint64_t next_frame;
    uint64_t page;
    uint64_t ip;
    guint left_in_run;
};

Pagein__RunHeader workload_header(void)
{
    static uint32_t id[PG_RUN_ID_BYTES / sizeof(uint32_t)];
    for (size_t i = 0; i < G_N_ELEMENTS(id); i++)
        id[i] = g_random_int();
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    header.id = (ProtobufCBinaryData){sizeof id, (uint8_t *)id};
    header.producer = PAGEIN__PRODUCER__PRODUCER_EBPF;
    header.page_size = PAGE_BYTES;
    header.label = pg_bytes_of("benchmark");
    return header;
}

static void add_note(Workload *workload, uint32_t space, const Pagein__Note *note)
{
    PgItem item = {.kind = PG_KIND(NOTE), .space = space, .time_ns = 1, .note = note};
    pg_batch_writer_add(workload->writer, &item);
}

Workload *workload_new(PgBatchWriter *writer, uint64_t frame_count)
{
    Workload *workload = g_new0(Workload, 1);
    *workload = (Workload){.writer = writer,
                           .random = g_rand_new_with_seed(1),
                           .frame_count = frame_count,
                           .pages_per_process = 2 * frame_count / PROCESS_COUNT,
                           .owners = g_new0(uint32_t, frame_count),
                           .resident = g_new0(uint8_t, 2 * frame_count)};
    for (uint32_t space = 1; space <= PROCESS_COUNT; space++) {
        Pagein__ProcessStart start = PAGEIN__PROCESS_START__INIT;
        start.pid = 1000 + space;
        add_note(workload, space, &PG_NOTE_OF(PROCESS_START, process_start, &start));
        Pagein__Mapping heap = PAGEIN__MAPPING__INIT;
        heap.start = HEAP;
        heap.size_bytes = workload->pages_per_process * PAGE_BYTES;
        add_note(workload, space, &PG_NOTE_OF(MAP, map, &heap));
    }
    return workload;
}

void workload_free(Workload *workload)
{
    g_rand_free(workload->random);
    g_free(workload->owners);
    g_free(workload->resident);
    g_free(workload);
}

static uint32_t below(Workload *workload, uint64_t limit)
{
    return g_rand_int(workload->random) % limit;
}

static PgItem event_at(Workload *workload, Pagein__Kind kind, uint64_t page, uint64_t frame)
{
    workload->time_ns += 500 + below(workload, 4000);
    return (PgItem){.kind = kind,
                    .space = 1 + page / workload->pages_per_process,
                    .time_ns = workload->time_ns,
                    .event = {.address = HEAP + page % workload->pages_per_process * PAGE_BYTES,
                              .frame = 1 + frame}};
}

static uint64_t next_absent_page(Workload *workload)
{
    uint64_t page_count = 2 * workload->frame_count;
    workload->page = (workload->page + 1) % page_count;
    while (workload->left_in_run == 0 || workload->resident[workload->page]) {
        workload->page = below(workload, page_count);
        workload->ip = CODE + 1237 * (uint64_t)below(workload, 1 + below(workload, 400));
        workload->left_in_run = 1 + below(workload, 32);
    }
    workload->left_in_run--;
    return workload->page;
}

void workload_step(Workload *workload)
{
    uint64_t frame = workload->next_frame;
    uint32_t *owner = &workload->owners[frame];
    PgItem item;
    if (*owner) {
        item = event_at(workload, PG_KIND(SWAP_OUT), *owner - 1, frame);
        item.event.swap_device = 1;
        item.event.swap_slot = *owner;
        item.event.reason = PAGEIN__REASON__REASON_KSWAPD;
        workload->resident[*owner - 1] = FALSE;
        *owner = 0;
    } else {
        uint64_t page = next_absent_page(workload);
        item = event_at(workload, PG_KIND(MINOR), page, frame);
        item.event.access = below(workload, 4) ? PG_ACCESS(WRITE) : PG_ACCESS(READ);
        item.event.address += 16 * (uint64_t)below(workload, 256);
        item.event.ip = workload->ip;
        item.event.tid = 1000 + item.space;
        item.event.latency_ns = 600 + below(workload, 2000);
        workload->resident[page] = TRUE;
        *owner = page + 1;
        workload->next_frame = (frame + 1) % workload->frame_count;
    }
    pg_batch_writer_add(workload->writer, &item);
}
