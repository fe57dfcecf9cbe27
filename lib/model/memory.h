/* The machine's side of paging: which pages have which frames and swap slots. */
#pragma once

#include "lib/base/table.h"

#define PG_MAX_SWAP_DEVICES 64

/* How a frame of a file is charged to the cgroup of a run that has FACT_BILL. */
typedef enum {
    PG_NOT_BILLED,
    PG_BILLED_AS_CACHE,
    PG_BILLED_AS_SHARED_MEMORY,
} PgBilling;

/* A cell is a frame or a slot. One that is all zeroes is free, or nothing is known of it. */
typedef struct {
    uint64_t page_index; /* This is the owner's address divided by the page size. */
    uint32_t space;      /* This is the space of one owner, or 0 if no process maps the cell. */
    uint32_t file;       /* A frame in the page cache, or a slot of shared memory, has a file. */
    uint32_t file_page;
    uint16_t fault_count; /* It counts since the cell was last free, and stops at UINT16_MAX. */
    uint8_t used;
    uint8_t shared : 1;  /* The cell has several owners. */
    uint8_t billing : 2; /* PgBilling */
} PgCell;

typedef struct {
    uint64_t first_frame;
    uint64_t frame_count;
    uint32_t node;
    char zone[16];
} PgFrameRange;

typedef struct {
    char *path;          /* This is the swap device, or NULL if the run never described it. */
    uint64_t cell_count; /* It is 0 if the run never described the memory or the device. */
    PgTable *table;      /* PgCell, by frame or slot. It is NULL until the run mentions one. */
    GHashTable *sharers; /* an entry for each owner of each cell that has several */
} PgCells;

/* The frames and swap slots of the recorded machine. Only the model changes this structure. */
typedef struct {
    GArray *layout;      /* PgFrameRange */
    uint64_t zero_frame; /* These two are as in MemoryLayout. */
    uint64_t huge_zero_frame;
    /* Living processes have this many resident pages, with a frame that they share counted once. */
    uint64_t resident_pages;
    /*
     * A process may use a shared frame and be gone before the next sample. So a run with samples
     * has this table of uint32_t, with the pg_model_ms() of each such frame's last known use.
     */
    PgTable *uses;
    PgCells frames;
    PgCells swap[PG_MAX_SWAP_DEVICES]; /* by SwapDevice.id */
} PgMemory;

/* Tells whether a frame is known to be the kernel's page of zeroes, or a part of its huge one. */
static inline gboolean pg_memory_is_zero(const PgMemory *memory, uint64_t frame)
{
    const uint64_t huge_page_count = 512;
    return frame &&
           (frame == memory->zero_frame ||
            (memory->huge_zero_frame && frame - memory->huge_zero_frame < huge_page_count));
}
