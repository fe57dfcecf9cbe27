/*
 * A seeded imitation of a machine that swaps, as the eBPF probe would see it: 16 processes fault in
 * short runs from a few hundred places in their code, and a full memory gives up its oldest frames.
 */
#pragma once

#include "lib/recording/batch_writer.h"

typedef struct Workload Workload;

/* Adds the processes and their mappings to `writer`. They have twice as many pages as frames. */
Workload *workload_new(PgBatchWriter *writer, uint64_t frame_count);
void workload_free(Workload *workload);

/* Adds one event. */
void workload_step(Workload *workload);

/* A header with a random id, which lasts until the next call. */
Pagein__RunHeader workload_header(void);
