/*
 * The library that `pagein huge run` preloads. glibc's allocator still makes and owns every block:
 * the library tunes it, and shapes its largest requests. It runs inside malloc(), so nothing in it
 * may allocate.
 */
#pragma once

#include <malloc.h>
#include <spawn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "preload/common/symbols.h"

#define MIB ((size_t)1 << 20)
#define SMALL_PAGE ((size_t)4096)
#define HUGE_PAGE (2 * MIB)

typedef int Spawn(pid_t *, const char *, const posix_spawn_file_actions_t *,
                  const posix_spawnattr_t *, char *const *, char *const *);

/* What the program would have called without the library. */
typedef struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    size_t (*malloc_usable_size)(void *);
    int (*mallopt)(int, int);
    struct mallinfo2 (*mallinfo2)(void);
    void *(*mmap)(void *, size_t, int, int, int, off_t);
    void *(*mmap64)(void *, size_t, int, int, int, off64_t);
    int (*munmap)(void *, size_t);
    int (*madvise)(void *, size_t, int);
    void *(*shmat)(int, const void *, int);
    void *(*sbrk)(intptr_t);
    void (*_exit)(int);
    Spawn *posix_spawn;
    Spawn *posix_spawnp;
} Next;

typedef struct {
    bool started;
    bool pool;
    bool text;
    bool anon;
    bool shared;
    bool unadvised;
    bool shapes_blocks;  /* the allocator is glibc's, on transparent huge pages */
    bool advises_arenas; /* there are threads, and glibc does not ask for their huge pages */
} Library;

extern INTERNAL Next next;
extern INTERNAL Library library;

static inline uintptr_t round_down(uintptr_t value, size_t unit)
{
    return value & ~(unit - 1);
}

static inline uintptr_t round_up(uintptr_t value, size_t unit)
{
    return round_down(value + unit - 1, unit);
}
