/*
 * fleet_runs FOLDER HOSTS EVENTS writes a seeded recording of EVENTS faults for each host.
 *
 * A host faults about 1,000 times a second, in bursts of 1 to 16 from one function. It runs 8
 * programs over 16 libraries of 256 functions, of which a few cause most.
 */
#include <math.h>
#include <sys/mman.h>

#include "bench/write_frames.h"
#include "lib/base/error.h"
#include "lib/recording/batch_writer.h"
#include "lib/recording/bounds.h"
#include "lib/recording/bytes.h"

#define PROGRAMS 8
#define LIBRARIES 16
#define FUNCTIONS 256
#define PAGE_BYTES UINT64_C(4096)
#define LIBRARY_BYTES (FUNCTIONS * PAGE_BYTES)
#define HEAP_PAGES 16384
#define CODE UINT64_C(0x7e0000000000)
#define HEAP UINT64_C(0x7f0000000000)
#define NS_PER_MS 1000000

static void add_note(PgBatchWriter *writer, uint32_t space, const Pagein__Note *note)
{
    pg_batch_writer_add(writer, &(PgItem){.kind = PG_KIND(NOTE), .space = space, .note = note});
}

static void add_library(PgBatchWriter *writer, uint32_t id)
{
    g_autofree char *path = g_strdup_printf("/usr/lib/x86_64-linux-gnu/libpart%u.so.1", id);
    Pagein__Segment segment = PAGEIN__SEGMENT__INIT;
    segment.file_size = segment.memory_size = LIBRARY_BYTES;
    segment.protection = PROT_READ | PROT_EXEC;
    Pagein__File file = PAGEIN__FILE__INIT;
    file.id = id;
    file.path = pg_bytes_of(path);
    file.n_segments = 1;
    file.segments = &(Pagein__Segment *){&segment};
    add_note(writer, 0, &PG_NOTE_OF(FILE, file, &file));
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        g_autofree char *name = g_strdup_printf("_ZN6part%02u5Table9handle%03uEPKcm", id, i);
        Pagein__Symbol symbol = PAGEIN__SYMBOL__INIT;
        symbol.file = id;
        symbol.address = i * PAGE_BYTES;
        symbol.size_bytes = PAGE_BYTES;
        symbol.name = pg_bytes_of(name);
        add_note(writer, 0, &PG_NOTE_OF(SYMBOL, symbol, &symbol));
    }
}

static void add_program(PgBatchWriter *writer, uint32_t space)
{
    g_autofree char *path = g_strdup_printf("/usr/bin/service%u", space);
    ProtobufCBinaryData command = pg_bytes_of(path);
    Pagein__ProcessStart start = PAGEIN__PROCESS_START__INIT;
    start.pid = 1000 + space;
    start.n_command = 1;
    start.command = &command;
    add_note(writer, space, &PG_NOTE_OF(PROCESS_START, process_start, &start));
    for (uint32_t id = 0; id <= LIBRARIES; id++) {
        Pagein__Mapping mapping = PAGEIN__MAPPING__INIT;
        mapping.start = id ? CODE + (id - 1) * LIBRARY_BYTES : HEAP;
        mapping.size_bytes = id ? LIBRARY_BYTES : HEAP_PAGES * PAGE_BYTES;
        mapping.kind =
            id ? PAGEIN__MAPPING_KIND__MAPPING_KIND_FILE : PAGEIN__MAPPING_KIND__MAPPING_KIND_HEAP;
        mapping.protection = PROT_READ | (id ? PROT_EXEC : PROT_WRITE);
        mapping.file = id;
        add_note(writer, space, &PG_NOTE_OF(MAP, map, &mapping));
    }
}

/* Below `limit`, with a chance of about 1 / n for n. */
static uint64_t skewed(GRand *random, uint64_t limit)
{
    return (uint64_t)pow((double)limit + 1, g_rand_double(random)) - 1;
}

static void add_faults(PgBatchWriter *writer, GRand *random, uint64_t event_count)
{
    PgItem item = {0};
    for (uint64_t i = 0, left = 0; i < event_count; i++, left--) {
        if (!left) {
            left = g_rand_int_range(random, 1, 17);
            item.space = 1 + skewed(random, PROGRAMS);
            item.event.tid = 1000 + item.space;
            item.event.ip = CODE + skewed(random, LIBRARIES * FUNCTIONS) * PAGE_BYTES;
            gboolean is_code = g_rand_int_range(random, 0, 4) == 0;
            item.event.access = is_code ? PG_ACCESS(EXEC) : PG_ACCESS(WRITE);
            item.event.address =
                is_code ? item.event.ip
                        : HEAP + g_rand_int_range(random, 0, HEAP_PAGES - 17) * PAGE_BYTES;
        }
        gboolean is_major = g_rand_int_range(random, 0, 100) == 0;
        item.kind = is_major ? PG_KIND(MAJOR) : PG_KIND(MINOR);
        item.time_ns += g_rand_int_range(random, 0, 2 * NS_PER_MS);
        item.event.address += item.event.access == PG_ACCESS(WRITE) ? PAGE_BYTES : 0;
        item.event.latency_ns = g_rand_int_range(random, 600, 2600) * (is_major ? 100 : 1);
        pg_batch_writer_add(writer, &item);
    }
}

static gboolean make(const char *folder, uint32_t number, uint64_t event_count, GError **error)
{
    g_autofree char *host = g_strdup_printf("web%u", number);
    g_autofree char *path = g_strdup_printf("%s/%s.pagein", folder, host);
    g_autoptr(PgRecordingWriter) file = pg_recording_writer_new(path, error);
    if (!file)
        return FALSE;
    uint32_t id[PG_RUN_ID_BYTES / sizeof(uint32_t)] = {number};
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    header.id = (ProtobufCBinaryData){sizeof id, (uint8_t *)id};
    header.producer = PAGEIN__PRODUCER__PRODUCER_EBPF;
    header.page_size = PAGE_BYTES;
    header.host = pg_bytes_of(host);
    header.label = pg_bytes_of(number % 2 ? "release-2" : "release-1");
    header.start_wall_ns = g_get_real_time() * 1000 - event_count * NS_PER_MS;
    write_frame(file, &PG_FRAME_OF(HEADER, header, &header));

    g_autoptr(PgBatchWriter) writer = pg_batch_writer_new(write_batch, file);
    g_autoptr(GRand) random = g_rand_new_with_seed(number);
    for (uint32_t library = 1; library <= LIBRARIES; library++)
        add_library(writer, library);
    for (uint32_t space = 1; space <= PROGRAMS; space++)
        add_program(writer, space);
    add_faults(writer, random, event_count);
    pg_batch_writer_flush(writer);
    Pagein__RunEnd end = pg_batch_writer_end(writer);
    write_frame(file, &PG_FRAME_OF(END, end, &end));
    return TRUE;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (argc != 4)
        pg_fail(&error, PG_ERROR_USAGE, "see the top of " __FILE__);
    for (uint32_t host = 0; !error && host < g_ascii_strtoull(argv[2], NULL, 10); host++)
        make(argv[1], host, g_ascii_strtoull(argv[3], NULL, 10), &error);
    return error ? pg_error_exit_status(error) : 0;
}
