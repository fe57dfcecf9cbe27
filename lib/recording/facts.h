/*
 * What a run holds. A reader asks for the facts that it needs, and never which recorder made the
 * run. proto/pagein.proto gives the meaning of each fact.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "pagein.pb-c.h"

/* A set of facts, with a bit for each: PG_FACT(FAULTS) | PG_FACT(FRAMES). */
typedef uint64_t PgFacts;

#define PG_FACT(name) ((PgFacts)1 << PAGEIN__FACT__FACT_##name)
#define PG_FACT_COUNT (PAGEIN__FACT__FACT_DESCRIPTIONS + 1)

/* A run that holds either of these has page events. */
#define PG_FACTS_OF_PAGES (PG_FACT(TOUCHES) | PG_FACT(FAULTS))

/* What each recorder holds at its best, before the facts that its options add. */
#define PG_FACTS_OF_VALGRIND                                                                       \
    (PG_FACT(MAPPINGS) | PG_FACT(TOUCHES) | PG_FACT(WRITES) | PG_FACT(BLOCKS))
#define PG_FACTS_OF_PERF                                                                           \
    (PG_FACT(MAPPINGS) | PG_FACT(FAULTS) | PG_FACT(MINOR_FAULTS) | PG_FACT(MAJOR_FAULTS))
#define PG_FACTS_OF_EBPF                                                                           \
    (PG_FACTS_OF_PERF | PG_FACT(KERNEL_FAULTS) | PG_FACT(LATENCIES) | PG_FACT(FRAMES) |            \
     PG_FACT(POPULATED) | PG_FACT(PAGE_CACHE) | PG_FACT(PAGE_SIZES))

/*
 * The facts that the header lists, and those that follow from its other fields. For a header that
 * lists none, they are derived from its recorder and its limitations.
 */
PgFacts pg_run_facts(const Pagein__RunHeader *header);

/* Whether the run holds any of `facts`. It is quick for a model's header, which lists them all. */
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

/* Fails with PG_ERROR_VERSION if the run requires a fact that this version does not know. */
gboolean pg_run_check_understood(const Pagein__RunHeader *header, const char *name, GError **error);

/* Whether the run's KIND_MINOR stands for faults of which some may have been major. */
static inline gboolean pg_run_has_unsorted_faults(const Pagein__RunHeader *header)
{
    return pg_run_holds(header, PG_FACT(FAULTS)) && !pg_run_holds(header, PG_FACT(MINOR_FAULTS));
}

/* As pg_kind_name(), but a fault that may have been minor or major is called "fault". */
const char *pg_run_kind_name(const Pagein__RunHeader *header, Pagein__Kind kind);

/* The name of a fact in JSON, as "page-cache". */
const char *pg_fact_name(Pagein__Fact fact);

/* A new phrase that lists `facts`, joined by `conjunction`, as "first touches or page faults". */
char *pg_facts_describe(PgFacts facts, const char *conjunction);

/* The recorder as users know it, as "perf events". */
const char *pg_run_recorder(const Pagein__RunHeader *header);
