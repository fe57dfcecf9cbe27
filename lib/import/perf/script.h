/* The records of a file of `perf record`, parsed from what `perf script` prints. */
#pragma once

#include "lib/import/perf/facts.h"

typedef enum {
    PG_PERF_FAULT,
    PG_PERF_MAPPING,
    PG_PERF_NAME, /* of a thread */
    PG_PERF_EXEC,
    PG_PERF_FORK, /* of a process or a thread */
    PG_PERF_EXIT,
    PG_PERF_LOST,
    PG_PERF_UNREADABLE,
} PgPerfRecordKind;

/* With PgPerfFacts.has_offsets_in_stacks, `address` is an offset in `file`, if that is a file. */
typedef struct {
    uint64_t address;
    const char *file;
} PgPerfCaller;

/* Only the fields of its kind are set. */
typedef struct {
    PgPerfRecordKind kind;
    uint64_t time_ns; /* 0 for what was there before the recording began */
    uint32_t pid;
    uint32_t tid;
    uint32_t parent_pid;
    const char *name; /* of a thread, a program or a mapping */
    uint64_t count;   /* of lost records, or the faults that a sample stands for */

    PgPerfEvent event;
    uint64_t address; /* also a mapping's start */
    uint64_t physical_address;
    uint64_t page_size_bytes; /* 0 if it is not known */
    size_t depth;
    const PgPerfCaller *chain; /* innermost first; without stacks, only the instruction */

    uint64_t size_bytes;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    GBytes *build_id; /* may be NULL */
    uint32_t protection;
    gboolean shared;
} PgPerfRecord;

typedef struct PgPerfScript PgPerfScript;

/* Borrows `facts`. */
PgPerfScript *pg_perf_script_start(const PgPerfFacts *facts, const char *path, gboolean with_stacks,
                                   GError **error);
void pg_perf_script_free(PgPerfScript *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgPerfScript, pg_perf_script_free)

/* It lasts until the next call. NULL at the end, and with `error` set if perf failed. */
const PgPerfRecord *pg_perf_script_next(PgPerfScript *script, GError **error);

/* Each moves `at` past what it read: seconds with a fraction, or hex digits (NULL if none). */
gboolean pg_perf_take_time(char **at, uint64_t *time_ns);
GBytes *pg_perf_take_build_id(char **at);
