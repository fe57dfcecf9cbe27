/*
 * Facts say what kinds of information a run holds. A reader asks for the facts that it needs, and
 * never which recorder made the run. proto/pagein.proto gives the meaning of each fact.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "pagein.pb-c.h"

/* A set of facts, with a bit for each: PG_FACT(FAULTS) | PG_FACT(FRAMES). */
typedef uint64_t PgFacts;

#define PG_FACT(name) ((PgFacts)1 << PAGEIN__FACT__FACT_##name)
#define PG_FACT_COUNT (PAGEIN__FACT__FACT_SINGLE_PAGES + 1)

#define PG_KNOWN_FACTS (((PgFacts)1 << PG_FACT_COUNT) - 1)

/* A run that holds either of these has page events. */
#define PG_FACTS_OF_PAGES (PG_FACT(TOUCHES) | PG_FACT(FAULTS))

/* A run that lists no facts has these at best, by its recorder, before its options add any. */
#define PG_FACTS_OF_VALGRIND                                                                       \
    (PG_FACT(MAPPINGS) | PG_FACT(TOUCHES) | PG_FACT(WRITES) | PG_FACT(BLOCKS))
#define PG_FACTS_OF_PERF                                                                           \
    (PG_FACT(MAPPINGS) | PG_FACT(FAULTS) | PG_FACT(MINOR_FAULTS) | PG_FACT(MAJOR_FAULTS))
#define PG_FACTS_OF_EBPF                                                                           \
    (PG_FACTS_OF_PERF | PG_FACT(KERNEL_FAULTS) | PG_FACT(LATENCIES) | PG_FACT(FRAMES) |            \
     PG_FACT(POPULATED) | PG_FACT(PAGE_CACHE) | PG_FACT(PAGE_SIZES))

/*
 * Returns the facts that the header lists, and those that follow from its other fields. If the
 * header lists none, the facts are derived from its recorder and its limitations.
 */
PgFacts pg_run_facts(const Pagein__RunHeader *header);

/*
 * Returns whether the run holds any of `facts`. It is quickest for a fact that the header lists,
 * and a model's header lists all that its run holds.
 */
static inline gboolean pg_run_holds(const Pagein__RunHeader *header, PgFacts facts)
{
    return (header->facts & facts) || (pg_run_facts(header) & facts);
}

/*
 * Fails unless the run holds any of `facts`. The message names the run by `name`, and says what it
 * lacks and how to record that.
 */
gboolean pg_run_require(const Pagein__RunHeader *header, const char *name, PgFacts facts,
                        GError **error);

/* Fails if the run is a counted one. The message says that it has no single pages. */
gboolean pg_run_require_uncounted(const Pagein__RunHeader *header, const char *name,
                                  GError **error);

/* Fails with PG_ERROR_VERSION if the run requires a fact that this version does not know. */
gboolean pg_run_check_understood(const Pagein__RunHeader *header, const char *name, GError **error);

/*
 * Returns the version of a file that holds a run with these `required_facts`, and of a connection
 * that sends it. Programs that know only version 1 take no notice of required facts, so version 2
 * makes them refuse a run that they would count wrongly.
 */
static inline uint32_t pg_run_version(PgFacts required_facts)
{
    return required_facts ? 2 : 1;
}

/* Returns whether the run is a light one, in which an event may stand for many. */
static inline gboolean pg_run_is_counted(const Pagein__RunHeader *header)
{
    return (header->facts & PG_FACT(COUNTED)) != 0;
}

/* Returns whether the run says how much each fault mapped. */
static inline gboolean pg_run_knows_fault_bytes(const Pagein__RunHeader *header)
{
    return header->facts & PG_FACT(CAUSES) && !pg_run_is_counted(header);
}

/* Returns whether the run's KIND_MINOR stands for faults of which some may have been major. */
static inline gboolean pg_run_has_unsorted_faults(const Pagein__RunHeader *header)
{
    return pg_run_holds(header, PG_FACT(FAULTS)) && !pg_run_holds(header, PG_FACT(MINOR_FAULTS));
}

/* Returns pg_kind_name(), or "fault" for a fault that may have been either minor or major. */
const char *pg_run_kind_name(const Pagein__RunHeader *header, Pagein__Kind kind);

/* Returns the name that a fact has in JSON, such as "page-cache". */
const char *pg_fact_name(Pagein__Fact fact);

/*
 * Returns a new string that lists `facts`, with `conjunction` before the last one, such as "first
 * touches or page faults".
 */
char *pg_facts_describe(PgFacts facts, const char *conjunction);

/* Returns the name by which users know the run's recorder, such as "perf events". */
const char *pg_run_recorder(const Pagein__RunHeader *header);
