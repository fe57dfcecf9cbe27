/*
 * Makes the run of a machine under pressure: viewer_load FILE|HOST:PORT EVENTS GIB EVENTS_A_SECOND
 * Its memory is full from the start. Then each page that comes in from swap, in short runs at
 * random places, takes the frame of one that goes out. A rate of 0 writes FILE as fast as it can.
 * With 0 GIB it is a build machine instead, whose processes start, fault and exit.
 */
#include <stdlib.h>

#include "lib/base/error.h"
#include "lib/producer/producer.h"
#include "lib/recording/bytes.h"

#define PROCESSES 64
#define PAGE 4096
#define BASE UINT64_C(0x7f0000000000)
#define RUN_PAGES 16
#define JOB_PAGES 1024
#define STEP_NS 1000

typedef struct {
    PgProducer *producer;
    uint64_t time_ns;
    uint64_t frames_each; /* a process has twice as many pages, of which half are resident */
    uint64_t events;
} Machine;

static void add(Machine *machine, Pagein__Kind kind, uint32_t space, PgEvent event)
{
    PgItem item = {
        .kind = kind, .space = space, .time_ns = machine->time_ns += STEP_NS, .event = event};
    pg_producer_add(machine->producer, &item);
    machine->events++;
}

static void map(Machine *machine, uint32_t space, uint64_t first_page, uint64_t page_count)
{
    Pagein__Mapping mapping = PAGEIN__MAPPING__INIT;
    mapping.start = BASE + first_page * PAGE;
    mapping.size_bytes = page_count * PAGE;
    mapping.protection = 3;
    pg_producer_add_note(machine->producer, space, machine->time_ns,
                         &PG_NOTE_OF(MAP, map, &mapping));
}

static void start_process(Machine *machine, uint32_t space)
{
    Pagein__ProcessStart start = PAGEIN__PROCESS_START__INIT;
    start.pid = 1000 + space;
    start.n_command = 1;
    start.command = (ProtobufCBinaryData[]){pg_bytes_of("worker")};
    pg_producer_add_note(machine->producer, space, machine->time_ns,
                         &PG_NOTE_OF(PROCESS_START, process_start, &start));
}

static void run_job(Machine *machine, uint32_t space, GRand *random)
{
    start_process(machine, space);
    for (uint64_t page = 0; page < JOB_PAGES; page++) {
        if (page % RUN_PAGES == 0)
            map(machine, space, 2 * page, RUN_PAGES);
        add(machine, PG_KIND(MINOR), space,
            (PgEvent){.address = BASE + (2 * page - page % RUN_PAGES) * PAGE,
                      .frame = 1 + space % PROCESSES * JOB_PAGES + page,
                      .access = PG_ACCESS(WRITE),
                      .latency_ns = 1000 + g_rand_int(random) % 4096});
    }
    Pagein__ProcessEnd end = PAGEIN__PROCESS_END__INIT;
    pg_producer_add_note(machine->producer, space, machine->time_ns,
                         &PG_NOTE_OF(PROCESS_END, process_end, &end));
}

static void start_worker(Machine *machine, uint32_t space)
{
    start_process(machine, space);
    map(machine, space, 0, 2 * machine->frames_each);
    for (uint64_t page = 0; page < machine->frames_each; page += 512)
        add(machine, PG_KIND(RESIDENT), space,
            (PgEvent){.address = BASE + page * PAGE,
                      .extra_pages = 511,
                      .frame = 1 + (space - 1) * machine->frames_each + page});
}

/* Swaps a run of frames between the two pages that take turns in each. */
static void exchange(Machine *machine, uint64_t run, gboolean upper_is_in, GRand *random)
{
    uint32_t space = 1 + run * RUN_PAGES / machine->frames_each;
    for (uint64_t frame = run * RUN_PAGES; frame < (run + 1) * RUN_PAGES; frame++) {
        uint64_t pages[] = {frame % machine->frames_each,
                            frame % machine->frames_each + machine->frames_each};
        PgEvent event = {.address = BASE + pages[upper_is_in] * PAGE,
                         .frame = 1 + frame,
                         .swap_device = 1,
                         .swap_slot = 1 + 2 * frame + upper_is_in};
        add(machine, PG_KIND(SWAP_OUT), space, event);
        add(machine, PG_KIND(MAJOR), space,
            (PgEvent){.address = BASE + pages[!upper_is_in] * PAGE + g_rand_int(random) % PAGE,
                      .frame = 1 + frame,
                      .access = PG_ACCESS(WRITE),
                      .tid = 1000 + space,
                      .ip = 0x400000 + run % 200 * 64,
                      .latency_ns = 20000 + g_rand_int(random) % 4096});
    }
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    uint64_t events = strtoull(argv[2], NULL, 10);
    uint64_t frames = strtoull(argv[3], NULL, 10) << 18;
    uint64_t rate = strtoull(argv[4], NULL, 10);
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    header.producer = PAGEIN__PRODUCER__PRODUCER_EBPF;
    g_autoptr(GError) error = NULL;
    PgProducerOptions options = {.path = rate ? NULL : argv[1], .host = rate ? argv[1] : NULL};
    Machine machine = {pg_producer_new(&header, &options, &error), pg_clock_now_ns(),
                       frames / PROCESSES, 0};
    if (!machine.producer)
        return pg_error_exit_status(error);
    for (uint32_t space = 1; frames && space <= PROCESSES; space++)
        start_worker(&machine, space);

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree uint8_t *upper_is_in = g_malloc0(frames / RUN_PAGES);
    for (uint64_t start_ns = pg_clock_now_ns(); machine.events < events;) {
        if (frames) {
            uint64_t run = g_rand_int_range(random, 0, frames / RUN_PAGES);
            exchange(&machine, run, upper_is_in[run], random);
            upper_is_in[run] ^= 1;
        } else {
            run_job(&machine, 1 + machine.events / JOB_PAGES, random);
        }
        while (rate && machine.events * 1000000000 / rate > pg_clock_now_ns() - start_ns)
            g_usleep(2000);
        pg_producer_tick(machine.producer);
    }
    return !pg_producer_finish(machine.producer);
}
