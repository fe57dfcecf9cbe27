/* What a file of `perf record` says of itself: its machine, its events and its binaries. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    PG_PERF_OTHER_EVENT,
    PG_PERF_ANY_FAULT, /* page-faults, which fires before the kernel knows the kind */
    PG_PERF_MINOR_FAULT,
    PG_PERF_MAJOR_FAULT,
    PG_PERF_EVENT_COUNT
} PgPerfEvent;

/* A string is NULL if the file does not have it. */
typedef struct {
    char *host;
    char *kernel;
    char *architecture;
    char *command;
    gboolean is_from_here;      /* it was recorded on this machine, under this kernel */
    uint64_t modified_ns;       /* of the file */
    gboolean is_cut;            /* it ends before its samples do */
    uint64_t reference_time_ns; /* one moment, on the samples' clock and since 1970; may be 0 */
    uint64_t reference_wall_ns;

    GHashTable *events; /* PgPerfEvent, by name */
    gboolean has_event[PG_PERF_EVENT_COUNT];
    gboolean has_stacks; /* these three hold for all the events */
    gboolean has_frames;
    gboolean has_page_sizes;
    gboolean omits_kernel;

    /* Some versions of perf print offsets in files where others print addresses. */
    gboolean has_offsets_in_stacks;

    GHashTable *build_ids; /* GBytes, by path */
} PgPerfFacts;

/* Fails, and says how to record, unless the file has faults with their addresses. */
gboolean pg_perf_facts_read(PgPerfFacts *facts, const char *path, GError **error);
void pg_perf_facts_clear(PgPerfFacts *facts);
