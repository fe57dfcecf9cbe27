/*
 * Sums up the pages that have changed. The library runs this on its own tables, and the probe on
 * another process's. The tables may change meanwhile, or hold nonsense.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "preload/heap/tables.h"

/* A reading looks at one part of each of these kinds at a time. */
typedef enum {
    HEAP_PART_ZONE,
    HEAP_PART_PAGES,
    HEAP_PART_CELLS, /* Each plane's cells are a part of their own. */
    HEAP_PART_COUNT = HEAP_PART_CELLS + HEAP_PLANES
} HeapPart;

#define HEAP_PART_BYTES (16 * HEAP_PAGE_BYTES) /* No part is larger than this. */

typedef struct {
    /* Returns a view of the tables that lasts until the next one of that part, or NULL. */
    const void *(*view)(void *data, HeapPart part, uint64_t address, size_t size_bytes);
    void (*add_row)(void *data, const HeapRow *row);
    /* This is asked after each span, unless it is NULL. */
    bool (*should_pause)(void *data);
    void *data;
    uint32_t since_epoch;
    /* These say where to go on. A reading begins at the header's first zone, and is over at 0. */
    uint32_t zone_place;
    uint32_t span_index;
} HeapReading;

/* Reads until the reading is over or should pause. Returns false if a view has failed. */
bool heap_reading_go_on(HeapReading *reading);
