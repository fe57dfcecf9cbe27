#include "cli/huge/page_runs.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define SMALL_BYTES UINT64_C(4096)
#define HUGE_BYTES (UINT64_C(2) << 20)
#define PAGES_PER_HUGE (HUGE_BYTES / SMALL_BYTES)

/* Reading a mapping page by page takes about a second at this size. */
#define LARGEST_READ_BYTES (UINT64_C(256) << 30)
#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_FRAME ((UINT64_C(1) << 55) - 1)

/* PAGEMAP_SCAN came with Linux 6.7, after the headers that this must build with. */
typedef struct {
    uint64_t size, flags, start, end, walk_end, found, found_count, max_pages;
    uint64_t inverted, required, any_of, reported;
} ScanRequest;

typedef struct {
    uint64_t start, end, kinds;
} ScanRange;

#define SCAN _IOWR('f', 16, ScanRequest)
#define SCAN_PRESENT (1 << 3)
#define SCAN_ZERO_PAGE (1 << 5)
#define SCAN_HUGE (1 << 6)

/* Continues the runs up to `end`, with pages of one size. */
static void extend(GArray *runs, const CliMap *map, uint64_t end, uint64_t page_bytes,
                   uint64_t resident_bytes)
{
    CliPageRun *last = runs->len ? &g_array_index(runs, CliPageRun, runs->len - 1) : NULL;
    uint64_t start = last ? last->end : map->area.start;
    if (end <= start)
        return;
    if (!last || last->page_bytes != page_bytes) {
        g_array_append_val(runs, ((CliPageRun){.start = start, .page_bytes = page_bytes}));
        last = &g_array_index(runs, CliPageRun, runs->len - 1);
    }
    last->end = end;
    last->resident_bytes += resident_bytes;
    last->huge_bytes += page_bytes == HUGE_BYTES ? resident_bytes : 0;
}

static gboolean scan(int pagemap_fd, const CliMap *map, GArray *runs)
{
    ScanRange found[256];
    ScanRequest request = {.size = sizeof request,
                           .end = map->area.end,
                           .walk_end = map->area.start,
                           .found = (uintptr_t)found,
                           .found_count = G_N_ELEMENTS(found),
                           .inverted = SCAN_ZERO_PAGE,
                           .required = SCAN_PRESENT | SCAN_ZERO_PAGE,
                           .reported = SCAN_HUGE};
    while ((request.start = request.walk_end) < map->area.end) {
        int count = ioctl(pagemap_fd, SCAN, &request);
        if (count < 0)
            return FALSE;
        for (const ScanRange *range = found; range < found + count; range++) {
            extend(runs, map, range->start, SMALL_BYTES, 0);
            extend(runs, map, range->end, range->kinds & SCAN_HUGE ? HUGE_BYTES : SMALL_BYTES,
                   range->end - range->start);
        }
    }
    extend(runs, map, map->area.end, SMALL_BYTES, 0);
    return TRUE;
}

/*
 * Takes a region to be a huge page if all of it is present, in consecutive frames. Only root can
 * see frames, so the result is accepted only if it adds up to the kernel's own sum.
 */
static gboolean infer(int pagemap_fd, const CliMap *map, GArray *runs)
{
    if (map->area.end - map->area.start > LARGEST_READ_BYTES)
        return FALSE;
    uint64_t huge_bytes = 0;
    for (uint64_t start = map->area.start, end; start < map->area.end; start = end) {
        end = MIN(start - start % HUGE_BYTES + HUGE_BYTES, map->area.end);
        uint64_t entries[PAGES_PER_HUGE];
        size_t count = (end - start) / SMALL_BYTES;
        if (pread(pagemap_fd, entries, count * sizeof *entries,
                  start / SMALL_BYTES * sizeof *entries) != (ssize_t)(count * sizeof *entries))
            return FALSE;
        uint64_t first_frame = entries[0] & ENTRY_FRAME;
        gboolean is_in_order = first_frame % PAGES_PER_HUGE == 0;
        size_t present = 0;
        for (size_t i = 0; i < count; i++) {
            present += (entries[i] & ENTRY_PRESENT) != 0;
            is_in_order &= !first_frame || (entries[i] & ENTRY_FRAME) == first_frame + i;
        }
        gboolean is_huge = present == PAGES_PER_HUGE && is_in_order;
        extend(runs, map, end, is_huge ? HUGE_BYTES : SMALL_BYTES, present * SMALL_BYTES);
        huge_bytes += is_huge ? HUGE_BYTES : 0;
    }
    return huge_bytes == map->area.huge_bytes;
}

GArray *cli_page_runs(int pagemap_fd, const CliMap *map)
{
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(CliPageRun));
    gboolean is_uniform = map->area.from_pool || map->area.huge_bytes == 0;
    if (!is_uniform &&
        (scan(pagemap_fd, map, runs) || infer(pagemap_fd, map, g_array_set_size(runs, 0))))
        return runs;
    CliPageRun whole = {map->area.start, map->area.end, is_uniform ? map->area.page_bytes : 0,
                        map->area.resident_bytes, map->area.huge_bytes};
    return g_array_append_val(g_array_set_size(runs, 0), whole);
}
