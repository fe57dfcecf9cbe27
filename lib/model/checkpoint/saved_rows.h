/* The columns of SavedState's tables, as saving and restoring both see them. */
#pragma once

#include "lib/recording/item.h"

#define PG_SAVED_OF(name, field, value)                                                            \
    ((Pagein__SavedState){.base = PROTOBUF_C_MESSAGE_INIT(&pagein__saved_state__descriptor),       \
                          .body_case = PAGEIN__SAVED_STATE__BODY_##name,                           \
                          .field = (value)})

#define PG_MAX_SAVED_COLUMNS 9
#define PG_MAX_SAVED_RUN 512

/*
 * These number the columns of Regions, Pages, Cells, Heap, Usages and Makers, as the schema does.
 */
enum {
    PG_SAVED_MAPPING,
    PG_SAVED_OFFSET,
    PG_SAVED_SIZE,
    PG_SAVED_PROTECTION
};
enum {
    PG_SAVED_LENGTH,
    PG_SAVED_INDEX,
    PG_SAVED_STATE,
    PG_SAVED_LOCATION,
    PG_SAVED_SWAP_DEVICE,
    PG_SAVED_ORDER,
    PG_SAVED_EVENT_COUNT,
    PG_SAVED_ACCESSES,
    PG_SAVED_MAKER
};
enum {
    PG_SAVED_FILE = PG_SAVED_INDEX + 1,
    PG_SAVED_FILE_PAGE,
    PG_SAVED_FAULT_COUNT,
    PG_SAVED_CHARGE,
    PG_SAVED_USED_MS
};
enum {
    PG_SAVED_LIVE_BYTES = PG_SAVED_INDEX + 1,
    PG_SAVED_ALLOCATOR
};
enum {
    PG_SAVED_USAGE = PG_SAVED_INDEX + 1,
    PG_SAVED_SAMPLED_MS,
    PG_SAVED_IDLE_SINCE_MS,
    PG_SAVED_IS_DOUBTFUL
};
enum {
    PG_SAVED_SPACE,
    PG_SAVED_STACK,
    PG_SAVED_IP,
    PG_SAVED_MAPPING_COUNT
};

typedef struct {
    uint64_t at[PG_MAX_SAVED_COLUMNS];
} PgSavedRow;

/*
 * Packs `rows` into `storage`, column by column, and points the message's columns there. `storage`
 * must have room for every column of every row.
 */
void pg_saved_rows_pack(ProtobufCMessage *message, const PgSavedRow *rows, size_t count,
                        uint64_t *storage);

size_t pg_saved_rows_count(const ProtobufCMessage *message);

/*
 * Reads the row `number` into `row`. Some columns hold differences, so `row` must hold the row
 * before it, or all zeroes for the first.
 */
void pg_saved_rows_read(const ProtobufCMessage *message, size_t number, PgSavedRow *row);
