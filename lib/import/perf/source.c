#include "lib/import/perf/source.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/import/made_run.h"
#include "lib/import/perf/command.h"
#include "lib/import/perf/file.h"
#include "lib/import/perf/files.h"
#include "lib/import/perf/items.h"
#include "lib/recording/bounds.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"

#define MAX_LIMITATIONS 6
#define NEWER "it comes from a newer perf than this machine's, so read it with one as new; "
#define CUT_SHORT "it is cut short, so copy or record it again; "

typedef struct {
    char *path;
    char *input; /* perf is given this path, which may be that of `copy_fd`. */
    int copy_fd;
    PgPerfFacts facts;
    PgMadeRun run;
    PgPerfScript *script; /* It is NULL once all records have been read. */
    PgPerfItems *items;
    uint64_t start_time_ns;
    /* `twins` is the set of the numbers of the page-faults samples that major-faults repeats. */
    GHashTable *twins;
    uint64_t fault_count; /* This counts the samples so far, whatever their event. */
    uint64_t unsampled_count;
    uint64_t unreadable_count;
    GError *failure;
} PerfSource;

static void perf_source_free(void *state)
{
    PerfSource *perf = state;
    g_clear_error(&perf->failure);
    g_clear_pointer(&perf->items, pg_perf_items_free);
    g_clear_pointer(&perf->script, pg_perf_script_free);
    g_hash_table_unref(perf->twins);
    pg_made_run_clear(&perf->run);
    pg_perf_facts_clear(&perf->facts);
    if (perf->copy_fd >= 0)
        close(perf->copy_fd);
    g_free(perf->input);
    g_free(perf->path);
    g_free(perf);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfSource, perf_source_free)

typedef struct {
    uint64_t number;
    uint64_t address;
} Sample;

/*
 * Reads the file a first time to find the run's start time, which is needed for the records that
 * come first and have no time. If page-faults must stand for the minor faults, the reading goes on,
 * to find the samples that turned out to be major faults.
 */
static gboolean survey(PerfSource *perf, GError **error)
{
    g_autoptr(PgPerfScript) script = pg_perf_script_start(&perf->facts, perf->input, FALSE, error);
    if (!script)
        return FALSE;
    const gboolean *has = perf->facts.has_event;
    gboolean has_twins =
        has[PG_PERF_ANY_FAULT] && has[PG_PERF_MAJOR_FAULT] && !has[PG_PERF_MINOR_FAULT];
    g_autoptr(GHashTable) latest = g_hash_table_new_full(NULL, NULL, NULL, g_free); /* by tid */
    g_autoptr(GError) failure = NULL;
    uint64_t number = 0;
    for (const PgPerfRecord *record;
         (has_twins || !perf->start_time_ns) && (record = pg_perf_script_next(script, &failure));) {
        perf->start_time_ns = perf->start_time_ns ?: record->time_ns;
        if (record->kind != PG_PERF_FAULT)
            continue;
        void *tid = GUINT_TO_POINTER(record->tid);
        const Sample *before = g_hash_table_lookup(latest, tid);
        Sample sample = {++number, record->address};
        if (record->event == PG_PERF_ANY_FAULT)
            g_hash_table_insert(latest, tid, g_memdup2(&sample, sizeof sample));
        else if (before && before->address == record->address)
            g_hash_table_add(perf->twins, GSIZE_TO_POINTER(before->number));
    }
    return !failure || perf->start_time_ns ||
           pg_fail(error, PG_ERROR_FORMAT, "%s", failure->message);
}

static const PgPerfRecord *next_fault(PgPerfScript *script)
{
    const PgPerfRecord *record;
    while ((record = pg_perf_script_next(script, NULL)) && record->kind != PG_PERF_FAULT)
        continue;
    return record;
}

/*
 * In a program that is linked at a fixed address, an offset can pass for an address. So this reads
 * the faults with and without their stacks, and compares the first one in a binary's code.
 */
