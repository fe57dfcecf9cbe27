/* How far runs have been forwarded. Each function works within the caller's transaction. */
#pragma once

#include "server/store/database.h"

/*
 * How far one run has been forwarded. The store has this for each run from its start until its end
 * is forwarded, with or without --clickhouse.
 */
typedef struct {
    uint64_t run;  /* 0 if there is no such run */
    uint64_t copy; /* a random id for this store's copy of the run in ClickHouse */
    uint64_t batch_count;
    uint64_t event_count; /* includes the events in gaps */
    gboolean ended;
} Progress;

/* The one insert that may be under way. Its id is stored before any row carries it. */
typedef struct {
    uint64_t store; /* a random id for this store */
    uint64_t sequence;
    uint64_t insert_id;
} Ticket;

typedef struct {
    uint64_t event_count;
    uint64_t size_bytes; /* an estimate */
    uint64_t age_s;      /* the age of the oldest batch that waits */
} Lag;

Ticket forward_progress_ticket(Database *database);

/*
 * Stores an array of Progress, and replaces the ticket by one with this `sequence` and a new id.
 * Returns the new ticket.
 */
Ticket forward_progress_commit(Database *database, const GArray *progress, uint64_t sequence);

/*
 * Returns the progress of the first run after `run` that has something to forward. The result's
 * `run` is 0 if there is none.
 */
Progress forward_progress_next(Database *database, uint64_t run);

Progress forward_progress_find(Database *database, uint64_t copy);

Lag forward_progress_lag(Database *database);

/*
 * Records that retention drops the run's first `event_count` events. Call it before they go.
 * Returns how many of them were still waiting to be forwarded.
 */
uint64_t forward_progress_drop(Database *database, uint64_t run, uint64_t event_count);
