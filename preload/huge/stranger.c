#include "preload/huge/stranger.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/huge/anon.h"
#include "preload/huge/say.h"

#define NO_BREAK ((void *)-1)

static struct {
    const char *file;
    const char *start;
    const char *end;
    bool has_asked;

    /*
     * These fields follow the regions of which the allocator has been given only a part. The
     * library has already mapped the rest of each.
     */
    uintptr_t lowest_mapped;
    uintptr_t break_used;
    uintptr_t break_end;
} stranger;

static bool take(void *function)
{
    struct dl_find_object object;
    stranger.file = stranger_at(function);
    if (!stranger.file || _dl_find_object(function, &object) != 0)
        return false;
    stranger.start = object.dlfo_map_start;
    stranger.end = object.dlfo_map_end;
    return true;
}

void stranger_find(void)
{
    static const char *const names[] = {"malloc", "calloc", "realloc", "malloc_usable_size"};
    bool is_found = take(next.malloc);
    for (size_t i = 0; !is_found && i < sizeof names / sizeof *names; i++)
        is_found = take(dlsym(RTLD_DEFAULT, names[i]));
}

bool stranger_holds(const void *code)
{
    return (const char *)code >= stranger.start && (const char *)code < stranger.end;
}

void stranger_note_request(void)
{
    stranger.has_asked = true;
}

/*
 * jemalloc asks for sizes such as 2.5 MiB, whose ends no huge page would fit. So each such mapping
 * ends where the one before begins, and the region that they share is mapped whole by the first.
 */
void *stranger_map(size_t size_bytes, int protection, int flags)
{
    size_bytes = round_up(size_bytes, SMALL_PAGE);
    if (size_bytes % HUGE_PAGE == 0 || protection != (PROT_READ | PROT_WRITE))
        return anon_map_aligned(size_bytes, protection, flags);
    uintptr_t end = __atomic_exchange_n(&stranger.lowest_mapped, 0, __ATOMIC_ACQ_REL);
    uintptr_t first = round_down(end - size_bytes, HUGE_PAGE);
    size_t more_bytes = round_down(end, HUGE_PAGE) - first;
    if (end > size_bytes + HUGE_PAGE &&
        (more_bytes == 0 || anon_claim(first, more_bytes, protection, flags))) {
        next.madvise((void *)first, more_bytes, MADV_HUGEPAGE);
    } else {
        char *fresh = anon_map_aligned(round_up(size_bytes, HUGE_PAGE), protection, flags);
        if (fresh == MAP_FAILED)
            return MAP_FAILED;
        end = (uintptr_t)fresh + round_up(size_bytes, HUGE_PAGE);
    }
    __atomic_store_n(&stranger.lowest_mapped, end - size_bytes, __ATOMIC_RELEASE);
    return (void *)(end - size_bytes);
}

/* tcmalloc moves the break by 1 MiB at a time, under a lock of its own. */
void *stranger_grow_break(size_t size_bytes)
{
    stranger_note_request();
    uintptr_t real = (uintptr_t)next.sbrk(0);
    uintptr_t used = real == stranger.break_end ? stranger.break_used : round_up(real, HUGE_PAGE);
    uintptr_t end = round_up(used + size_bytes, HUGE_PAGE);
    if (end > real) {
        if (next.sbrk((intptr_t)(end - real)) != (void *)real)
            return NO_BREAK;
        uintptr_t first = round_up(real, HUGE_PAGE);
        next.madvise((void *)first, end - first, MADV_HUGEPAGE);
    }
    stranger.break_used = used + size_bytes;
    stranger.break_end = end;
    return (void *)used;
}

void stranger_check(void)
{
    if (!stranger.file)
        return;
    /* The allocator may not have needed any memory yet, so this makes it take some. */
    void *(*allocate)(size_t) = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "malloc");
    void (*release)(void *) = (void (*)(void *))dlsym(RTLD_DEFAULT, "free");
    release(allocate(1));
    if (!stranger.has_asked)
        say(program_invocation_short_name,
            "has another allocator, in %s; what that does not take from glibc's, or map with "
            "mmap(), stays as it was. Use its own option for huge pages",
            stranger.file);
    else if (library.pool)
        say(program_invocation_short_name,
            "has another allocator, in %s, which is given transparent huge pages and not the "
            "pool's",
            stranger.file);
}
