/*
 * The rows of the table `events` or `light_events`, which are most of an insert, in ClickHouse's
 * format Native.
 */
#pragma once

#include "lib/recording/item.h"

typedef struct {
    uint64_t number; /* counts the run's events from 1 */
    uint64_t time_ns;
    uint64_t site;
    uint64_t address;
    uint64_t ip;
    uint64_t latency_ns;
    uint32_t pid;
    uint32_t tid;
    uint32_t count;
    uint16_t pages;
    uint8_t kind;
    uint8_t access;
} EventRow;

typedef struct EventRows EventRows;

/* Only the rows of `light_events` have the column `count`. */
EventRows *event_rows_new(gboolean has_counts);
void event_rows_free(EventRows *rows);

/* Drops all the rows, and keeps their memory for the next ones. */
void event_rows_clear(EventRows *rows);

/* The rows that follow belong to this copy of a run. */
void event_rows_begin_run(EventRows *rows, uint64_t copy);

/* Returns a new row for the caller to fill in. The pointer is valid until the next call. */
EventRow *event_rows_add(EventRows *rows);

size_t event_rows_count(const EventRows *rows);

/*
 * Returns the encoded rows, or an empty string if there are none. `rows` owns the string, which
 * lasts until the next call.
 */
const GString *event_rows_encode(EventRows *rows, uint16_t day, uint64_t insert_id);
