/*
 * The one filter, which says what part of a run counts. The command line's options and the
 * viewer's choices both make one, and a pass (pass.h) applies it. Every function takes NULL as the
 * filter that lets everything through.
 */
#pragma once

#include "lib/analysis/moment.h"
#include "lib/model/process.h"
#include "lib/recording/kinds.h"

/*
 * An item passes if it meets every part of the filter. It meets a list if the list is NULL or one
 * of its entries matches. A filter owns its members. It never changes once it is shared, so any
 * thread may read it.
 */
typedef struct {
    GArray *spaces;      /* uint32_t, in rising order */
    uint64_t space_bits; /* This has the pg_space_bit() of each entry of `spaces`. */
    GArray *pids;        /* uint32_t */
    GStrv programs;      /* Patterns with * and ?, for pg_process_name(). */
    GStrv cgroups;       /* Patterns for a cgroup or any above it, by its path or its last name. */
    GStrv mappings;      /* Patterns for a mapping's whole name, or for its last part. */
    PgKinds kinds;       /* The kinds of event that pass, or 0 for all kinds. */
    uint32_t causes;     /* A bit for each Pagein__Cause of fault that passes, or 0 for all. */
    GStrv threads;       /* Each is a tid, or a pattern for a thread's name. */
    PgMoment from;
    PgMoment until; /* The span ends just before this moment. */
    /* If the ends are marks, which must differ, the span begins again with each `from`. */
    gboolean repeats;
} PgFilter;

PgFilter *pg_filter_new(void);

/* Returns a new filter of these address spaces, or NULL if `count` is 0. */
PgFilter *pg_filter_of_spaces(const uint32_t *spaces, guint count);

/* Returns a new filter that differs from `filter`, which is not NULL, only in its span. */
PgFilter *pg_filter_with_span(const PgFilter *filter, PgMoment from, PgMoment until);

PgFilter *pg_filter_ref(PgFilter *filter);
void pg_filter_unref(PgFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgFilter, pg_filter_unref)

/*
 * Returns the bit that stands for an address space in a 64-bit set. Comparing two such sets shows
 * quickly that a batch has none of the wanted address spaces.
 */
static inline uint64_t pg_space_bit(uint32_t space)
{
    return UINT64_C(1) << space % 64;
}

/* Puts an array of uint32_t spaces into rising order, and leaves each in it once. */
void pg_spaces_sort(GArray *spaces);

gboolean pg_filter_has_same_spaces(const PgFilter *one, const PgFilter *other);
gboolean pg_filter_takes_space(const PgFilter *filter, uint32_t space);

/* Tells whether the filter leaves out any process at all. */
gboolean pg_filter_chooses_processes(const PgFilter *filter);

/*
 * Tells whether the filter takes a process, going by its present name and cgroup. `process` is NULL
 * for the kernel's events.
 */
gboolean pg_filter_takes_process(const PgFilter *filter, const PgProcess *process);

/* Tells whether the filter takes the process now, or took it under an earlier name or cgroup. */
gboolean pg_filter_ever_takes_process(const PgFilter *filter, const PgProcess *process);

/*
 * Tells whether the filter takes a mapping. `name` is a path, a name such as "[heap]", or NULL for
 * a place that has no name.
 */
gboolean pg_filter_takes_mapping(const PgFilter *filter, const char *name);

/* Tells whether the filter takes a thread. `name` is NULL if it is not known. */
gboolean pg_filter_takes_thread(const PgFilter *filter, uint32_t tid, const char *name);

/* Tells whether the filter chooses any thread by its name, and not by its tid. */
gboolean pg_filter_names_threads(const PgFilter *filter);
