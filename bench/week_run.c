/*
 * Writes a made-up week of a machine whose jobs come and go: week_run FILE
 * Every 4 s have a batch of 100 faults, of which a server takes half and a new job the others.
 * Every tenth job has a new program, with symbols, and the run says when that file has ended.
 */
#include "lib/base/error.h"
#include "lib/producer/writer/note_writer.h"
#include "lib/recording/batch_writer.h"
#include "lib/recording/bytes.h"
#include "lib/recording/frame.h"
#include "lib/recording/recording.h"

#define SECOND_NS UINT64_C(1000000000)
#define JOB_SECONDS 4
#define JOBS (7 * 24 * 3600 / JOB_SECONDS)
#define FAULTS_EACH 50
#define JOBS_PER_PROGRAM 10
#define SYMBOLS 20
#define PAGE 4096
#define SERVER 1
#define SERVER_PAGES 16384
#define CODE 0x400000
#define HEAP (UINT64_C(1) << 32)

typedef struct {
    PgRecordingWriter *file;
    PgBatchWriter *batches;
    PgNoteWriter notes;
    GRand *random;
    uint64_t time_ns;
    Pagein__RunEnd end;
} Week;

static void write_frame(const Week *week, const Pagein__Frame *frame)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) encoded = pg_frame_encode(frame);
    if (!pg_recording_writer_append(week->file, encoded, &error))
        g_error("%s", error->message);
}

static void write_batch(const Pagein__Batch *batch, void *data)
{
    Week *week = data;
    write_frame(week, &PG_FRAME_OF(BATCH, batch, (Pagein__Batch *)batch));
    week->end.batch_count++;
    week->end.event_count += batch->event_count;
}

static void describe_program(Week *week, uint32_t id)
{
    g_autofree char *path = g_strdup_printf("/jobs/%08x", g_rand_int(week->random));
    PgFile *file = pg_file_new(id, path);
    Elf64_Phdr segment = {PT_LOAD, PF_R | PF_X, .p_filesz = PAGE, .p_memsz = PAGE};
    g_array_append_val(file->segments, segment);
    pg_write_file(&week->notes, file);
    for (uint64_t i = 0; i < SYMBOLS; i++) {
        g_autofree char *name = g_strdup_printf("step_%08x", g_rand_int(week->random));
        pg_write_symbol(&week->notes, file, PG_SYMBOL_FUNCTION, &(PgSymbol){i * 64, 64, name});
    }
    pg_file_free(file);
}

static void start(Week *week, uint32_t space, const char *name, uint32_t program)
{
    pg_write_start(&week->notes, space,
                   &(PgProcessStart){.pid = 100 + space, .command = (const char *[]){name, NULL}});
    Pagein__Mapping mapping = PAGEIN__MAPPING__INIT;
    mapping.start = HEAP;
    mapping.size_bytes = (uint64_t)SERVER_PAGES * PAGE;
    pg_write_note(&week->notes, space, PG_NOTE_OF(MAP, map, &mapping));
    mapping.start = CODE;
    mapping.size_bytes = PAGE;
    mapping.kind = PAGEIN__MAPPING_KIND__MAPPING_KIND_FILE;
    mapping.protection = 5;
    mapping.file = program;
    pg_write_note(&week->notes, space, PG_NOTE_OF(MAP, map, &mapping));
}

static void fault(Week *week, uint32_t space, uint64_t page)
{
    week->time_ns += g_rand_int_range(week->random, 1, 10000000);
    PgItem item = {PG_KIND(MINOR), space, week->time_ns,
                   .event = {.address = HEAP + page * PAGE,
                             .frame = 1 + page + (space == SERVER ? 0 : SERVER_PAGES),
                             .access = PG_ACCESS(WRITE),
                             .ip = CODE + g_rand_int_range(week->random, 0, SYMBOLS * 64),
                             .latency_ns = g_rand_int_range(week->random, 500, 4000)}};
    pg_batch_writer_take(week->batches, &item);
}

static void run_job(Week *week, uint32_t job)
{
    uint32_t space = SERVER + 1 + job;
    uint32_t program = SERVER + 1 + job / JOBS_PER_PROGRAM;
    if (job % JOBS_PER_PROGRAM == 0)
        describe_program(week, program);
    start(week, space, "job", program);
    for (uint64_t page = 0; page < FAULTS_EACH; page++) {
        fault(week, space, page);
        fault(week, SERVER, g_rand_int_range(week->random, 0, SERVER_PAGES));
    }
    pg_write_end(&week->notes, space, PAGEIN__ENDING__ENDING_EXIT, 0, 0);
    Pagein__FileEnd end = PAGEIN__FILE_END__INIT;
    end.n_ids = 1;
    end.ids = &program;
    if (job % JOBS_PER_PROGRAM == JOBS_PER_PROGRAM - 1)
        pg_write_note(&week->notes, 0, PG_NOTE_OF(FILE_END, file_end, &end));
    pg_batch_writer_flush(week->batches);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    g_autoptr(GError) error = NULL;
    g_autoptr(PgRecordingWriter) file = pg_recording_writer_new(argv[1], &error);
    if (!file)
        return pg_error_exit_status(error);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Week week = {file, .random = random, .time_ns = SECOND_NS, .end = PAGEIN__RUN_END__INIT};
    week.batches = pg_batch_writer_new(write_batch, &week);
    week.notes = (PgNoteWriter){pg_batch_writer_take, week.batches, &week.time_ns, NULL};

    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    header.id = pg_bytes_of("a made-up week..");
    header.producer = PAGEIN__PRODUCER__PRODUCER_EBPF;
    header.start_time_ns = week.time_ns;
    header.start_wall_ns = 1700000000 * SECOND_NS;
    write_frame(&week, &PG_FRAME_OF(HEADER, header, &header));
    describe_program(&week, SERVER);
    start(&week, SERVER, "server", SERVER);
    for (uint32_t job = 0; job < JOBS; job++) {
        week.time_ns = (job * JOB_SECONDS + 1) * SECOND_NS;
        run_job(&week, job);
    }
    pg_batch_writer_free(week.batches);
    week.end.time_ns = week.time_ns;
    write_frame(&week, &PG_FRAME_OF(END, end, &week.end));
    return 0;
}
