/* What a file of `perf record` says of itself: its machine, its events and its binaries. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    PG_PERF_OTHER_EVENT,
    PG_PERF_ANY_FAULT, /* This is page-faults, which fires before the kernel knows the kind. */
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
    gboolean is_from_here; /* The file was recorded on this machine, under this kernel. */
    uint64_t modified_ns;  /* This is when the file was last written. */
    gboolean is_cut;       /* The file ends before its samples do. */
    /*
     * These two give one moment, on the samples' clock and since 1970. They may be 0 for unknown.
     */
    uint64_t reference_time_ns;
    uint64_t reference_wall_ns;

    GHashTable *events; /* PgPerfEvent, by name */
    gboolean has_event[PG_PERF_EVENT_COUNT];
    gboolean has_stacks; /* Each of these three is set only if it holds for all the events. */
    gboolean has_frames;
    gboolean has_page_sizes;
    gboolean omits_kernel;

    /* Some versions of perf print offsets in files where others print addresses. */
    gboolean has_offsets_in_stacks;

    GHashTable *build_ids; /* GBytes, by path */
} PgPerfFacts;

/*
 * Fills in `facts` from the file at `path`. The caller must clear them even after a failure. Unless
 * the file has faults with their addresses and times, the function fails with advice on how to
 * record.
 */
gboolean pg_perf_facts_read(PgPerfFacts *facts, const char *path, GError **error);
void pg_perf_facts_clear(PgPerfFacts *facts);
