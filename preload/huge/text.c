#include "preload/huge/text.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "preload/huge/anon.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* Less of a file's code than this is not worth a huge page in every process. */
#define LEAST_CODE_BYTES MIB

typedef struct {
    uintptr_t start;
    uintptr_t end;
} Range;

typedef struct {
    size_t moved_count;
    size_t refused_count;
} Outcome;

static Range pages_of(const struct dl_phdr_info *object, int index)
{
    const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
    uintptr_t start = object->dlpi_addr + segment->p_vaddr;
    if (segment->p_type != PT_LOAD)
        return (Range){0};
    return (Range){round_down(start, SMALL_PAGE), round_up(start + segment->p_memsz, SMALL_PAGE)};
}

static Range overlap(Range a, Range b)
{
    return (Range){a.start > b.start ? a.start : b.start, a.end < b.end ? a.end : b.end};
}

/* A huge page has one protection, so its region may hold only this file's code and constants. */
static bool can_replace(const struct dl_phdr_info *object, Range region)
{
    Range image = {UINTPTR_MAX, 0};
    for (int i = 0; i < object->dlpi_phnum; i++) {
        Range pages = pages_of(object, i);
        Range shared = overlap(pages, region);
        if (shared.start < shared.end && (object->dlpi_phdr[i].p_flags & (PF_R | PF_W)) != PF_R)
            return false;
        if (pages.end) {
            image.start = pages.start < image.start ? pages.start : image.start;
            image.end = pages.end;
        }
    }
    return region.end <= image.end &&
           (region.start >= image.start ||
            anon_claim(region.start, image.start - region.start, PROT_NONE, ANONYMOUS));
}

/* The move is atomic, so the code that it replaces may even be running. */
static bool move_to(void *page, void *place)
{
    return mremap(page, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place;
}

/*
 * Before Linux 5.16, a move of the pool's pages fails after it has unmapped the target. So each new
 * page is first moved to a place where a failure does no harm.
 */
static void *new_movable_pool_page(void)
{
    void *page = next.mmap(NULL, HUGE_PAGE, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_HUGETLB, -1, 0);
    if (page == MAP_FAILED)
        return MAP_FAILED;
    void *place = anon_map_aligned(HUGE_PAGE, PROT_NONE, ANONYMOUS);
    if (place != MAP_FAILED && move_to(page, place))
        return place;
    next.munmap(page, HUGE_PAGE);
    return MAP_FAILED;
}

static bool replace(const struct dl_phdr_info *object, Range region, bool from_pool)
{
    char *copy = from_pool ? new_movable_pool_page()
                           : anon_map_aligned(HUGE_PAGE, PROT_READ | PROT_WRITE, ANONYMOUS);
    if (copy == MAP_FAILED)
        return false;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        Range part = overlap(pages_of(object, i), region);
        if (part.start < part.end)
            memcpy(copy + (part.start - region.start), (void *)part.start, part.end - part.start);
    }
    if (mprotect(copy, HUGE_PAGE, PROT_READ | PROT_EXEC) == 0 &&
        move_to(copy, (void *)region.start))
        return true;
    next.munmap(copy, HUGE_PAGE);
    return false;
}

static int move_object(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *data)
{
    Outcome *outcome = data;
    /* The C library's code is shared by every process, and barely fills a region. */
    size_t least_bytes = *object->dlpi_name ? HUGE_PAGE : LEAST_CODE_BYTES;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        Range code = pages_of(object, i);
        if (!(object->dlpi_phdr[i].p_flags & PF_X) || code.end - code.start < least_bytes)
            continue;
        for (uintptr_t at = round_down(code.start, HUGE_PAGE); at < code.end; at += HUGE_PAGE) {
            Range region = {at, at + HUGE_PAGE};
            if (!can_replace(object, region))
                continue;
            if ((library.pool && replace(object, region, true)) || replace(object, region, false))
                outcome->moved_count++;
            else
                outcome->refused_count++;
        }
    }
    return 0;
}

const char *text_move(void)
{
    Outcome outcome = {0};
    dl_iterate_phdr(move_object, &outcome);
    if (outcome.refused_count)
        return "the system refused to make an executable copy";
    return outcome.moved_count ? NULL
                               : "it is under 1 MiB, or shares its 2 MiB region with writable data";
}
