/*
 * What the library shares with the probe and its eBPF programs: the tables in which a process keeps
 * its live blocks, and the messages that it sends. docs/reference/heap.md explains the whole.
 */
#pragma once

#include <stdint.h>

#define HEAP_LIBRARY "libpagein-heap.so"

/*
 * All the library's memory lies in this range, far from where the kernel or any allocator puts
 * mappings. A `place` counts pages from the range's start, and is 0 for nothing.
 */
#define HEAP_OWN_START UINT64_C(0x4a0000000000)
#define HEAP_OWN_BYTES (UINT64_C(1) << 40)

#define HEAP_PAGE_BYTES UINT64_C(4096)
#define HEAP_SPAN_PAGES UINT64_C(512)
#define HEAP_ZONE_SPANS UINT64_C(512)
#define HEAP_SPAN_BYTES (HEAP_SPAN_PAGES * HEAP_PAGE_BYTES)
#define HEAP_ZONE_BYTES (HEAP_ZONE_SPANS * HEAP_SPAN_BYTES)

/* A site is a number for the stack that made a block. Site 0 stands for an unknown stack. */
#define HEAP_SITE_LIMIT (1u << 19)
#define HEAP_TINY_SITE_LIMIT (1u << 13)

/*
 * A block that ends before the end of its page is kept in cells of 16 bits, of which a page has one
 * for every 16 bytes. Blocks at odd multiples of 8 have a second plane of cells, which most pages
 * never touch. Freeing a block clears only its first cell.
 *
 *   a tiny block, of up to 16 bytes:  1 1, whether it has over 8 bytes, 13 bits of site
 *   any other block:                  1 0, the low 14 bits of site
 *   and in its second cell:           0, the other 6 bits of site, 9 bits of (size - 1) / 8
 */
#define HEAP_CELL_BYTES 16
#define HEAP_PAGE_CELLS (HEAP_PAGE_BYTES / HEAP_CELL_BYTES)
#define HEAP_PLANES 2
#define HEAP_CELL_START 0x8000u
#define HEAP_CELL_TINY 0x4000u
#define HEAP_CELL_TINY_WIDE 0x2000u
#define HEAP_CELL_SITE_BITS 14
#define HEAP_CELL_SIZE_BITS 9

/*
 * Every change stamps its page, its span and the header with the current epoch. A reader begins a
 * new epoch, and then takes what has been stamped since its last one. So it never clears anything,
 * and a reading that it has to abandon loses nothing. An epoch is a multiple of HEAP_EPOCH_STEP.
 * The bits below that, in a page's stamp, say which planes the page has ever used.
 */
#define HEAP_EPOCH_STEP (1u << HEAP_PLANES)

/* A block that reaches the end of its first page is that page's tail, and the next pages' head. */
typedef struct {
    uint32_t stamp;
    uint16_t tail_bytes;
    uint16_t head_bytes;
    uint32_t tail_site;
    uint32_t head_site;
} HeapPage;

typedef struct {
    HeapPage pages[HEAP_SPAN_PAGES];
    uint16_t cells[HEAP_PLANES][HEAP_SPAN_PAGES][HEAP_PAGE_CELLS];
} HeapLeaf;

/* A block that began earlier and covers a whole span leaves no marks in the span's leaf. */
typedef struct {
    uint32_t stamp;
    uint32_t leaf_place;
    uint32_t whole_stamp;
    uint32_t whole_site_plus_1;
} HeapSpan;

typedef struct {
    HeapSpan spans[HEAP_ZONE_SPANS];
    uint64_t address;
    uint32_t next_place;
} HeapZone;

/* This lies at HEAP_OWN_START. */
typedef struct {
    uint64_t nonce; /* It tells the tables from those of the process's next program. */
    /* The byte at this offset from a thread's pointer is set while the allocator runs. */
    uint64_t inside_offset;
    /* The epoch is the sum of these two, so that each has only one writer. */
    uint32_t probe_steps;
    uint32_t own_steps;
    /* The run has all that was stamped before the later of these two epochs. */
    uint32_t read_epoch;
    uint32_t sent_epoch;
    uint32_t stamp;
    uint32_t first_zone_place;
} HeapHeader;

/* ---- Messages ---- */

/*
 * The library sends a message by calling munmap(HEAP_MESSAGE_ADDRESS, kind, a, b). That fails and
 * does nothing, but the eBPF programs see it. It needs no descriptor and no rights, any sandbox
 * that allows malloc() allows it, and the message takes its true place among the process's events.
 */
#define HEAP_MESSAGE_ADDRESS (HEAP_OWN_START + 1)

typedef enum {
    /* The thread's stack is that of the site `a`. With `b`, sites tell Python's lines apart. */
    HEAP_MESSAGE_SITE,
    /* In the next two, `a` is the address of what is sent, and `b` is its size. */
    HEAP_MESSAGE_STATE, /* a HeapState */
    HEAP_MESSAGE_ROWS,  /* up to HEAP_MESSAGE_ROW_COUNT of HeapRow */
    /* The eBPF programs send this themselves: the allocator has mapped `b` bytes at `a`. */
    HEAP_MESSAGE_MAPPED,
} HeapMessageKind;

typedef enum {
    HEAP_FOLLOWED,
    HEAP_BYPASSED, /* Another malloc() comes before the library's. */
    /* The program calls functions of the allocator that the library does not see. */
    HEAP_OWN_CALLS,
    HEAP_NO_ROOM,  /* The library cannot map its tables. */
    HEAP_NO_SITES, /* The library goes on, but has run out of sites. */
} HeapStatus;

typedef struct {
    uint64_t nonce;
    uint64_t code_start; /* These two enclose the library's code. */
    uint64_t code_end;
    uint32_t status; /* HeapStatus */
    char name[64];   /* the allocator's, or that of the function which is not seen */
} HeapState;

/* A run of at most HEAP_SPAN_PAGES pages that are alike. */
typedef struct {
    uint64_t address;
    uint32_t site; /* This site has most of the live bytes. */
    uint16_t page_count;
    uint16_t live_bytes;
} HeapRow;

#define HEAP_MESSAGE_ROW_COUNT 64

static inline uint64_t heap_place_address(uint32_t place)
{
    return HEAP_OWN_START + place * HEAP_PAGE_BYTES;
}

/*
 * Returns the size of the block that starts at a cell, and sets its site. From that cell on, the
 * page has `left_count` cells.
 */
static inline uint32_t heap_cell_read(const uint16_t *cell, uint64_t left_count, uint32_t *site)
{
    if (*cell & HEAP_CELL_TINY) {
        *site = *cell % HEAP_TINY_SITE_LIMIT;
        return *cell & HEAP_CELL_TINY_WIDE ? 16 : 8;
    }
    uint32_t second = left_count > 1 ? cell[1] : 0;
    *site = *cell % (1u << HEAP_CELL_SITE_BITS) | second >> HEAP_CELL_SIZE_BITS
                                                                << HEAP_CELL_SITE_BITS;
    return (second % (1u << HEAP_CELL_SIZE_BITS) + 1) * 8;
}
