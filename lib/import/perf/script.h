/* The records of a file of `perf record`, parsed from what `perf script` prints. */
#pragma once

#include "lib/import/perf/facts.h"

typedef enum {
    PG_PERF_FAULT,
    PG_PERF_MAPPING,
    PG_PERF_NAME, /* This record gives a thread's name. */
    PG_PERF_EXEC,
    PG_PERF_FORK, /* A process or a thread has begun. */
    PG_PERF_EXIT,
    PG_PERF_LOST,
    PG_PERF_UNREADABLE,
} PgPerfRecordKind;

/*
 * One entry of a call chain. If PgPerfFacts.has_offsets_in_stacks is set, and `file` names a real
 * file, then `address` is an offset in that file.
 */
typedef struct {
    uint64_t address;
    const char *file;
} PgPerfCaller;

/* A record sets only the fields that belong to its kind. */
typedef struct {
    PgPerfRecordKind kind;
    uint64_t time_ns; /* It is 0 for what was there before the recording began. */
    uint32_t pid;
    uint32_t tid;
    uint32_t parent_pid;
    const char *name; /* This names a thread, a program or a mapping. */
    uint64_t count;   /* This counts lost records, or the faults that a sample stands for. */

    PgPerfEvent event;
    uint64_t address; /* This is a fault's address, or a mapping's start. */
    uint64_t physical_address;
    uint64_t page_size_bytes; /* 0 if it is not known */
    size_t depth;
    /* The chain begins with the innermost entry. Without stacks, it has only the instruction. */
    const PgPerfCaller *chain;

    uint64_t size_bytes;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    GBytes *build_id; /* may be NULL */
    uint32_t protection;
    gboolean shared;
} PgPerfRecord;

typedef struct PgPerfScript PgPerfScript;

/*
 * Starts `perf script` on the file at `path`. Returns a new script, which borrows `facts`, or NULL
 * with `error` set if perf cannot be started.
 */
PgPerfScript *pg_perf_script_start(const PgPerfFacts *facts, const char *path, gboolean with_stacks,
                                   GError **error);
void pg_perf_script_free(PgPerfScript *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgPerfScript, pg_perf_script_free)

/*
 * Returns the next record, which lasts until the next call. Returns NULL at the end, and then sets
 * `error` if perf failed.
 */
const PgPerfRecord *pg_perf_script_next(PgPerfScript *script, GError **error);

/* Reads seconds with a fraction, and moves `*at` past them. Returns FALSE if there are none. */
gboolean pg_perf_take_time(char **at, uint64_t *time_ns);

/* Reads hex digits, and moves `*at` past them. Returns new bytes, or NULL if there are none. */
GBytes *pg_perf_take_build_id(char **at);
