/* Copies of the model along a run, to replay from. They thin out to stay within a budget. */
#pragma once

#include "lib/model/model.h"

typedef struct {
    PgModel *model;
    uint64_t position;
    uint64_t overhead_bytes; /* This is the model's memory outside its tables. */
} Snapshot;

typedef struct Snapshots Snapshots;

Snapshots *snapshots_new(uint64_t budget_bytes);
void snapshots_free(Snapshots *snapshots);

/* Keeps a copy of `model`. The first snapshot must be at position 0, and is never dropped. */
void snapshots_take(Snapshots *snapshots, PgModel *model, uint64_t position);

/* Takes a snapshot of `head`, if enough has happened since the last one to be worth the cost. */
void snapshots_offer(Snapshots *snapshots, PgModel *head, uint64_t position);

/* Returns the number of items whose replay costs about as much as a copy of this model. */
uint64_t snapshots_copy_cost(const PgModel *model);

/* Returns the memory that a copy of this model takes outside its tables. */
uint64_t snapshots_overhead_bytes(const PgModel *model);

/*
 * Drops snapshots until the rest fit the budget. If `focus` is NULL, it thins them evenly.
 * Otherwise it prefers to drop those that are far from that position. `other_bytes` of the budget
 * are taken by something else.
 */
void snapshots_thin(Snapshots *snapshots, const PgModel *head, const uint64_t *focus,
                    uint64_t other_bytes);

/*
 * Returns the last snapshot up to `position`, or NULL if there is none. The pointer lasts until a
 * snapshot is next taken or dropped.
 */
const Snapshot *snapshots_before(const Snapshots *snapshots, uint64_t position);
