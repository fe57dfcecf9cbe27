/* Copies of the model along a run, to replay from. They thin out to stay within a budget. */
#pragma once

#include "lib/model/model.h"

typedef struct {
    PgModel *model;
    uint64_t position;
    uint64_t overhead_bytes; /* outside its tables */
} Snapshot;

typedef struct Snapshots Snapshots;

Snapshots *snapshots_new(uint64_t budget_bytes);
void snapshots_free(Snapshots *snapshots);

/* Keeps a copy of `model`. The first must be at position 0, and stays for good. */
void snapshots_take(Snapshots *snapshots, PgModel *model, uint64_t position);

/* Takes one of the newest model, if enough has happened since the last to be worth its cost. */
void snapshots_offer(Snapshots *snapshots, PgModel *head, uint64_t position);

/* The number of items whose replay costs about as much as a copy of this model. */
uint64_t snapshots_copy_cost(const PgModel *model);

/* Drops some until the rest fit the budget: evenly, or with a `focus` those far from it. */
void snapshots_thin(Snapshots *snapshots, const PgModel *head, const uint64_t *focus);

/* The last one up to `position`, which lasts until the next call; NULL if there is none. */
const Snapshot *snapshots_before(const Snapshots *snapshots, uint64_t position);
