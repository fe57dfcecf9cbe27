/*
 * The library that `pagein-probe --heap` preloads. The program's allocator still makes and owns
 * every block, and the library only writes down where each lies. It runs inside malloc(), so
 * nothing in it may allocate, take a lock or change errno.
 *
 * It cannot see a block that the program gets from the allocator by any other way than the
 * functions that it stands in for.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "preload/common/symbols.h"
#include "preload/heap/tables.h"

#define HOT static inline __attribute__((always_inline))
#define COLD __attribute__((noinline))
#define WEAK __attribute__((weak, visibility("default")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* What the program would have called without the library. */
typedef struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    void *(*reallocarray)(void *, size_t, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    void (*_exit)(int);
} Next;

typedef struct {
    bool follows;
    size_t least_block_bytes; /* The allocator gives no block less room than this. */
} Library;

typedef struct {
    volatile bool is_in_allocator; /* The eBPF programs read this at each mmap(). */
    uint16_t blocks_since_check;
} Thread;

#define ZONE_COUNT ((UINT64_C(1) << 47) / HEAP_ZONE_BYTES)
#define SITE_BUCKET_BITS 15

/* The tables that are mapped from the start. */
typedef struct {
    HeapHeader header;
    _Alignas(HEAP_PAGE_BYTES) uint32_t zone_places[ZONE_COUNT];
    uint32_t site_buckets[1 << SITE_BUCKET_BITS];
} Root;

#define ROOT ((Root *)HEAP_OWN_START)

extern INTERNAL Next next;
extern INTERNAL Library library;
extern INTERNAL __thread Thread thread;

/* Sets the library up, unless that has been done. Any entry point may be the first to be called. */
void library_start(void);

HOT bool library_follows(void)
{
    if (LIKELY(library.follows))
        return true;
    library_start();
    return library.follows;
}

/* Sends the probe a HeapState. `name` may be NULL. */
void library_tell(HeapStatus status, const char *name);

/* Stops following for good, and tells the probe why. `name` may be NULL. */
void library_give_up(HeapStatus status, const char *name);

/* Maps zeroed pages, and returns their place. If it cannot, it gives up and returns 0. */
uint32_t library_map(size_t size_bytes);

/* Sends the probe a message, as tables.h describes. */
void library_send(HeapMessageKind kind, uint64_t a, uint64_t b);
