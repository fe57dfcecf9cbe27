/*
 * The one table of the numeric columns of a BatchBody. The fields of PgEvent are generated from it,
 * as is the code that writes and reads them. To add a column of events, add a field to
 * proto/pagein.proto and one line to PG_EVENT_COLUMNS.
 */
#pragma once

#include <glib.h>

#include "pagein.pb-c.h"

#define PG_ACCESS_COUNT (PAGEIN__ACCESS__ACCESS_KERNEL_WRITE + 1)
#define PG_REASON_COUNT (PAGEIN__REASON__REASON_MADVISE + 1)
#define PG_CAUSE_COUNT (PAGEIN__CAUSE__CAUSE_SPURIOUS + 1)

/*
 * Each row is X(name, field of BatchBody, coding, type of the PgEvent field, number of values). The
 * coding DELTA writes each value as its difference from the one before. If a column states a number
 * of values, any value outside that range comes from a newer pagein. Such a value is read as 0,
 * which means unknown.
 */
/* clang-format off */
#define PG_EVENT_COLUMNS(X)                                                                        \
    X(access,          accesses,        PLAIN, Pagein__Access, PG_ACCESS_COUNT)                    \
    X(reason,          reasons,         PLAIN, Pagein__Reason, PG_REASON_COUNT)                    \
    X(cause,           causes,          PLAIN, Pagein__Cause,  PG_CAUSE_COUNT)                     \
    X(tid,             tids,            DELTA, uint32_t,       0)                                  \
    X(stack,           stacks,          DELTA, uint32_t,       0)                                  \
    X(extra_pages,     extra_pages,     PLAIN, uint32_t,       0)                                  \
    X(neighbour_pages, neighbour_pages, PLAIN, uint32_t,       0)                                  \
    X(count,           counts,          PLAIN, uint32_t,       0)                                  \
    X(swap_device,     swap_devices,    PLAIN, uint32_t,       0)                                  \
    X(file,            files,           DELTA, uint32_t,       0)                                  \
    X(ip,              ips,             DELTA, uint64_t,       0)                                  \
    X(instructions,    instructions,    DELTA, uint64_t,       0)                                  \
    X(frame,           frames,          DELTA, uint64_t,       0)                                  \
    X(old_frame,       old_frames,      DELTA, uint64_t,       0)                                  \
    X(swap_slot,       swap_slots,      DELTA, uint64_t,       0)                                  \
    X(file_page,       file_pages,      DELTA, uint64_t,       0)                                  \
    X(latency_ns,      latencies_ns,    PLAIN, uint64_t,       0)

/*
 * This lists every column. Those with a row for each item come first, then those with a row for
 * each event, and then those with a row for each block.
 */
#define PG_COLUMNS(X)                                                                              \
    X(kind,          kinds,           PLAIN, -, -)                                                 \
    X(time_ns,       times_ns,        DELTA, -, -)                                                 \
    X(space,         spaces,          DELTA, -, -)                                                 \
    X(address_high,  address_highs,   DELTA, -, -)                                                 \
    X(address_low,   address_lows,    PLAIN, -, -)                                                 \
    PG_EVENT_COLUMNS(X)                                                                            \
    X(block_address, block_addresses, PLAIN, -, -)                                                 \
    X(block_size,    block_sizes,     PLAIN, -, -)
/* clang-format on */

#define PG_COLUMN(name) PG_COLUMN_##name
#define PG_COLUMN_ROW(name, ...) PG_COLUMN(name),
typedef enum {
    PG_COLUMNS(PG_COLUMN_ROW) PG_COLUMN_COUNT
} PgColumn;

#define PG_FIRST_EVENT_COLUMN PG_COLUMN(address_high)
#define PG_FIRST_BLOCK_COLUMN PG_COLUMN(block_address)

/* An event's address takes two columns, because only its page is close to the one before. */
#define PG_ADDRESS_LOW_BITS 12

gboolean pg_column_is_delta(PgColumn column);

/* Returns the column that a field of BatchBody holds, or PG_COLUMN_COUNT if it holds none. */
PgColumn pg_column_of_field(const ProtobufCFieldDescriptor *field);

const char *pg_column_name(PgColumn column);

/* Returns whichever of the three counts says how many rows the column has. */
size_t pg_column_length(PgColumn column, size_t items, size_t events, size_t blocks);

/* These two return the addresses of a column's length and of its array within a BatchBody. */
size_t *pg_column_count(Pagein__BatchBody *body, PgColumn column);
uint64_t **pg_column_values(Pagein__BatchBody *body, PgColumn column);
