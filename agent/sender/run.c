#include "agent/sender/run.h"

#include <unistd.h>
#include <x86intrin.h>

#include "lib/base/error.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"

/* A run that is written as text has no producer, and needs no notes. */
static void add_item(void *data, const PgItem *item)
{
    const Run *run = data;
    if (run->producer)
        pg_producer_add(run->producer, item);
}

typedef struct {
    uint64_t time_ns;
    uint64_t cycles;
} Instant;

/* Reads both clocks a few times, and returns the pair that was read closest together. */
static Instant read_both_clocks(void)
{
    Instant best = {0};
    uint64_t best_gap = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        uint64_t before = __rdtsc();
        uint64_t time_ns = pg_clock_now_ns();
        uint64_t gap = __rdtsc() - before;
        if (gap < best_gap) {
            best = (Instant){time_ns, before + gap / 2};
            best_gap = gap;
        }
    }
    return best;
}

static uint64_t measure_cycles_per_second(void)
{
    Instant start = read_both_clocks();
    g_usleep(1000);
    Instant end = read_both_clocks();
    return (uint64_t)(1e9 * (double)(end.cycles - start.cycles) /
                      (double)(end.time_ns - start.time_ns));
}

Run *run_new(const SenderOptions *options, const RingSettings *settings)
{
    Run *run = g_new0(Run, 1);
    run->options = options;
    Pagein__RunHeader *header = &run->header;
    pagein__run_header__init(header);
    header->producer = PAGEIN__PRODUCER__PRODUCER_VALGRIND;
    header->facts = PG_FACTS_OF_VALGRIND | (settings->files ? PG_FACT(FIRST_READS) : 0);
    header->page_size = sysconf(_SC_PAGESIZE);
    header->label = pg_bytes_of(options->label);
    if (g_strcmp0(options->clock, "instructions") == 0)
        header->clock = PAGEIN__CLOCK__CLOCK_INSTRUCTIONS;
    header->cycles_per_second = measure_cycles_per_second();
    header->interval_instructions = settings->interval_instructions;
    header->stack_depth = settings->stack_depth;
    header->data_uses = settings->data != 0;
    header->calls = settings->calls != 0;
    header->call_times = settings->calls && settings->call_times;
    header->file_uses = settings->files != 0;
    header->names_omitted = g_strcmp0(options->symbols, "no") == 0;
    run->notes = (PgNoteWriter){.add = add_item, .data = run, .time_ns = &run->time_ns};
    PgNamerSink sink = pg_note_writer_namer_sink(&run->notes);
    run->namer = pg_namer_new(&sink, !header->names_omitted);
    return run;
}

gboolean run_is_text(const Run *run)
{
    return !run->options->out && !run->options->host;
}

gboolean run_start(Run *run, const char *const *command, GError **error)
{
    if (run_is_text(run) && run->header.calls)
        return pg_fail(error, PG_ERROR_USAGE,
                       "a text file cannot hold calls; add --pagein-out=FILE or --pagein-host");
    if (run_is_text(run))
        return TRUE;
    Pagein__RunHeader header = run->header;
    g_autofree char *directory = g_get_current_dir();
    g_autofree ProtobufCBinaryData *words = pg_bytes_of_command(command, &header.n_command);
    header.command = words;
    header.directory = pg_bytes_of(directory);
    header.start_time_ns = run->time_ns;
    PgProducerOptions outputs = {.path = run->options->out,
                                 .host = run->options->host,
                                 .key_file = run->options->key_file,
                                 .insecure = g_strcmp0(run->options->insecure, "yes") == 0};
    run->producer = pg_producer_new(&header, &outputs, error);
    if (run->producer)
        run->stacks = pg_stack_ids_new(&run->notes);
    if (run->producer && header.file_uses)
        run->files = pg_file_notes_new(run->producer, run->options->out);
    return run->producer != NULL;
}

void run_add_loss(Run *run, uint32_t space, const char *cause)
{
    pg_write_loss(&run->notes, space, 0, cause, 0);
    pg_say("%s", cause);
}

gboolean run_finish(Run *run)
{
    gboolean complete = !run->failed;
    if (run->producer) {
        g_clear_pointer(&run->files, pg_file_notes_free);
        pg_stack_ids_free(run->stacks);
        complete &= pg_producer_finish(run->producer);
    }
    pg_namer_free(run->namer);
    g_free(run);
    return complete;
}
