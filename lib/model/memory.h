/* The machine's side of paging: which pages have which frames and swap slots. */
#pragma once

#include "lib/base/table.h"

#define PG_MAX_SWAP_DEVICES 64

/* A frame or a slot. All zeroes: free, or not known. */
typedef struct {
    uint64_t page_index; /* its owner's address / page size */
    uint32_t space;      /* its owner, or one of them; 0 if no process maps it */
    uint32_t file;       /* of a frame in the page cache, or a slot of shared memory */
    uint32_t file_page;
    uint16_t fault_count; /* since it was last free; stops at the largest value */
    uint8_t used;
    uint8_t shared; /* it has several owners */
} PgCell;

typedef struct {
    uint64_t first_frame;
    uint64_t frame_count;
    uint32_t node;
    char zone[16];
} PgFrameRange;

typedef struct {
    char *path;          /* NULL if the run never described it */
    uint64_t cell_count; /* likewise 0 */
    PgTable *table;      /* PgCell, by frame or slot; NULL until it has been mentioned */
    GHashTable *sharers; /* an entry for each owner of each cell that has several */
} PgCells;

/* Only the model changes it. */
typedef struct {
    GArray *layout; /* PgFrameRange */
    PgCells frames;
    PgCells swap[PG_MAX_SWAP_DEVICES]; /* by SwapDevice.id */
} PgMemory;
