#include "preload/huge/blocks.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

#include "preload/huge/watcher.h"

#define PREVIOUS_IN_USE 1
#define OWN_MAPPING 2
#define HINT_COUNT 2048

/* This exceeds a block's header plus the least that glibc leaves at the top of a heap. */
#define SLACK_BYTES 64

/*
 * The bytes of the large blocks that were freed since one was last asked for. A long streak shows
 * that the program is shrinking.
 */
static size_t streak_bytes;

/* Where free stretches of a heap probably begin. A wrong hint costs only time. */
static uintptr_t hints[HINT_COUNT];

/* Zeroes, and gives back, the whole huge pages within a range that the caller owns. */
static bool discard(const void *start, size_t size_bytes)
{
    int saved_errno = errno;
    uintptr_t first = round_up((uintptr_t)start, HUGE_PAGE);
    uintptr_t end = round_down((uintptr_t)start + size_bytes, HUGE_PAGE);
    bool is_done = first >= end || next.madvise((void *)first, end - first, MADV_DONTNEED) == 0;
    errno = saved_errno;
    return is_done;
}

bool blocks_note_request(size_t size_bytes)
{
    if (__atomic_load_n(&streak_bytes, __ATOMIC_RELAXED))
        __atomic_store_n(&streak_bytes, 0, __ATOMIC_RELAXED);
    return size_bytes >= HEAP_GIANT_BYTES && size_bytes <= PTRDIFF_MAX - 4 * HUGE_PAGE;
}

void *blocks_new_giant(size_t size_bytes, bool is_zeroed)
{
    size_t whole_bytes = round_up(size_bytes, HUGE_PAGE);
    void *block = next.memalign(HUGE_PAGE, whole_bytes);
    if (block)
        next.madvise(block, whole_bytes, MADV_HUGEPAGE);
    if (block && is_zeroed && !discard(block, whole_bytes))
        memset(block, 0, size_bytes);
    return block;
}

void *blocks_new_zeroed(size_t size_bytes)
{
    char *block = next.malloc(size_bytes);
    if (!block)
        return NULL;
    if (!discard(block, size_bytes))
        return memset(block, 0, size_bytes);
    size_t tail_bytes = ((uintptr_t)block + size_bytes) % HUGE_PAGE;
    memset(block + size_bytes - tail_bytes, 0, tail_bytes);
    return memset(block, 0, -(uintptr_t)block % HUGE_PAGE);
}

/*
 * Copies a block and gives back its old pages as it goes, so that both copies are never in memory
 * at once. `to` must be all zeroes. Parts that hold only zeroes are skipped, so that untouched
 * memory stays untouched.
 */
static void move(char *to, char *from, size_t size_bytes)
{
    for (size_t done = 0, step; done < size_bytes; done += step) {
        char *part = from + done;
        step = HUGE_PAGE - (uintptr_t)part % HUGE_PAGE;
        step = step < size_bytes - done ? step : size_bytes - done;
        if (*part || memcmp(part, part + 1, step - 1) != 0)
            memcpy(to + done, part, step);
        discard(part, step);
    }
}

/* glibc would call mremap(), which breaks every huge page if it moves them by an odd distance. */
void *blocks_resize_giant(void *block, size_t size_bytes)
{
    size_t usable_bytes = next.malloc_usable_size(block);
    /* A block that has just grown is about half full, and must keep its room. */
    if (size_bytes <= usable_bytes / 3)
        return next.realloc(block, round_up(size_bytes, HUGE_PAGE));
    if (size_bytes <= usable_bytes) {
        discard((char *)block + size_bytes, usable_bytes - size_bytes);
        return block;
    }
    /* Room to grow takes only address space, unless that is short. */
    size_t roomy_bytes = usable_bytes + usable_bytes / (heap_is_limited()     ? 8
                                                        : sizeof(void *) == 4 ? 4
                                                                              : 1);
    void *grown = roomy_bytes > size_bytes ? blocks_new_giant(roomy_bytes, true) : NULL;
    if (!grown && !(grown = blocks_new_giant(size_bytes, true)))
        return next.realloc(block, size_bytes);
    move(grown, block, usable_bytes);
    next.free(block);
    return grown;
}

