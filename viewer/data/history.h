/*
 * Every batch of a run so far, compressed. The newest stay in memory, and the rest move to an
 * unnamed file. A position counts the items before it. Any thread may call any function.
 */
#pragma once

#include <gio/gio.h>

#include "lib/model/model.h"
#include "lib/recording/batch_reader.h"

typedef struct History History;

/* A decoded batch. */
typedef struct {
    uint64_t position; /* of its first item */
    uint32_t count;
    uint32_t weight; /* its memory, in items: more than `count` if they are large or few */
    PgItem *items;   /* whose times never fall */
    uint64_t spaces; /* the pg_space_bit() of each */
    PgBatchReader *reader;
    GBytes *body; /* as it came, in what history_append() returns */
} Items;

History *history_new(uint64_t memory_bytes);
void history_free(History *history);

void items_unref(Items *items);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Items, items_unref)

/* For one thread only. NULL if the batch cannot be decoded. */
Items *history_append(History *history, ProtobufCBinaryData body, GError **error);

/* The batch that holds the item at `position`; NULL if there is none, or it could not be kept. */
Items *history_fetch(History *history, uint64_t position);

/* The position after every item up to this time. */
uint64_t history_position_after(History *history, uint64_t time_ns);

/* What grows with the run, whatever the budget. */
typedef struct {
    uint64_t index_bytes;
    uint64_t file_bytes;
} HistorySize;

HistorySize history_size(History *history);

/* Why some batches are gone, as a new sentence; NULL if none is. */
char *history_problem(History *history);

/* A walk through the items from `first` up to `end`. */
typedef struct {
    uint64_t first;
    uint64_t end;
    gboolean backwards;
    uint64_t spaces; /* if not 0, skip batches with no pg_space_bit() of these */
    gboolean (*visit)(const PgItem *item, uint64_t position, void *data); /* FALSE stops it */
    void *data;
} Walk;

void history_walk(History *history, const Walk *walk, GCancellable *cancel);

/* Plays the items from `first` up to `end` into a model that no other thread uses. */
void history_replay(History *history, uint64_t first, uint64_t end, PgModel *model,
                    const PgObserver *observer, GCancellable *cancel);