static gboolean has_offsets_in_stacks(const PerfSource *perf)
{
    g_autoptr(PgPerfScript) plain = pg_perf_script_start(&perf->facts, perf->input, FALSE, NULL);
    g_autoptr(PgPerfScript) stacks = pg_perf_script_start(&perf->facts, perf->input, TRUE, NULL);
    for (const PgPerfRecord *bare, *deep;
         plain && stacks && (bare = next_fault(plain)) && (deep = next_fault(stacks));)
        if ((int64_t)bare->chain[0].address > 0 && deep->depth && deep->chain[0].file[0] == '/' &&
            !g_pattern_match_simple("/tmp/perf-*.map", deep->chain[0].file))
            return deep->chain[0].address != bare->chain[0].address;
    return TRUE;
}

static gboolean read_facts(PerfSource *perf, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (pg_perf_facts_read(&perf->facts, perf->input, &failure))
        return TRUE;
    if (perf->copy_fd < 0 && strstr(failure->message, PG_PERF_FAILED) &&
        (perf->copy_fd = pg_perf_file_copy_as_older(perf->path)) >= 0) {
        g_free(perf->input);
        perf->input = g_strdup_printf("/proc/%d/fd/%d", getpid(), perf->copy_fd);
        pg_perf_facts_clear(&perf->facts);
        return read_facts(perf, error);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

/* Returns the advice to put before perf's own words when perf fails, or "" if there is none. */
static const char *likely_cause(const PerfSource *perf, const GError *failure)
{
    return perf->facts.is_cut ? CUT_SHORT
           : strstr(failure->message, PG_PERF_FAILED) && pg_perf_file_is_newer(perf->path) ? NEWER
                                                                                           : "";
}

static PgFacts facts_of(const PgPerfFacts *facts)
{
    const gboolean *has = facts->has_event;
    gboolean knows_minor =
        has[PG_PERF_MINOR_FAULT] || (has[PG_PERF_ANY_FAULT] && has[PG_PERF_MAJOR_FAULT]);
    return PG_FACT(MAPPINGS) | PG_FACT(FAULTS) | (knows_minor ? PG_FACT(MINOR_FAULTS) : 0) |
           (has[PG_PERF_MAJOR_FAULT] ? PG_FACT(MAJOR_FAULTS) : 0) |
           (facts->has_page_sizes ? PG_FACT(PAGE_SIZES) : 0) |
           (facts->omits_kernel ? 0 : PG_FACT(KERNEL_FAULTS));
}

static size_t list_limitations(const PgPerfFacts *facts, ProtobufCBinaryData *list)
{
    const gboolean *has = facts->has_event;
    size_t count = 0;
    if (has[PG_PERF_ANY_FAULT] && !has[PG_PERF_MINOR_FAULT] && !has[PG_PERF_MAJOR_FAULT])
        list[count++] =
            pg_bytes_of("perf's page-faults event does not say which faults were major; "
                        "record minor-faults,major-faults.");
    else if (!has[PG_PERF_MAJOR_FAULT])
        list[count++] = pg_bytes_of("Major faults are missing; record major-faults too.");
    else if (!has[PG_PERF_ANY_FAULT] && !has[PG_PERF_MINOR_FAULT])
        list[count++] = pg_bytes_of("Minor faults are missing; record minor-faults too.");
    if (facts->omits_kernel)
        list[count++] =
            pg_bytes_of("Faults that the kernel takes inside system calls are missing.");
    if (!facts->has_page_sizes)
        list[count++] = pg_bytes_of("A huge page counts as one small page; add --data-page-size.");
    list[count++] =
        pg_bytes_of("Latencies, swapping, the page cache, unmapping, arguments and exit statuses "
                    "are missing, and reads look like writes.");
    return count;
}

static void send_header(PerfSource *perf)
{
    const PgPerfFacts *facts = &perf->facts;
    ProtobufCBinaryData limitations[MAX_LIMITATIONS];
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    header.limitations = limitations;
    header.n_limitations = list_limitations(facts, limitations);
    g_autofree char *missing = pg_perf_files_list_missing(facts);
    g_autofree char *sentence = g_strdup_printf(
        "The recorded builds of %s were not found; --sysroot gives their names.", missing ?: "");
    if (missing)
        limitations[header.n_limitations++] = pg_bytes_of(sentence);

    g_auto(GStrv) words = g_strsplit(facts->command ?: "", " ", -1);
    g_autofree ProtobufCBinaryData *command =
        pg_bytes_of_command((const char *const *)words, &header.n_command);
    header.command = command;
    header.producer = PAGEIN__PRODUCER__PRODUCER_PERF;
    header.facts = facts_of(facts);
    header.host = pg_bytes_of(facts->host);
    header.kernel = pg_bytes_of(facts->kernel);
    header.architecture = pg_bytes_of(facts->architecture);
    header.page_size = PG_PERF_PAGE_BYTES;
    header.stack_depth = facts->has_stacks ? PG_MAX_STACK_DEPTH : 0;
    header.names_omitted = missing != NULL;
    header.start_time_ns = perf->start_time_ns;
    header.start_wall_ns =
        facts->reference_wall_ns
            ? facts->reference_wall_ns + (perf->start_time_ns - facts->reference_time_ns)
            : facts->modified_ns;
    pg_made_run_begin(&perf->run, header);
}

static void finish(PerfSource *perf)
{
    g_clear_pointer(&perf->script, pg_perf_script_free);
    if (perf->unsampled_count)
        pg_perf_items_add_loss(perf->items, perf->unsampled_count,
                               "perf took only samples of the faults; record all with -c 1");
    if (perf->unreadable_count) {
        g_autofree char *cause = g_strdup_printf(
            "%" PRIu64 " of the lines of `perf script` could not be read", perf->unreadable_count);
        pg_perf_items_add_loss(perf->items, 0, cause);
    }
    pg_made_run_finish(&perf->run, !perf->failure);
}

static gboolean is_repeated(PerfSource *perf, const PgPerfRecord *fault)
{
    perf->fault_count++;
    return fault->event == PG_PERF_ANY_FAULT &&
           (perf->facts.has_event[PG_PERF_MINOR_FAULT] ||
            g_hash_table_contains(perf->twins, GSIZE_TO_POINTER(perf->fault_count)));
}

static void read_record(PerfSource *perf)
{
    const PgPerfRecord *record = pg_perf_script_next(perf->script, &perf->failure);
    if (!record) {
        finish(perf);
        return;
    }
    if (record->kind == PG_PERF_FAULT) {
        if (is_repeated(perf, record))
            return;
        perf->unsampled_count += MAX(record->count, 1) - 1;
    }
    perf->unreadable_count += record->kind == PG_PERF_UNREADABLE;
    pg_perf_items_add(perf->items, record);
}

static Pagein__Frame *perf_source_read(void *state, GError **error)
{
    PerfSource *perf = state;
    while (g_queue_is_empty(&perf->run.frames) && perf->script)
        read_record(perf);
    if (g_queue_is_empty(&perf->run.frames) && perf->failure)
        pg_fail(error, PG_ERROR_DAMAGED, "%s is incomplete: %s%s", perf->path,
                likely_cause(perf, perf->failure), perf->failure->message);
    return g_queue_pop_head(&perf->run.frames);
}

static double perf_source_progress(const void *state)
{
    return ((const PerfSource *)state)->script ? 0 : 1;
}

PgSource *pg_perf_source_open(const char *path, GError **error)
{
    static const PgSourceKind kind = {perf_source_read, perf_source_progress, perf_source_free,
                                      NULL};
    g_autoptr(PerfSource) perf = g_new0(PerfSource, 1);
    perf->path = g_strdup(path);
    perf->input = g_strdup(path);
    perf->copy_fd = -1;
    perf->twins = g_hash_table_new(NULL, NULL);
    pg_made_run_init(&perf->run);
    g_autoptr(GError) failure = NULL;
    if (read_facts(perf, &failure) && survey(perf, &failure))
        perf->script =
            pg_perf_script_start(&perf->facts, perf->input, perf->facts.has_stacks, &failure);
    if (!perf->script) {
        const char *cause = likely_cause(perf, failure);
        g_propagate_prefixed_error(error, g_steal_pointer(&failure), "cannot read %s: %s", path,
                                   cause);
        return NULL;
    }
    perf->facts.has_offsets_in_stacks = perf->facts.has_stacks && has_offsets_in_stacks(perf);
    send_header(perf);
    perf->items = pg_perf_items_new(perf->run.writer, &perf->facts, perf->start_time_ns);
    return pg_source_new(path, &kind, g_steal_pointer(&perf), error);
}
