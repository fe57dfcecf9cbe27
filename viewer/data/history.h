/*
 * Every batch of a run so far, compressed. The newest stay in memory, and the rest move to an
 * unnamed file. An item's position is the number of items before it. Any thread may call these
 * functions, but only one may append.
 */
#pragma once

#include <gio/gio.h>

#include "lib/model/model.h"
#include "lib/recording/batch_reader.h"

typedef struct History History;

/* A decoded batch. */
typedef struct {
    uint64_t position; /* This is the position of the first item. */
    uint32_t count;
    /* This is the batch's memory, counted in items. It exceeds `count` if they are large or few. */
    uint32_t weight;
    PgItem *items;   /* The times of the items never decrease. */
    uint64_t spaces; /* This has the pg_space_bit() of every item. */
    PgBatchReader *reader;
    GBytes *body; /* This is the encoded batch. Only the result of history_append() has it. */
} Items;

History *history_new(uint64_t memory_bytes);
void history_free(History *history);

void items_unref(Items *items);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Items, items_unref)

/*
 * Adds a batch, and returns a reference to its items, or NULL if the batch cannot be decoded. Only
 * one thread may call this.
 */
Items *history_append(History *history, ProtobufCBinaryData body, GError **error);

/*
 * Returns a reference to the batch that holds the item at `position`. Returns NULL if there is no
 * such item, or if its batch could not be kept.
 */
Items *history_fetch(History *history, uint64_t position);

/* Returns the position that follows every item up to this time. */
uint64_t history_position_after(History *history, uint64_t time_ns);

/* The sizes that grow with the run, whatever the memory budget is. */
typedef struct {
    uint64_t index_bytes;
    uint64_t file_bytes;
} HistorySize;

HistorySize history_size(History *history);

/* Returns a new sentence that says why some batches are gone, or NULL if all were kept. */
char *history_problem(History *history);

/* A walk through the items from `first` up to `end`. */
typedef struct {
    uint64_t first;
    uint64_t end;
    gboolean backwards;
    uint64_t spaces; /* Unless this is 0, batches with none of these pg_space_bit()s are skipped. */
    /* This is called for each item, and returns FALSE to stop the walk. */
    gboolean (*visit)(const PgItem *item, uint64_t position, void *data);
    void *data;
} Walk;

void history_walk(History *history, const Walk *walk, GCancellable *cancel);

/* Plays the items from `first` up to `end` into a model that no other thread uses. */
void history_replay(History *history, uint64_t first, uint64_t end, PgModel *model,
                    const PgObserver *observer, GCancellable *cancel);
