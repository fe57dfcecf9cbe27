/* Turns perf's records into the items of a run: processes, their mappings, and their faults. */
#pragma once

#include "lib/import/perf/script.h"
#include "lib/recording/batch_writer.h"

#define PG_PERF_PAGE_BYTES 4096

typedef struct PgPerfItems PgPerfItems;

/*
 * Returns a new converter, which borrows `writer` and `facts`. No item that it writes is older than
 * `start_time_ns`.
 */
PgPerfItems *pg_perf_items_new(PgBatchWriter *writer, const PgPerfFacts *facts,
                               uint64_t start_time_ns);
void pg_perf_items_free(PgPerfItems *items);

/* Writes the items for one record. A fault that is not known to be major becomes a minor one. */
void pg_perf_items_add(PgPerfItems *items, const PgPerfRecord *record);

void pg_perf_items_add_loss(PgPerfItems *items, uint64_t count, const char *cause);
