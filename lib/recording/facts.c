#include "lib/recording/facts.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/recording/bytes.h"
#include "lib/recording/kinds.h"

/* These facts say something of each page, so counting leaves them out. */
#define FACTS_OF_EACH_PAGE                                                                         \
    (PG_FACT(SINGLE_PAGES) | PG_FACT(FRAMES) | PG_FACT(POPULATED) | PG_FACT(PAGE_SIZES))
#define UNDER_VALGRIND "with `pagein record`"
#define NATIVELY "with `pagein record --native`"
#define WITH_EBPF "as root with `pagein record --native`"
#define WITH_EBPF_AND(option) "as root with `pagein record --native " option "`"
#define WITH_FENTRY "with `pagein-probe --mode fentry`"
#define FACT(name) [PAGEIN__FACT__FACT_##name]

static const struct {
    const char *name;
    const char *phrase;
    const char *way; /* This completes the advice "record it ...". */
} FACTS[PG_FACT_COUNT] = {
    FACT(TOUCHES) = {"touches", "first touches", UNDER_VALGRIND},
    FACT(WRITES) = {"writes", "first writes", UNDER_VALGRIND},
    FACT(BLOCKS) = {"blocks", "executed code", UNDER_VALGRIND},
    FACT(FUNCTION_STARTS) = {"function-starts", "order of functions",
                             "with `pagein record --functions`"},
    FACT(MAPPINGS) = {"mappings", "mappings", UNDER_VALGRIND},
    FACT(FAULTS) = {"faults", "page faults", NATIVELY},
    FACT(MINOR_FAULTS) = {"minor-faults", "counts of minor faults", NATIVELY},
    FACT(MAJOR_FAULTS) = {"major-faults", "counts of major faults", NATIVELY},
    FACT(KERNEL_FAULTS) = {"kernel-faults", "faults inside system calls", WITH_EBPF},
    FACT(LATENCIES) = {"latencies", "latencies", WITH_EBPF},
    FACT(FRAMES) = {"frames", "physical frames", WITH_EBPF},
    FACT(POPULATED) = {"populated", "pages mapped without a trap", WITH_FENTRY},
    FACT(PAGE_CACHE) = {"page-cache", "page cache", WITH_EBPF},
    FACT(NAMES) = {"names", "names", "without --no-symbols"},
    FACT(STACKS) = {"stacks", "stacks", "with `pagein record --stacks N`"},
    FACT(INTERVALS) = {"intervals", "intervals", "with `pagein record --interval N`"},
    FACT(DATA_USES) = {"data-uses", "uses of static data", "with `pagein record --data`"},
    FACT(CALLS) = {"calls", "calls", "with `pagein record --calls`"},
    FACT(CALL_TIMES) = {"call-times", "times of calls", "with `pagein record --call-times`"},
    FACT(FILE_USES) = {"file-uses", "uses of files", "with `pagein record --files`"},
    FACT(PAGE_SIZES) = {"page-sizes", "sizes of pages",
                        NATIVELY ", or `perf record --data-page-size`"},
    FACT(CAUSES) = {"causes", "causes of faults", WITH_EBPF},
    FACT(THREAD_NAMES) = {"thread-names", "names of threads", NATIVELY},
    FACT(STACK_ENDS) = {"stack-ends", "ends of stacks", "with `pagein record --native --stacks N`"},
    FACT(POPULATE_CALLS) = {"populate-calls", "calls that map pages without a trap", WITH_EBPF},
    FACT(STALLS) = {"stalls", "stalls", WITH_EBPF},
    FACT(THROTTLES) = {"throttles", "throttling by memory.high", WITH_FENTRY},
    FACT(READ_WAITS) = {"read-waits", "waits inside read()", WITH_FENTRY},
    FACT(KILLS) = {"kills", "OOM kills", WITH_EBPF},
    FACT(LIMITS) = {"limits", "limits of cgroups", "with cgroup v2, " WITH_EBPF},
    FACT(NEIGHBOURS) = {"neighbours", "other processes' use of memory", WITH_EBPF},
    FACT(SAMPLES) = {"samples", "samples of accesses", WITH_EBPF_AND("--interval 1s")},
    FACT(HEAP) = {"heap", "allocations", WITH_EBPF_AND("--heap")},
    FACT(BILL) = {"bill", "charges to a cgroup",
                  "with `pagein-probe --cgroup`, under the memory controller of cgroup v2"},
    FACT(FIRST_READS) = {"first-reads", "times of reads", UNDER_VALGRIND},
    FACT(COUNTED) = {"counted", "counted events", "with `pagein-probe --light`"},
    FACT(SWAPPING) = {"swapping", "swapping", WITH_EBPF},
    FACT(SINGLE_PAGES) = {"single-pages", "single pages", "without --light"},
    FACT(TIMES) = {"times", "times or marks", UNDER_VALGRIND},
    FACT(DESCRIPTIONS) = {"descriptions", "descriptions of code", "with `valgrind --tool=pagein`"},
};

/* A run that lists no facts says what it lacks only in sentences, which begin like these. */
static const struct {
    const char *start;
    PgFacts lacking;
} LIMITATIONS[] = {
    {"Pages mapped without a trap", PG_FACT(POPULATED)},
    {"The page cache is missing", PG_FACT(PAGE_CACHE)},
    {"Faults that the kernel takes inside system calls", PG_FACT(KERNEL_FAULTS)},
    {"perf's page-faults event does not say", PG_FACT(MINOR_FAULTS) | PG_FACT(MAJOR_FAULTS)},
    {"Major faults are missing", PG_FACT(MAJOR_FAULTS)},
    {"Minor faults are missing", PG_FACT(MINOR_FAULTS)},
};

