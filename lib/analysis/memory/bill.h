/* Explains what the kernel charges to the recorded cgroup, against its memory.current. */
#pragma once

#include "lib/analysis/memory/census.h"

/* The first three parts come from the run's own pages, and the others from memory.stat. */
typedef enum {
    PG_BILL_PROCESSES,
    PG_BILL_MAPPED_FILES,
    PG_BILL_CACHED_FILES,
    PG_BILL_SHARED_MEMORY,
    PG_BILL_PAGE_TABLES,
    PG_BILL_KERNEL,
    PG_BILL_SOCKETS,
    PG_BILL_SWAP_CACHE,
    PG_BILL_PART_COUNT
} PgBillPart;

typedef struct {
    char *path;
    uint64_t size_bytes;
    uint64_t mapped_bytes;
    gboolean is_shared_memory;
} PgBilledFile;

/* A bill owns all that it points to. */
typedef struct {
    char *cgroup;
    uint64_t time_ns;
    uint64_t current_bytes;
    uint64_t parts[PG_BILL_PART_COUNT];
    uint64_t explained_bytes; /* This is the sum of the parts. */
    /* The kernel's own figures for what the first three parts explain. */
    uint64_t anonymous_bytes;
    uint64_t file_bytes;
    /* The processes map this much of files that others are charged for. */
    uint64_t elsewhere_bytes;
    GArray *files; /* PgBilledFile, the largest first */
} PgBill;

/*
 * Returns the bill of the model's latest Bill note, or NULL if it has had none. The parts add up
 * best just after such a note.
 */
PgBill *pg_bill_explain(const PgModel *model, PgOwnerBook *book);
void pg_bill_free(PgBill *bill);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgBill, pg_bill_free)
