#include "preload/huge/heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "preload/huge/say.h"
#include "preload/huge/settings.h"

/*
 * glibc advises only what it opens of an arena's part at first: a request, its headers (112 bytes
 * or more) and the pad, rounded up to a page. It unmaps an empty part only if the one before has
 * room for the pad, a page and 80 bytes. This pad is in the narrow range that satisfies both.
 */
#define ARENA_PAD_BYTES (HEAP_ARENA_PART_BYTES - SMALL_PAGE - 96)

/* On the pool, an arena's part has 8 MiB, and a block that does not fit would get small pages. */
#define POOL_GIANT_BYTES (7 * MIB)
#define POOL_PAD_BYTES (4 * MIB)

/* Under a lower limit, the pad of the main heap may be what a program then lacks. */
#define ROOMY_ADDRESS_SPACE_BYTES (2048 * MIB)

#define NO_BREAK ((void *)1)

void *heap_seen_break = NO_BREAK;
size_t heap_routine_bytes = HEAP_LARGE_BYTES;

/*
 * Whether glibc asks for huge pages by itself. It does so in `madvise` mode, if it has read the
 * mode rightly. Otherwise the library has to ask.
 */
static bool glibc_advises;

typedef struct {
    int option;
    const char *tunable;
    const char *variable;
} Knob;

static const Knob top_pad = {M_TOP_PAD, "glibc.malloc.top_pad=", "MALLOC_TOP_PAD_"};
static const Knob trim_threshold = {M_TRIM_THRESHOLD,
                                    "glibc.malloc.trim_threshold=", "MALLOC_TRIM_THRESHOLD_"};
static const Knob mmap_threshold = {M_MMAP_THRESHOLD,
                                    "glibc.malloc.mmap_threshold=", "MALLOC_MMAP_THRESHOLD_"};
static const Knob arena_max = {M_ARENA_MAX, "glibc.malloc.arena_max=", "MALLOC_ARENA_MAX"};

static void tune(const Knob *knob, size_t value)
{
    const char *tunables = getenv("GLIBC_TUNABLES");
    if (!getenv(knob->variable) && !(tunables && strstr(tunables, knob->tunable)))
        next.mallopt(knob->option, (int)value);
}

/*
 * As the allocator starts, glibc reads the mode of transparent huge pages into a buffer on the
 * stack, and does not end the string. Unless a zero lies there by chance, it takes them to be off.
 */
__attribute__((noinline)) static void clear_stack(void)
{
    char below[2048];
    explicit_bzero(below, sizeof below);
}

/* A region that the break has cut, or that was used before the advice, has small pages by now. */
static void advise_growth(uintptr_t old_break, uintptr_t new_break)
{
    int saved_errno = errno;
    uintptr_t first = round_down(old_break, HUGE_PAGE);
    /* Advice splits a mapping, and a region must lie within one. */
    next.madvise((void *)first, round_down(new_break, HUGE_PAGE) - first, MADV_HUGEPAGE);
    for (uintptr_t region = first; region + HUGE_PAGE <= new_break; region += HUGE_PAGE)
        next.madvise((void *)region, HUGE_PAGE, MADV_COLLAPSE);
    errno = saved_errno;
}

/*
 * Where glibc moves the break by small pages, each move cuts a region. The pad is then large, so
 * that there are few moves.
 */
static void tune_break(bool moves_by_huge_pages)
{
    tune(&top_pad, moves_by_huge_pages ? HUGE_PAGE : HEAP_GIANT_BYTES);
    tune(&trim_threshold, moves_by_huge_pages ? HEAP_GIANT_BYTES : 2 * HEAP_GIANT_BYTES);
}

void heap_start(void)
{
    clear_stack();
    next.mallinfo2();
    if (library.pool) {
        tune(&mmap_threshold, POOL_GIANT_BYTES);
        tune(&top_pad, POOL_PAD_BYTES);
        return;
    }
    tune(&mmap_threshold, HEAP_GIANT_BYTES);
    tune_break(!library.unadvised);
    /* The parts of a 32-bit arena have 1 MiB, which no huge page fits. */
    if (sizeof(void *) == 4)
        tune(&arena_max, 1);

    /* If the first block needed aligning, glibc would move the break by one more small page. */
    size_t lead_bytes = 16 - 2 * sizeof(size_t);
    uintptr_t start = (uintptr_t)next.sbrk(0);
    if (next.sbrk((intptr_t)(round_up(start, HUGE_PAGE) + lead_bytes - start)) == (void *)-1)
        say(program_invocation_short_name,
            "cannot move the break, so the heap's start stays in small pages; see ulimit -d");

    heap_seen_break = __curbrk;
    next.free(next.malloc(1));
    bool moves_by_huge_pages = (uintptr_t)__curbrk % HUGE_PAGE == 0;
    glibc_advises = moves_by_huge_pages && !library.unadvised;
    tune_break(moves_by_huge_pages);
    if (!glibc_advises)
        advise_growth((uintptr_t)heap_seen_break, (uintptr_t)__curbrk);
    heap_seen_break = __curbrk;
}

static rlim64_t limit_of(int resource)
{
    struct rlimit64 limit;
    return getrlimit64(resource, &limit) == 0 ? limit.rlim_cur : RLIM64_INFINITY;
}

bool heap_is_limited(void)
{
    return limit_of(RLIMIT_AS) != RLIM64_INFINITY || limit_of(RLIMIT_DATA) != RLIM64_INFINITY;
}

void heap_expect_threads(void)
{
    static bool is_done;
    if (is_done || !library.shapes_blocks || sizeof(void *) == 4)
        return;
    is_done = true;
    /* The limit on data counts the pad of every arena. */
    bool limits_data = limit_of(RLIMIT_DATA) != RLIM64_INFINITY;
    if (limits_data || limit_of(RLIMIT_AS) < ROOMY_ADDRESS_SPACE_BYTES) {
        say(program_invocation_short_name,
            "its threads' arenas stay mostly in small pages, since huge ones could take it past "
            "its limit; %s, or set MALLOC_ARENA_MAX=1",
            limits_data ? "lift ulimit -d" : "raise ulimit -v to 2 GiB");
        return;
    }
    if (!glibc_advises) {
        library.advises_arenas = true;
        heap_routine_bytes = 0;
    }
    tune(&top_pad, ARENA_PAD_BYTES);
    /* A part would shrink by small pages. No part has this much free, so none ever shrinks. */
    tune(&trim_threshold, HEAP_ARENA_PART_BYTES);
}

void heap_follow_break(void)
{

    uintptr_t now = (uintptr_t)__atomic_load_n(&__curbrk, __ATOMIC_RELAXED);
    uintptr_t before =
        (uintptr_t)__atomic_exchange_n(&heap_seen_break, (void *)now, __ATOMIC_RELAXED);
    if (library.shapes_blocks && before != (uintptr_t)NO_BREAK && now > before &&
        (before % HUGE_PAGE || !glibc_advises))
        advise_growth(before, now);
}