static PgFacts facts_of_recorder(Pagein__Producer producer)
{
    switch (producer) {
    case PAGEIN__PRODUCER__PRODUCER_EBPF:
        return PG_FACTS_OF_EBPF;
    case PAGEIN__PRODUCER__PRODUCER_PERF:
        return PG_FACTS_OF_PERF | PG_FACT(KERNEL_FAULTS);
    case PAGEIN__PRODUCER__PRODUCER_TEXT:
        return PG_FACT(TOUCHES);
    case PAGEIN__PRODUCER__PRODUCER_BREAKPOINTS:
        return PG_FACT(MAPPINGS) | PG_FACT(FUNCTION_STARTS);
    case PAGEIN__PRODUCER__PRODUCER_SYSTEM_CALLS:
        return PG_FACT(MAPPINGS);
    default:
        return PG_FACTS_OF_VALGRIND;
    }
}

static gboolean is_of_whole_machine(const Pagein__RunHeader *header)
{
    g_auto(GStrv) words = pg_bytes_dup_all(header->command, header->n_command);
    return *words && g_str_has_suffix(*words, "pagein-probe") &&
           g_strv_contains((const char *const *)words, "--all");
}

static PgFacts derive_facts(const Pagein__RunHeader *header)
{
    PgFacts facts = facts_of_recorder(header->producer);
    if (header->producer == PAGEIN__PRODUCER__PRODUCER_EBPF && is_of_whole_machine(header))
        facts |= PG_FACT(NEIGHBOURS);
    for (size_t i = 0; i < header->n_limitations; i++)
        for (size_t known = 0; known < G_N_ELEMENTS(LIMITATIONS); known++) {
            size_t length = strlen(LIMITATIONS[known].start);
            if (header->limitations[i].len >= length &&
                memcmp(header->limitations[i].data, LIMITATIONS[known].start, length) == 0)
                facts &= ~LIMITATIONS[known].lacking;
        }
    return facts;
}

PgFacts pg_run_facts(const Pagein__RunHeader *header)
{
    gboolean is_text = header->producer == PAGEIN__PRODUCER__PRODUCER_TEXT;
    PgFacts facts = header->facts ?: derive_facts(header);
    return facts | (facts & (PG_FACT(FRAMES) | PG_FACT(COUNTED)) ? PG_FACT(SWAPPING) : 0) |
           (facts & PG_FACTS_OF_PAGES && !(facts & PG_FACT(COUNTED)) ? PG_FACT(SINGLE_PAGES) : 0) |
           (is_text ? PG_FACT(DESCRIPTIONS) : PG_FACT(TIMES)) |
           (header->names_omitted ? 0 : PG_FACT(NAMES)) |
           (header->stack_depth ? PG_FACT(STACKS) : 0) |
           (header->interval_instructions ? PG_FACT(INTERVALS) : 0) |
           (header->data_uses ? PG_FACT(DATA_USES) : 0) | (header->calls ? PG_FACT(CALLS) : 0) |
           (header->call_times ? PG_FACT(CALL_TIMES) : 0) |
           (header->file_uses ? PG_FACT(FILE_USES) : 0);
}

const char *pg_run_kind_name(const Pagein__RunHeader *header, Pagein__Kind kind)
{
    return kind == PG_KIND(MINOR) && pg_run_has_unsorted_faults(header) ? "fault"
                                                                        : pg_kind_name(kind);
}

const char *pg_fact_name(Pagein__Fact fact)
{
    return FACTS[fact].name;
}

char *pg_facts_describe(PgFacts facts, const char *conjunction)
{
    GString *text = g_string_new(NULL);
    for (facts &= PG_KNOWN_FACTS; facts; facts &= facts - 1) {
        gboolean is_last = !(facts & (facts - 1));
        if (text->len && is_last)
            g_string_append_printf(text, " %s ", conjunction);
        else if (text->len)
            g_string_append(text, ", ");
        g_string_append(text, FACTS[__builtin_ctzll(facts)].phrase);
    }
    return g_string_free(text, FALSE);
}

const char *pg_run_recorder(const Pagein__RunHeader *header)
{
    static const char *const recorders[] = {
        "an unknown recorder", "Valgrind",    "eBPF",   "perf events",
        "a text file",         "breakpoints", "ptrace",
    };
    if (header->producer == PAGEIN__PRODUCER__PRODUCER_EBPF && pg_run_is_counted(header))
        return "eBPF (--light)";
    return recorders[(unsigned)header->producer < G_N_ELEMENTS(recorders) ? header->producer : 0];
}

gboolean pg_run_require_uncounted(const Pagein__RunHeader *header, const char *name, GError **error)
{
    return !pg_run_is_counted(header) ||
           pg_fail(error, PG_ERROR_FAILED,
                   "%s holds no single pages, as it is a light run; record it without --light",
                   name);
}

gboolean pg_run_require(const Pagein__RunHeader *header, const char *name, PgFacts facts,
                        GError **error)
{
    if (pg_run_holds(header, facts))
        return TRUE;
    if (facts & FACTS_OF_EACH_PAGE && !pg_run_require_uncounted(header, name, error))
        return FALSE;
    g_autofree char *lacking = pg_facts_describe(facts, "or");
    return pg_fail(error, PG_ERROR_FAILED, "%s holds no %s, as it comes from %s; record it %s",
                   name, lacking, pg_run_recorder(header), FACTS[__builtin_ctzll(facts)].way);
}

gboolean pg_run_check_understood(const Pagein__RunHeader *header, const char *name, GError **error)
{
    return !(header->required_facts & ~PG_KNOWN_FACTS) ||
           pg_fail(error, PG_ERROR_VERSION,
                   "cannot read %s: it holds events that this pagein would count wrongly; use a "
                   "newer pagein",
                   name);
}
