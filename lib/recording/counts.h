/* The one counter of page events. Every report, export, picture and fleet table adds them here. */
#pragma once

#include <string.h>

#include "lib/recording/item.h"
#include "lib/recording/kinds.h"

/*
 * Each row is X(field). Touches and faults count once each, and the last five count pages. Only the
 * summary knows that a page had been in the cache before, so it adds to the last two itself.
 */
#define PG_COUNTS(X)                                                                               \
    X(touches)         /* First touches. */                                                        \
    X(code_touches)    /* The first touches that fetched an instruction. */                        \
    X(written)         /* First writes to a page, whether or not it had been read before. */       \
    X(retouches)       /* First touches within an interval, of pages that are not new. */          \
    X(minor_faults)    /* These may include major ones; see pg_run_has_unsorted_faults(). */       \
    X(major_faults)    /* Faults that waited for storage. */                                       \
    X(fault_pages)     /* The pages that the faults mapped, if the run holds causes. */            \
    X(timed_faults)    /* The faults whose latency is known. */                                    \
    X(latency_ns)      /* The sum of those latencies. */                                           \
    X(swap_outs)       /* Pages that went to swap. */                                              \
    X(swap_refaults)   /* Pages that were needed again from swap. */                               \
    X(cache_evictions) /* Pages that left the page cache. */                                       \
    X(cache_rereads)   /* Pages that came back to the page cache, for whatever reason. */          \
    X(cache_refaults)  /* Pages on which a process faulted after they had left the cache. */

#define PG_COUNTS_FIELD(name) uint64_t name;
typedef struct {
    PG_COUNTS(PG_COUNTS_FIELD)
    uint64_t
        max_latency_ns; /* Only whole faults count here, since a counted one has only a mean. */
} PgCounts;

/*
 * In a counted run, these names stand in for the mapping of the events that lack one, and for the
 * function of the faults that no sample stands for.
 */
#define PG_COUNTED_NAME "[counted]"
#define PG_NOT_SAMPLED_NAME "[not sampled]"

/* Returns the number of events that an event stands for, whatever a filter makes of it. */
static inline uint64_t pg_event_count(const PgItem *item)
{
    return item->event.count ?: 1;
}

/* Returns one of `part_count` parts that add up to `amount`, with the larger ones evenly spaced. */
static inline uint64_t pg_even_part(uint64_t amount, uint64_t part_count, uint64_t index)
{
    uint64_t rest = amount % part_count;
    return amount / part_count + rest * (index + 1) / part_count - rest * index / part_count;
}

/*
 * Returns what an event adds to the total of its kind: an access counts once, and any other event
 * once for each page. `weight` is the number of events that the item stands for, which may be 0.
 */
static inline uint64_t pg_event_amount(const PgItem *item, uint64_t weight)
{
    return pg_kind_is(item->kind, PG_IS_ACCESS) ? weight : weight * (item->event.extra_pages + 1);
}

/* Counts a page event `weight` times. */
__attribute__((always_inline)) static inline void
pg_counts_add_event(PgCounts *counts, const PgItem *item, uint64_t weight)
{
    const PgEvent *event = &item->event;
    if (pg_kind_is_fault(item->kind)) {
        *(item->kind == PG_KIND(MAJOR) ? &counts->major_faults : &counts->minor_faults) += weight;
        counts->fault_pages += weight * (UINT64_C(1) + event->neighbour_pages);
        counts->timed_faults += event->latency_ns ? weight : 0;
        counts->latency_ns += weight * event->latency_ns;
        counts->max_latency_ns =
            MAX(counts->max_latency_ns, weight && !event->count ? event->latency_ns : 0);
    } else if (item->kind == PG_KIND(TOUCH)) {
        counts->touches += weight;
        counts->code_touches += event->access == PG_ACCESS(EXEC) ? weight : 0;
        counts->written += pg_access_writes(event->access) ? weight : 0;
    } else if (item->kind == PG_KIND(DIRTY)) {
        counts->written += weight;
    } else if (item->kind == PG_KIND(RETOUCH)) {
        counts->retouches += weight;
    } else if (item->kind == PG_KIND(SWAP_IN)) {
        counts->swap_refaults += pg_event_amount(item, weight);
    } else if (item->kind == PG_KIND(SWAP_OUT)) {
        counts->swap_outs += pg_event_amount(item, weight);
    } else if (item->kind == PG_KIND(CACHE_REMOVE)) {
        counts->cache_evictions += pg_event_amount(item, weight);
    }
}

/*
 * Returns the time that an item adds to the total that threads waited. A stall inside a fault adds
 * nothing, since the fault's latency includes it.
 */
static inline uint64_t pg_item_waited_ns(const PgItem *item)
{
    if (pg_item_note(item, PG_NOTE(STALL)))
        return item->note->stall->in_fault ? 0 : item->note->stall->duration_ns;
    return pg_kind_is_fault(item->kind) ? item->event.latency_ns : 0;
}

static inline void pg_counts_add(PgCounts *sum, const PgCounts *counts)
{
#define PG_COUNTS_ADD(name) sum->name += counts->name;
    PG_COUNTS(PG_COUNTS_ADD)
    sum->max_latency_ns = MAX(sum->max_latency_ns, counts->max_latency_ns);
}

/* A run has either first touches or faults, so their sum is whichever it has. */
static inline uint64_t pg_counts_page_ins(const PgCounts *counts)
{
    return counts->touches + counts->minor_faults + counts->major_faults;
}

static inline uint64_t pg_counts_refaults(const PgCounts *counts)
{
    return counts->swap_refaults + counts->cache_refaults;
}

static inline gboolean pg_counts_are_empty(const PgCounts *counts)
{
    return memcmp(counts, &(PgCounts){0}, sizeof *counts) == 0;
}
