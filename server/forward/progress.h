/* How far runs have been forwarded. Each function works within the caller's transaction. */
#pragma once

#include "server/store/store.h"

/* A run has one from its start, with or without --clickhouse, until its end is forwarded. */
typedef struct {
    uint64_t run;  /* 0: none */
    uint64_t copy; /* random: names this store's copy of the run in ClickHouse */
    uint64_t batch_count;
    uint64_t event_count; /* with those in gaps */
    gboolean ended;
} Progress;

/* The one insert that may be under way. Its id is stored before any row carries it. */
typedef struct {
    uint64_t store; /* random: names this store */
    uint64_t sequence;
    uint64_t insert_id;
} Ticket;

typedef struct {
    uint64_t event_count;
    uint64_t size_bytes; /* an estimate */
    uint64_t age_s;      /* of the oldest batch that waits */
} Lag;

Ticket forward_store_ticket(Database *database);

/* Stores an array of Progress, and replaces the ticket by one with this number and a new id. */
Ticket forward_store_commit(Database *database, const GArray *progress, uint64_t sequence);

/* Of the first run after `run` that has something to forward. */
Progress forward_store_next(Database *database, uint64_t run);

Progress forward_store_find(Database *database, uint64_t copy);

Lag forward_store_lag(Database *database);

/* Call it before the run's first `event_count` events go. Gives how many were still waiting. */
uint64_t forward_store_drop(Database *database, uint64_t run, uint64_t event_count);
