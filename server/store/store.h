/* Keeps runs in the store. Each function works within the caller's transaction. */
#pragma once

#include "lib/recording/bounds.h"
#include "lib/recording/item.h"
#include "server/store/database.h"

typedef struct {
    uint8_t bytes[PG_RUN_ID_BYTES];
} RunId;

/* The batches after a run's last checkpoint. */
typedef struct {
    uint64_t after_batch;
    uint64_t event_count;
    uint64_t size_bytes;
    uint64_t since_s;
    uint64_t checkpoint_bytes; /* the size of that checkpoint */
} RunTail;

typedef struct {
    uint64_t run; /* 0 if there is no such run */
    RunId id;
    gboolean ended;
    uint64_t batch_count;   /* includes the batches in gaps, and those that were trimmed */
    uint64_t event_count;   /* includes the events in gaps, and those that were trimmed */
    uint64_t missing_count; /* the events in gaps */
    uint64_t lost_count;
    uint64_t size_bytes;
    uint64_t last_time_ns;
    uint64_t updated_s;
    uint64_t trimmed_batch_count;
    RunTail tail;
} Run;

uint64_t store_now_s(void);

Run store_run(Database *database, uint64_t run);
Run store_run_by_id(Database *database, const RunId *id);

/* Returns the newest run whose number is lower than `run`. */
Run store_run_before(Database *database, uint64_t run);

/*
 * Returns the run with this number, or the newest run if `run` is 0. Fails with the cause
 * NO_SUCH_RUN if there is none.
 */
Run store_find_run(Database *database, uint64_t run, GError **error);

/* Returns the highest number that a run has had, even a run that was removed. */
uint64_t store_highest_run(Database *database);

/* Makes sure that new runs get numbers above `run`. */
void store_reserve_runs(Database *database, uint64_t run);

void store_update_run(Database *database, const Run *run);

/*
 * Returns the run with this id, and starts it with `header` if it is new. Fails if the disk has no
 * room for a new run.
 */
Run store_open_run(Database *database, const RunId *id, GBytes *header, GError **error);

/* A Batch or a RunEnd, as far as the store looks into it. */
typedef struct {
    GBytes *frame;
    gboolean is_end;
    gboolean after_gap;
    uint64_t batches_before;
    uint64_t events_before;
    uint64_t event_count;
    uint64_t lost_count;
    uint64_t time_ns;
} Piece;

/*
 * Adds the piece to the store, updates `run`, and returns TRUE. If the run has the piece already,
 * this returns FALSE and sets no error. Fails if the piece is out of order or the disk is full.
 */
gboolean store_append(Database *database, Run *run, const Piece *piece, GError **error);

/* Takes the run out of sight at once. store_sweep() then frees its room. */
void store_remove_run(Database *database, uint64_t run);

/* Frees a bounded part of what was removed. Returns FALSE if there was nothing to free. */
gboolean store_sweep(Database *database);

/* Returns a new frame that holds the run's RunInfo. The caller frees it. */
Pagein__Frame *store_describe(Database *database, const Run *run, gboolean is_live);