static uintptr_t *hint_for(uintptr_t address)
{
    return &hints[address / HEAP_LARGE_BYTES % HINT_COUNT];
}

/* Returns roughly how long the free stretch will be that `block` is about to join. */
static size_t join_stretch(const void *block)
{
    const size_t *words = block;
    size_t before_bytes = words[-1] & PREVIOUS_IN_USE ? 0 : words[-2];
    uintptr_t after = (uintptr_t)block + blocks_size_of(block);
    size_t after_bytes = blocks_size_of((void *)after);
    size_t own_bytes = before_bytes + blocks_size_of(block);

    bool is_after_free = __atomic_exchange_n(hint_for(after), 0, __ATOMIC_RELAXED) == after;
    /* Small blocks leave few hints, and matter only while the program frees them in order. */
    is_after_free |= blocks_size_of(block) < HEAP_LARGE_BYTES && after_bytes >= HUGE_PAGE;
    uintptr_t start = (uintptr_t)block - before_bytes;
    __atomic_store_n(hint_for(start), start, __ATOMIC_RELAXED);

    uintptr_t end = after + after_bytes - 2 * sizeof(size_t);
    if (end != (uintptr_t)__curbrk && end % HEAP_ARENA_PART_BYTES != 0)
        return own_bytes + (is_after_free ? after_bytes : 0);
    /* The block joins the top of a heap, of which glibc keeps at most `kept_bytes`. */
    size_t kept_bytes = HEAP_ARENA_PART_BYTES - HUGE_PAGE;
    return own_bytes + after_bytes < kept_bytes ? own_bytes + after_bytes : kept_bytes;
}

/*
 * Another thread may take a free stretch at any moment, so it is first allocated again: the best
 * fit for its size is the stretch itself. malloc_trim() would break huge pages all over the heap.
 */
static void give_back(size_t stretch_bytes)
{
    int saved_errno = errno;
    void *stretch = next.malloc(stretch_bytes - SLACK_BYTES);
    if (stretch)
        discard(stretch, stretch_bytes - SLACK_BYTES);
    next.free(stretch);
    errno = saved_errno;
}

/*
 * Small blocks are not counted one by one. A program that frees many of them in order passes one
 * region after another, so this returns the bytes of the regions passed.
 */
static size_t follow_small_blocks(const void *block)
{
    static __thread struct {
        uintptr_t region;
        uintptr_t step;
        size_t passed_bytes;
    } walk __attribute__((tls_model("initial-exec")));
    uintptr_t region = (uintptr_t)block / HUGE_PAGE;
    uintptr_t step = region - walk.region;
    bool goes_on = step == walk.step && (step == 1 || -step == 1);
    walk.region = region;
    walk.step = step;
    return walk.passed_bytes = (goes_on ? walk.passed_bytes : HUGE_PAGE) + HUGE_PAGE;
}

void blocks_free(void *block)
{
    size_t size_bytes = blocks_size_of(block);
    size_t streak;
    if (size_bytes >= HEAP_LARGE_BYTES) {
        streak = __atomic_add_fetch(&streak_bytes, size_bytes, __ATOMIC_RELAXED);
    } else {
        streak = follow_small_blocks(block);
        size_bytes = HUGE_PAGE;
    }
    bool is_shrinking = streak >= HEAP_GIANT_BYTES;
    if (is_shrinking && streak - size_bytes < HEAP_GIANT_BYTES)
        watcher_before_release();
    size_t stretch_bytes = ((const size_t *)block)[-1] & OWN_MAPPING ? 0 : join_stretch(block);
    void *old_break = __curbrk;
    next.free(block);
    if (is_shrinking && stretch_bytes > HUGE_PAGE && __curbrk == old_break)
        give_back(stretch_bytes);
}
